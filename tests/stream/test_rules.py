"""The parts of the worker that need no broker."""

import io
import tarfile
from dataclasses import replace
from urllib.error import HTTPError
from urllib.request import urlopen

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kafka.record.default_records import DefaultRecordBatchBuilder
from prometheus_client import REGISTRY

from ghirbal import GhirbalError, Moderator, Post, Settings
from ghirbal.broker.records import Record
from ghirbal.devstack import KafkaServer, free_port, install
from ghirbal.errors import BadRecordError
from ghirbal.schema import Flag, timestamp
from ghirbal.stream import metrics
from ghirbal.stream.batch import Batch, ParsedRecord
from ghirbal.stream.dead_letters import DeadLetterWatch, dead_letter, original_record
from ghirbal.stream.decode import Decoder
from ghirbal.stream.encode import fit_flag
from ghirbal.stream.health import Health, serving_health
from ghirbal.stream.topics import RECORD_OVERHEAD
from tests.console import samples
from tests.stream.peers import post

BLANK = Record("", None, None)
ERROR = BadRecordError("missing_text", "the record has no field 'text'")


@given(st.text(min_size=1, max_size=8), st.integers(0, 2000), st.integers(0, 3000), st.integers(1200, 5000))
def test_a_flag_fits_its_topic_and_says_when_it_was_cut(piece, repeats, link_length, room):
    flag = samples.flag(piece * repeats, passthrough={"link": "x" * link_length})
    value = fit_flag(Flag(**flag), room)
    fitted = orjson.loads(value)
    assert len(value) <= room
    assert flag["text"].startswith(fitted["text"])
    assert fitted == flag if len(orjson.dumps(flag)) <= room else fitted["truncated"]


@given(
    st.none() | st.binary(max_size=600),
    st.integers(0, 3000),
    st.lists(st.tuples(st.text(max_size=30), st.binary(max_size=300)), max_size=5),
    st.integers(700, 3000),
)
def test_a_dead_letter_fits_its_topic_and_remembers_its_origin(key, length, headers, room):
    origin = {"topic": "posts", "partition": 3, "offset": 2**40, "timestamp": -1}
    record = BLANK._replace(key=key, value=b"x" * length, headers=headers, **origin)
    key, value, headers = dead_letter(record, ERROR, "dlq", room)[1:4]
    assert DefaultRecordBatchBuilder.estimate_size_in_bytes(key, value, headers) <= room + RECORD_OVERHEAD
    assert value == record.value or "ghirbal.truncated" in dict(headers)
    assert original_record(BLANK._replace(headers=headers))._asdict().items() >= origin.items()


def watch(*batches):
    """Each batch is (second, posts, dead letters)."""
    watcher = DeadLetterWatch(60)
    for second, posts, dead in batches:
        entries = [ParsedRecord(BLANK, Post("hello"))] * posts + [ParsedRecord(BLANK, error=ERROR)] * dead
        watcher.observe(Batch(entries, {}, None), second)
    return "went on"


@pytest.mark.parametrize(
    "batches",
    [
        [(0, 0, 100_000), (30, 200, 0), (90, 0, 100_000)],
        [(0, 1, 0), (1, 0, 1000), (3600, 0, 0)],
        [(0, 1, 1000), (1, 0, 99), (3600, 3, 1)],
        [(0, 0, 5), (3600, 0, 5)],
        [(second, 100, 900) for second in range(200)],
    ],
    ids=["two bursts", "burst then silence", "burst then a trickle", "a few", "a tenth are posts"],
)
def test_junk_does_not_stop_moderation(batches):
    assert watch(*batches) == "went on"


@pytest.mark.parametrize(
    "batches",
    [[(0, 500, 0), *((second, 1, 99) for second in range(1, 70))], [(0, 0, 100), (61, 0, 0)]],
    ids=["renamed in mid-run", "wrong from the start"],
)
def test_nothing_but_dead_letters_stops_moderation_and_names_the_cause(batches):
    with pytest.raises(GhirbalError, match="no field 'text'"):
        watch(*batches)


@pytest.mark.parametrize(
    ("stuck_seconds", "waiting_on", "statuses"),
    [(3600, None, [200, 200, 404]), (3600, "model", [200, 503, 404]), (-1, None, [503, 503, 404])],
)
def test_probes_tell_a_waiting_worker_from_a_stuck_one(stuck_seconds, waiting_on, statuses):
    def status(path):
        try:
            return urlopen(f"http://127.0.0.1:{port}{path}").status
        except HTTPError as error:
            return error.code

    health, port = Health(stuck_seconds), free_port()
    health.beat(waiting_on)
    with serving_health(health, "127.0.0.1", port):
        assert [status(path) for path in ("/healthz", "/readyz", "/other")] == statuses


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"kafka_username": "ali", "kafka_password": "hunter2"}, "need a SASL"),
        ({"kafka_security_protocol": "SASL_SSL"}, "needs kafka_username"),
        ({"kafka_ca_file": "ca.pem"}, "SSL or SASL_SSL"),
        ({"kafka_oauth_token_file": "token"}, "OAUTHBEARER takes"),
        ({"kafka_security_protocol": "SASL_SSL", "kafka_sasl_mechanism": "OAUTHBEARER"}, "OAUTHBEARER takes"),
        ({"schema_registry_url": "https://ali:hunter2@registry.invalid"}, "no user name or password"),
        ({"schema_registry_url": "registry.invalid:8081"}, "http or https"),
        ({"kafka_compression": "brotli"}, "'none', 'gzip'"),
        ({"flags_topic": "posts"}, "must all differ"),
        ({"start_time": "2027-01-02T10:00:00"}, "timezone"),
    ],
)
def test_settings_that_would_mislead_are_refused(values, message):
    with pytest.raises(GhirbalError, match=message) as refusal:
        Settings.load(**values)
    assert "hunter2" not in str(refusal.value)


def test_missing_java_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(GhirbalError, match="apt install default-jre-headless"):
        KafkaServer(tmp_path).start()


def test_a_cut_download_of_kafka_is_not_kept_and_a_whole_one_is(tmp_path, monkeypatch):
    archive = tmp_path / "kafka.tgz"
    with tarfile.open(archive, "w:gz", compresslevel=0) as tar:
        for name in ("kafka/bin/start.sh", "kafka/libs/kafka.jar"):
            member = tarfile.TarInfo(name)
            member.size = 100_000
            tar.addfile(member, io.BytesIO(bytes(member.size)))
    whole = archive.read_bytes()
    monkeypatch.setattr(install, "KAFKA_ARCHIVE", archive.as_uri())
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    archive.write_bytes(whole[:150_000])
    with pytest.raises(GhirbalError, match="Cannot download"):
        install.kafka_jars()
    archive.write_bytes(whole)
    assert [(jar.name, jar.stat().st_size) for jar in install.kafka_jars().iterdir()] == [
        ("kafka.jar", 100_000)
    ]


@given(st.integers(0, 4 * 10**12))
def test_a_records_time_is_written_to_the_millisecond(milliseconds):
    written = (
        Decoder(Settings())
        .decode(Record("posts", None, post(1), timestamp=milliseconds))
        .post.source.timestamp
    )
    assert written == timestamp(milliseconds / 1000)


def test_a_model_failure_is_counted_when_the_post_also_has_a_listed_term():
    [unscored] = Moderator(Settings()).moderate([""])
    series = "ghirbal_unscored_total", {"reason": "model_failed"}
    before = REGISTRY.get_sample_value(*series)
    metrics.count_batch(Batch([], {}, None), [replace(unscored, reasons=["review_term", "model_failed"])])
    assert REGISTRY.get_sample_value(*series) == before + 1
