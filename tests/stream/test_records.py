"""Whatever a record holds, it gets its documented outcome and the next post is judged."""

import os

from prometheus_client import REGISTRY

from ghirbal.broker.reader import POLL_BYTES
from ghirbal.pipeline.parse import MAX_RECORD_BYTES
from tests.stream.peers import (
    RUDE,
    backlog,
    configure,
    ghirbal,
    judged,
    post,
    producer,
    read,
    read_json,
    send,
)


def headers_of(letter):
    return {name.removeprefix("ghirbal."): value.decode() for name, value in letter.headers()}


def test_malformed_records_get_their_outcomes_and_the_next_post_is_judged(stream_settings, start_worker):
    settings = stream_settings
    configure(settings, settings.posts_topic, "max.message.bytes", 2**25)
    worker = start_worker().until_ready()
    dead = {
        b"null": "not_an_object",
        b'[{"text": "hello"}]': "not_an_object",
        b'{"text": ["hello"]}': "text_not_string",
        b'{"body": "hello"}': "missing_text",
        b"\xff\xfe\x00": "invalid_json",
        b"": "invalid_json",
        b"[" * 100_000: "too_deep",
        b'{"text": "hello", "x": ' + b"[" * 100_000 + b"]" * 100_000 + b"}": "too_deep",
    }
    posts = [
        b'{"id": "invalid-utf8", "text": "' + RUDE.encode() + b' \xff\xc3"}',
        post("half-emoji", RUDE + " \ud83d"),
        post("nul", RUDE + "\x00"),
        post("null-text", None, author_id=None),
        post("huge", "a " * 5_000_000),
    ]
    send(settings, [*dead, *posts, None, post("next")], partition=0)
    worker.catch_up()

    decisions = {it["post_id"]: it for it in read_json(settings, settings.decisions_topic)}
    flags = {it["post_id"]: it for it in read_json(settings, settings.flags_topic)}
    assert decisions.keys() == {"invalid-utf8", "half-emoji", "nul", "null-text", "huge", "next"}
    assert flags.keys() == {"invalid-utf8", "half-emoji", "nul", "huge"}
    assert decisions["null-text"]["reasons"] == ["no_text"]
    assert (flags["huge"]["reasons"], flags["huge"]["truncated"]) == (["text_too_long"], True)
    assert flags["huge"]["text"].startswith("a a a")
    assert {it.value(): headers_of(it)["cause"] for it in read(settings, settings.dlq_topic)} == dead


def test_a_timestamp_in_the_wrong_unit_does_not_stop_a_post(stream_settings, start_worker):
    send(stream_settings, [post(1)], timestamp=1_800_000_000 * 10**9)
    start_worker().catch_up()
    [decision] = read_json(stream_settings, stream_settings.decisions_topic)
    assert decision["source"]["timestamp"] is None


def test_a_record_stamped_1970_is_judged_and_is_no_delay(stream_settings, start_worker):
    before = REGISTRY.get_sample_value("ghirbal_delay_seconds_sum")
    send(stream_settings, [post(1)], timestamp=1_800_000_000)
    send(stream_settings, [post(2)])
    start_worker().catch_up().stop()
    assert judged(stream_settings) == ["1", "2"]
    assert 0 < REGISTRY.get_sample_value("ghirbal_delay_seconds_sum") - before < 86_400


def test_highly_compressed_posts_are_taken_a_few_at_a_time(stream_settings, start_worker):
    padding = " " * 2**20
    one_batch = {
        "compression.type": "zstd",
        "batch.size": 2**28,
        "message.max.bytes": 2**28,
        "linger.ms": 5000,
    }
    values = [post(number, padding=padding) for number in range(40)]
    too_large = [post("long", padding=" " * 2 * MAX_RECORD_BYTES), post("wide", padding=[[]] * 10**6)]
    send(stream_settings, [*values, *too_large, post("next")], partition=0, options=one_batch)
    worker = start_worker().catch_up()
    assert max(map(len, worker.batches)) <= 2 * POLL_BYTES // len(padding)
    assert judged(stream_settings) == sorted([*map(str, range(40)), "next"])
    letters = read(stream_settings, stream_settings.dlq_topic)
    assert [headers_of(it)["cause"] for it in letters] == ["record_too_large"] * 2


def test_a_dead_letter_keeps_its_bytes_unless_the_broker_would_refuse_them(stream_settings, start_worker):
    settings = stream_settings
    configure(settings, settings.dlq_topic, "max.message.bytes", 20_000)
    fits, too_large = b"x" + os.urandom(19_000), b"x" + os.urandom(50_000)
    send(settings, [fits, too_large], partition=1, key=b"key", headers=[("trace", b"7")], timestamp=1234)
    start_worker().catch_up()

    whole, cut = read(settings, settings.dlq_topic)
    assert (whole.key(), whole.value()) == (b"key", fits)
    origin = {"topic": settings.posts_topic, "partition": "1", "offset": "0", "timestamp": "1234"}
    assert headers_of(whole).items() >= (origin | {"trace": "7"}).items()
    assert "truncated" not in headers_of(whole)
    assert too_large.startswith(cut.value()) and len(cut.value()) > 19_000
    assert headers_of(cut)["truncated"] == str(len(too_large))


def test_a_limit_lowered_in_mid_run_shortens_the_flag(stream_settings, start_worker, delivery):
    worker = start_worker(delivery=delivery).until_ready()
    configure(stream_settings, stream_settings.flags_topic, "max.message.bytes", 5000)
    send(stream_settings, [post(1, os.urandom(50_000).hex())])
    worker.catch_up()
    [flag] = read_json(stream_settings, stream_settings.flags_topic)
    assert flag["truncated"] and 1000 < len(flag["text"]) < 5000


def test_an_output_that_the_broker_refuses_is_never_committed_past(stream_settings, start_worker, delivery):
    # A compacted topic refuses records that have no key.
    configure(stream_settings, stream_settings.dlq_topic, "cleanup.policy", "compact")
    send(stream_settings, [b"junk", post(1)], partition=0)
    assert stream_settings.dlq_topic in start_worker(delivery=delivery).failure()
    assert backlog(stream_settings) == 2


def test_aborted_posts_are_not_judged(stream_settings, start_worker):
    platform = producer(stream_settings, **{"transactional.id": stream_settings.kafka_group})
    platform.init_transactions()
    for name, end in [
        ("aborted", platform.abort_transaction),
        ("committed", platform.commit_transaction),
    ] * 2:
        platform.begin_transaction()
        platform.produce(stream_settings.posts_topic, post(name), partition=0)
        platform.flush()
        end()
    start_worker().catch_up()
    assert judged(stream_settings) == ["committed", "committed"]


def test_audit_gets_a_share_of_allowed_posts_and_no_flagged_one(stream_settings, start_worker):
    send(
        stream_settings,
        [post(number) for number in range(400)] + [post("rude", RUDE), post("photo", "")] * 30,
    )
    start_worker(audit_rate=0.25).catch_up()
    samples = read_json(stream_settings, stream_settings.audit_topic)
    assert 50 < len(samples) < 150
    assert {(it["action"], it["sampling_rate"], bool(it["text"])) for it in samples} == {
        ("allow", 0.25, True)
    }


def test_a_renamed_field_stops_the_worker_and_replay_recovers_the_posts(
    stream_settings, start_worker, delivery
):
    settings = stream_settings.model_copy(update={"delivery": delivery})
    send(settings, [b'{"body": "hello"}'] * 150 + [b"junk"], partition=1)
    assert (
        "missing_text (the record has no field 'text')" in start_worker(dead_letter_stop_seconds=1).failure()
    )

    mended = settings.model_copy(update={"text_field": "body"})
    assert ghirbal(mended, "replay").stdout == "Judged 150. Still dead: 1, 1 invalid_json.\n"
    assert ghirbal(mended, "replay").stdout == "Judged 0. Still dead: 1, 1 invalid_json.\n"
    assert judged(settings) == sorted(f"{settings.posts_topic}:1:{offset}" for offset in range(150))
    junk = [headers_of(it) for it in read(settings, settings.dlq_topic) if it.value() == b"junk"]
    assert [(it["topic"], it["offset"]) for it in junk] == [(settings.posts_topic, "150")] * 3
    [topic_id] = {it["topic_id"] for it in junk}
    assert {it["source"]["topic_id"] for it in read_json(settings, settings.decisions_topic)} == {topic_id}
