"""TLS, SASL and permissions, on a broker of their own. The tests' peers come in by a plain listener."""

import os
import subprocess

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AdminClient,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)
from pydantic import SecretStr

from ghirbal import GhirbalError, Moderator
from ghirbal.console.export import labelled_posts
from ghirbal.devstack import KafkaServer, free_port
from tests.console.conftest import serving
from tests.console.samples import WordListScorer, flag, next_card, publish
from tests.console.test_commands import review
from tests.stream.peers import configure, eventually, ghirbal, judged, post, read_json, send
from tests.stream.services import TokenEndpoint, token

PASSWORD = "correct-horse-battery"
KEY_PASSWORD = "staple-of-the-key"
LOGIN = "org.apache.kafka.common.security.{} required {};"


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    for name, host in {
        "broker": "IP:127.0.0.1",
        "impostor": "DNS:other.invalid",
        "worker": "DNS:worker",
    }.items():
        lock = f"-passout pass:{KEY_PASSWORD}" if name == "worker" else "-nodes"
        command = (
            f"openssl req -x509 -newkey rsa:2048 -days 2 {lock} -keyout {name}.key -out {name}.pem "
            f"-subj /CN={name} -addext subjectAltName={host}"
        )
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
        pair = [(folder / f"{name}.{kind}").read_text() for kind in ("key", "pem")]
        (folder / f"{name}.store").write_text("".join(pair))
    return folder


@pytest.fixture(scope="module")
def kafka(tmp_path_factory, keys):
    users = " ".join(f'user_{name}="{PASSWORD}"' for name in ("worker", "limited"))
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": keys / "broker.store",
        "listener.name.impostor.ssl.keystore.location": keys / "impostor.store",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": keys / "worker.pem",
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
        "connections.max.reauth.ms": 3_600_000,
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:worker;User:CN=worker",
    }
    for listener in ("listener.name.sasl_ssl", "listener.name.sasl_plaintext"):
        properties[f"{listener}.plain.sasl.jaas.config"] = LOGIN.format("plain.PlainLoginModule", users)
        properties[f"{listener}.oauthbearer.sasl.jaas.config"] = LOGIN.format(
            "oauthbearer.OAuthBearerLoginModule", 'unsecuredLoginStringClaim_sub="broker"'
        )
        for bits in (256, 512):
            properties[f"{listener}.scram-sha-{bits}.sasl.jaas.config"] = LOGIN.format(
                "scram.ScramLoginModule", ""
            )
    listeners = {name: name for name in ("SSL", "SASL_SSL", "SASL_PLAINTEXT")} | {"IMPOSTOR": "SSL"}
    with KafkaServer(tmp_path_factory.mktemp("secure-kafka"), properties, listeners) as server:
        admin = AdminClient({"bootstrap.servers": server.address})
        for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
            user = UserScramCredentialUpsertion(
                "worker", ScramCredentialInfo(mechanism, 4096), PASSWORD.encode()
            )
            admin.alter_user_scram_credentials([user])["worker"].result()
        yield server


@pytest.fixture
def secure(kafka, keys, stream_settings):
    def settings(protocol="SASL_SSL", **changes):
        values = {"brokers": f"127.0.0.1:{kafka.ports[protocol]}", "security_protocol": protocol}
        if "SSL" in protocol:
            values["ca_file"] = keys / "broker.pem"
        if "SASL" in protocol:
            values |= {"username": "worker", "password": SecretStr(PASSWORD)}
        else:
            values |= {"cert_file": keys / "worker.pem", "key_file": keys / "worker.key"}
            values["key_password"] = SecretStr(KEY_PASSWORD)
        return stream_settings.model_copy(
            update={f"kafka_{key}": it for key, it in (values | changes).items()}
        )

    return settings


@pytest.mark.parametrize(
    ("protocol", "mechanism"),
    [
        ("SSL", "PLAIN"),
        ("SASL_SSL", "PLAIN"),
        ("SASL_SSL", "SCRAM-SHA-256"),
        ("SASL_SSL", "SCRAM-SHA-512"),
        ("SASL_PLAINTEXT", "SCRAM-SHA-512"),
    ],
)
def test_a_post_is_judged_over(stream_settings, start_worker, secure, protocol, mechanism):
    send(stream_settings, [post(1)])
    worker = start_worker(settings=secure(protocol, sasl_mechanism=mechanism), delivery="exactly-once")
    assert worker.until(lambda: judged(stream_settings)) == ["1"]


def test_oauth_tokens_are_renewed_before_they_expire(stream_settings, start_worker, secure):
    with TokenEndpoint(f"worker:{PASSWORD}") as endpoint:
        endpoint.seconds = 4
        oauth = {"sasl_mechanism": "OAUTHBEARER", "oauth_token_url": endpoint.url, "oauth_scope": "kafka"}
        worker = start_worker(
            settings=secure(**oauth, oauth_extensions={"logicalCluster": "one"})
        ).until_ready()
        worker.until(lambda: endpoint.requests > 2)
        send(stream_settings, [post(1)])
        assert worker.until(lambda: judged(stream_settings)) == ["1"]
        failure = start_worker(settings=secure(**oauth, password=SecretStr("hunter2"))).failure()
        assert "refuses Ghirbal (status 401)" in failure and "hunter2" not in failure
        worker.stop()


def test_a_token_file_is_used_and_an_expired_token_is_named(stream_settings, start_worker, secure, tmp_path):
    file = tmp_path / "token"
    oauth = {"sasl_mechanism": "OAUTHBEARER", "oauth_token_file": file, "username": None, "password": None}
    file.write_text(token(-50))
    failure = start_worker(settings=secure(**oauth, timeout_seconds=2)).failure()
    assert "wrong token" in failure and file.read_text() not in failure
    file.write_text(token(3600) + "\r\n", "utf-8-sig")
    send(stream_settings, [post(1)])
    assert start_worker(settings=secure(**oauth)).until(lambda: judged(stream_settings)) == ["1"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"password": SecretStr(PASSWORD + "-wrong")}, "wrong kafka_username or kafka_password"),
        ({"ca_file": None}, "CERTIFICATE_VERIFY_FAILED"),
        ({"protocol": "SSL", "key_password": SecretStr(KEY_PASSWORD + "-wrong")}, "Cannot load"),
    ],
    ids=["wrong password", "unknown broker", "wrong key password"],
)
def test_bad_credentials_stop_the_worker_without_showing_a_secret(secure, changes, cause):
    done = ghirbal(secure(timeout_seconds=4, **changes), "run")
    assert done.returncode == 1
    assert cause in done.stderr
    assert not any(word in done.stderr for word in (PASSWORD, KEY_PASSWORD, "Traceback"))


def test_a_certificate_for_another_host_is_refused(kafka, keys, secure):
    impostor = {"brokers": f"127.0.0.1:{kafka.ports['IMPOSTOR']}", "ca_file": keys / "impostor.pem"}
    done = ghirbal(secure("SSL", timeout_seconds=4, **impostor), "run")
    assert done.returncode == 1
    assert "IP address mismatch" in done.stderr


@pytest.fixture
def grant(stream_settings):
    admin = AdminClient({"bootstrap.servers": stream_settings.kafka_brokers})

    def grant(operation, kind, *names, pattern="LITERAL"):
        rules = [AclBinding(kind, name, pattern, "User:limited", "*", operation, "ALLOW") for name in names]
        for rule in admin.create_acls(rules).values():
            rule.result()

    return grant


def test_missing_permissions_are_named_and_the_documented_ones_suffice(
    stream_settings, start_worker, secure, grant
):
    settings = secure(username="limited").model_copy(update={"delivery": "exactly-once"})

    def fails_with(*words):
        return eventually(lambda: all(map(start_worker(settings=settings).failure().__contains__, words)))

    grant("READ", "TOPIC", settings.posts_topic, settings.flags_topic)
    assert fails_with(f"WRITE the topic '{settings.flags_topic}'", f"WRITE the topic '{settings.dlq_topic}'")
    grant("WRITE", "TOPIC", settings.decisions_topic, settings.flags_topic, settings.dlq_topic)
    assert fails_with(f"transactional ids '{settings.kafka_group}-*'")
    grant("WRITE", "TRANSACTIONAL_ID", f"{settings.kafka_group}-", pattern="PREFIXED")
    assert fails_with(f"groups whose names start with '{settings.kafka_group}'")
    grant("READ", "GROUP", settings.kafka_group, pattern="PREFIXED")

    # It may not read this limit, and has to learn it from the broker's refusals.
    configure(stream_settings, settings.flags_topic, "max.message.bytes", 8000)
    send(stream_settings, [post("long", os.urandom(50_000).hex()), *map(post, range(500))], partition=0)
    start_worker(settings=settings).until(lambda: len(judged(stream_settings)) == 501)
    [cut] = read_json(stream_settings, settings.flags_topic)
    assert cut["truncated"] and 1000 < len(cut["text"]) < 8000


def test_export_refuses_while_it_may_not_read_deletions(stream_settings, secure, grant):
    def outcome(settings):
        try:
            return [row["text"] for row in labelled_posts(settings).sampled]
        except GhirbalError as error:
            return str(error)

    settings, flags = secure(username="limited"), [flag("deleted", "1"), flag("kept")]
    publish(stream_settings, settings.flags_topic, *flags)
    publish(stream_settings, settings.reviews_topic, *(review(each, "offensive", 0) for each in flags))
    publish(stream_settings, settings.events_topic, {"type": "delete", "post_id": "1"})
    grant("READ", "TOPIC", settings.flags_topic, settings.reviews_topic, "never-created")
    eventually(lambda: len(outcome(settings.model_copy(update={"events_topic": "never-created"}))) == 2)
    assert f"Grant Read on the topic '{settings.events_topic}'" in outcome(settings)
    grant("READ", "TOPIC", settings.events_topic)
    eventually(lambda: outcome(settings) == ["kept"])


def test_a_console_that_may_not_read_deletions_says_so_and_stops_if_it_may_send_them(
    stream_settings, secure, grant, redis_server
):
    settings = secure(username="limited").model_copy(
        update={"queue_redis_url": SecretStr(redis_server.url), "console_port": free_port()}
    )
    publish(stream_settings, settings.flags_topic, flag("quince", "1"))
    grant("READ", "TOPIC", settings.flags_topic, settings.reviews_topic)
    with serving(settings, Moderator(settings, scorers={"compact": WordListScorer()})) as console:
        eventually(lambda: "quince" in next_card(console))
        assert f"Grant it Read on “{settings.events_topic}”" in next_card(console)
        grant("WRITE", "TOPIC", settings.events_topic)
        eventually(lambda: "is not being filled" in next_card(console))
        publish(stream_settings, settings.events_topic, {"type": "delete", "post_id": "1"})
        grant("READ", "TOPIC", settings.events_topic)
        eventually(lambda: "Nothing is waiting" in next_card(console))
