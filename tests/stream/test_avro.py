"""Records from confluent-kafka's own serialiser. The registry is a stand-in."""

import json
from datetime import UTC, datetime
from decimal import Decimal
from io import BytesIO

import fastavro
import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from hypothesis import given
from hypothesis import strategies as st

from ghirbal import GhirbalError, Settings
from ghirbal.broker.records import Record
from ghirbal.stream.decode import Decoder
from tests.stream.peers import KIND, RUDE, backlog, judged, post, read, read_json, send
from tests.stream.services import Registry


def record_type(name="Post", **fields):
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": key, "type": it} for key, it in fields.items()],
    }


FIRST = record_type(id="long", text="string")
SECOND = record_type(
    likes="int",
    text=["null", "string"],
    id={"type": "bytes", "logicalType": "decimal", "precision": 30},
    author=record_type("Author", handle="string"),
    created_at={"type": "long", "logicalType": "timestamp-millis"},
)


@pytest.fixture(scope="module")
def registry():
    with Registry() as service:
        yield service


def decode(registry, value, **settings):
    return Decoder(Settings(**{"schema_registry_url": registry.url} | settings)).decode(
        Record("posts", None, value)
    )


def registered(registry, body, **entry):
    registry.schemas.append(entry)
    return b"\0" + len(registry.schemas).to_bytes(4) + body


def test_posts_are_judged_across_a_change_of_schema(stream_settings, start_worker, registry):
    first, second = registry.serialiser(FIRST), registry.serialiser(SECOND)
    later = {"likes": 3, "id": Decimal(10**25), "text": RUDE, "author": {"handle": "ali"}}
    later["created_at"] = datetime(2027, 1, 2, tzinfo=UTC)
    unknown = b"\0\0\1\0\0" + b"text"
    values = [first({"id": 1, "text": KIND}), second(later), unknown, first({"id": 2, "text": KIND}), post(3)]
    send(stream_settings, values, partition=0)
    start_worker(schema_registry_url=registry.url, author_field="author.handle").catch_up()

    assert judged(stream_settings) == ["1", str(10**25), "2", "3"]
    [flag] = read_json(stream_settings, stream_settings.flags_topic)
    assert (flag["text"], flag["author_id"], flag["created_at"]) == (RUDE, "ali", "2027-01-02T00:00:00+00:00")
    [letter] = read(stream_settings, stream_settings.dlq_topic)
    assert (letter.value(), dict(letter.headers())["ghirbal.cause"]) == (unknown, b"unknown_schema")


def test_while_the_registry_is_down_the_worker_waits(stream_settings, start_worker):
    with Registry() as registry:
        serialise = registry.serialiser(FIRST)
        values = [post(0), *(serialise({"id": number, "text": KIND}) for number in range(1, 9))]
        registry.down = True
        send(stream_settings, values, partition=0)
        worker = start_worker(schema_registry_url=registry.url, batch_posts=3)
        worker.until(lambda: registry.requests > 3 and worker.worker.health.waiting_on == "registry")
        assert backlog(stream_settings) == 9
        registry.down = False
        worker.catch_up()
    assert judged(stream_settings) == list(map(str, range(9)))


def test_without_the_setting_the_error_says_that_it_is_avro(registry):
    value = registry.serialiser(FIRST)({"id": 1, "text": KIND})
    assert "looks like Avro" in str(decode(registry, value, schema_registry_url=None).error)


def test_a_debezium_event_in_avro_with_a_schema_that_refers_to_another(registry):
    SchemaRegistryClient({"url": registry.url}).register_schema("rows", Schema(json.dumps(FIRST), "AVRO"))
    envelope = record_type("Envelope", before=["null", "Post"], after=["null", "Post"], op="string")
    serialise = registry.serialiser(
        Schema(json.dumps(envelope), "AVRO", [SchemaReference("Post", "rows", 1)])
    )
    value = serialise({"before": None, "after": {"id": 7, "text": RUDE}, "op": "c"})
    found = decode(registry, value, posts_envelope="debezium").post
    assert (found.id, found.text) == ("7", RUDE)


def test_a_json_schemas_records_are_read_as_json(registry):
    assert decode(registry, registered(registry, post(1), schema="{}", schemaType="JSON")).post.text == KIND


@pytest.mark.parametrize(
    ("entry", "body", "cause"),
    [
        ({"schema": "message Post {}", "schemaType": "PROTOBUF"}, b"", "unsupported_schema"),
        ({"schema": "{"}, b"", "unsupported_schema"),
        (record_type(tags={"type": "array", "items": "null"}), b"\xfe" * 8 + b"\1", "unsupported_schema"),
        (
            record_type(a=record_type("Empty"), b={"type": "array", "items": "Empty"}),
            b"",
            "unsupported_schema",
        ),
        (record_type(parent=["null", "Post"]), b"\2" * 500_000 + b"\0", "invalid_avro"),
        (FIRST, b"\2\x08secret and more", "invalid_avro"),
        (FIRST, b"\2" + b"\xfe" * 7 + b"\1secret", "invalid_avro"),
        (FIRST, bytes(2**20), "record_too_large"),
    ],
    ids=["protobuf", "broken", "nulls", "empty records", "deep", "too long", "cut", "large"],
)
def test_what_cannot_be_read_is_a_dead_letter_that_says_why(registry, entry, body, cause):
    entry = entry if "schema" in entry else {"schema": json.dumps(entry)}
    error = decode(registry, registered(registry, body, **entry)).error
    assert error.cause == cause and "secret" not in str(error)


def test_an_id_that_no_registry_can_have_is_unknown_without_asking(registry):
    requests = registry.requests
    for schema_id in (2**31, 2**32 - 1):
        assert decode(registry, b"\0" + schema_id.to_bytes(4) + b"text").error.cause == "unknown_schema"
    assert registry.requests == requests


@pytest.mark.parametrize(
    ("kind", "logical", "raw", "kept"),
    [
        ("long", {"logicalType": "timestamp-micros"}, 2**63 - 1, 2**63 - 1),
        ("int", {"logicalType": "date"}, -(2**31), -(2**31)),
        ("int", {"logicalType": "date"}, 1, "1970-01-02"),
        ("int", {"logicalType": "time-millis"}, 86_400_000, 86_400_000),
        ("string", {"logicalType": "uuid"}, "", ""),
        ("long", {"logicalType": "of-the-future"}, 7, 7),
        ("bytes", {"logicalType": "decimal", "precision": 2, "scale": 2}, b"\xfb\x2e", "-12.34"),
        ("bytes", {"logicalType": "decimal", "precision": 10**9, "scale": 10**9}, b"\1", "01"),
        ("bytes", {"logicalType": "decimal", "precision": 9}, b"\1" * 10**6, "01" * 10**6),
    ],
    ids=lambda it: str(it)[:20],
)
def test_no_value_of_a_logical_type_costs_a_post(registry, kind, logical, raw, kept):
    def schema(more):
        return record_type(text="string", meta=record_type("Meta", odd=["null", {"type": kind} | more]))

    fastavro.schemaless_writer(body := BytesIO(), schema({}), {"text": RUDE, "meta": {"odd": raw}})
    value = registered(registry, body.getvalue(), schema=json.dumps(schema(logical)))
    assert decode(registry, value).post.text == RUDE
    found = decode(registry, value, passthrough_fields=["meta", "meta.odd"]).post
    assert found.passthrough == {"meta": {"odd": kept}, "meta.odd": kept}


def test_any_bytes_give_a_post_or_a_dead_letter(registry):
    prefix = registered(registry, b"", schema=json.dumps(SECOND))
    decoder = Decoder(Settings(schema_registry_url=registry.url))

    @given(st.integers(1, 5), st.binary(max_size=40))
    def check(kept, body):
        found = decoder.decode(Record("posts", None, prefix + body if body else prefix[:kept]))
        assert found.post or found.error

    check()


def test_a_wrong_address_or_password_stops_the_worker_and_makes_no_dead_letters():
    with Registry() as registry:
        value = registry.serialiser(FIRST)({"id": 1, "text": KIND})
        with pytest.raises(GhirbalError, match="Check schema_registry_url"):
            decode(registry, value, schema_registry_url=f"{registry.url}/elsewhere")
        registry.login = "ghirbal:right"
        with pytest.raises(GhirbalError, match="status 401"):
            decode(registry, value, schema_registry_username="ghirbal", schema_registry_password="wrong")
        assert decode(
            registry, value, schema_registry_username="ghirbal", schema_registry_password="right"
        ).post
