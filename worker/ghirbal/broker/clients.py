"""Turns settings into kafka-python's clients, replacing the defaults that lose records."""

import ssl
import time
from collections.abc import Callable
from functools import wraps
from typing import Any, cast

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.net import KafkaNetClient

from ghirbal.broker.errors import BrokerError, RefusedError
from ghirbal.broker.oauth import Tokens
from ghirbal.errors import GhirbalError
from ghirbal.settings.stream import StreamSettings


class _ProducerClient(KafkaNetClient):
    def await_ready(self, node_id: object, timeout_ms: float = 30_000) -> bool:
        """The producer expects False for a broker that is down, but the library's own client raises.

        The producer then drops the transaction's request, or tries again with no pause, logging each try.
        """
        try:
            return super().await_ready(node_id, timeout_ms)
        except errors.KafkaError:
            time.sleep(0.1)
            return False


def connect_consumer(settings: StreamSettings, **options: Any) -> KafkaConsumer:
    """In no group unless `options` name one. It commits only when told to, and skips aborted records."""
    ours = {
        "enable_auto_commit": False,
        "auto_offset_reset": "earliest",
        "isolation_level": "read_committed",
        "allow_auto_create_topics": False,
        "metrics_enabled": False,
    }
    return KafkaConsumer(**_connection(settings) | ours | options)


def connect_producer(settings: StreamSettings, **options: Any) -> KafkaProducer:
    """`flush` does not raise for a failed send: call `get` on what `send` returns."""
    timeout = milliseconds(settings.kafka_timeout_seconds)
    ours = {
        "kafka_client": _ProducerClient,
        "enable_idempotence": True,
        "acks": "all",
        "max_block_ms": timeout,
        "delivery_timeout_ms": 2 * timeout,
        "allow_auto_create_topics": False,
        "metrics_enabled": False,
    }
    return KafkaProducer(**_connection(settings) | ours | options)


def connect_admin(settings: StreamSettings) -> KafkaAdminClient:
    # An admin client that fails to connect leaves a thread behind, and a producer does not.
    connect_producer(settings, enable_idempotence=False).close()
    return KafkaAdminClient(**_connection(settings))


def translated[Method: Callable[..., Any]](method: Method) -> Method:
    """Makes a client's method raise our errors in place of the library's."""

    @wraps(method)
    def call(client: Any, *arguments: Any, **options: Any) -> Any:
        try:
            return method(client, *arguments, **options)
        except errors.KafkaError as error:
            raise _translate(error, client.settings) from None

    return cast(Method, call)


def _translate(error: errors.KafkaError, settings: StreamSettings) -> BrokerError:
    group = settings.kafka_group
    remedies = {
        errors.GroupAuthorizationFailedError: f"Grant READ on the groups whose names start with '{group}'.",
        errors.TransactionalIdAuthorizationFailedError: f"Grant WRITE on the transactional ids '{group}-*'.",
        errors.AuthorizationError: "Grant the missing permission.",
        errors.InvalidSessionTimeoutError: "Set GHIRBAL_KAFKA_SESSION_SECONDS within the broker's limits.",
        errors.InconsistentGroupProtocolError: f"Another program is using the group '{group}'.",
    }
    for kind, remedy in remedies.items():
        if isinstance(error, kind):
            return RefusedError(f"Kafka refuses Ghirbal: {error}. {remedy}")
    # kafka-python drops the broker's explanation when the connection closes in the same read.
    wrong = "token" if settings.kafka_sasl_mechanism == "OAUTHBEARER" else "kafka_username or kafka_password"
    sasl = f" A wrong {wrong} looks like this too." if "SASL" in settings.kafka_security_protocol else ""
    return BrokerError(
        f"Kafka at {settings.kafka_brokers} ({settings.kafka_security_protocol}) failed: {error}. "
        "Check GHIRBAL_KAFKA_BROKERS and the security settings." + sasl
    )


def _connection(settings: StreamSettings) -> dict[str, Any]:
    timeout = milliseconds(settings.kafka_timeout_seconds)
    options: dict[str, Any] = {
        "bootstrap_servers": [broker.strip() for broker in settings.kafka_brokers.split(",")],
        "client_id": "ghirbal",
        "security_protocol": settings.kafka_security_protocol,
        "bootstrap_timeout_ms": timeout,
        "request_timeout_ms": timeout,
        "reconnect_backoff_max_ms": 2000,
        "metadata_max_age_ms": milliseconds(settings.kafka_metadata_seconds),
    }
    if "SSL" in settings.kafka_security_protocol:
        options["ssl_context"] = _tls(settings)
    if "SASL" in settings.kafka_security_protocol:
        options["sasl_mechanism"] = settings.kafka_sasl_mechanism
    if options.get("sasl_mechanism") == "OAUTHBEARER":
        options["sasl_oauth_token_provider"] = Tokens(settings)
    elif settings.kafka_password:
        options["sasl_plain_username"] = settings.kafka_username
        options["sasl_plain_password"] = settings.kafka_password.get_secret_value()
    return options


def _tls(settings: StreamSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.kafka_ca_file)
        if settings.kafka_cert_file:
            # With no password at all, OpenSSL would stop and ask for one on the terminal.
            password = settings.kafka_key_password.get_secret_value() if settings.kafka_key_password else ""
            context.load_cert_chain(settings.kafka_cert_file, settings.kafka_key_file, password)
    except OSError as error:
        raise GhirbalError(f"Cannot load kafka_ca_file, kafka_cert_file or kafka_key_file: {error}") from None
    return context


def milliseconds(seconds: float) -> int:
    return round(seconds * 1000)
