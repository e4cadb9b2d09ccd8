"""Change events in the shapes that Debezium's documentation gives."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ghirbal import Post, Settings
from ghirbal.broker.records import Record
from ghirbal.stream.debezium import UNAVAILABLE
from ghirbal.stream.decode import Decoder
from ghirbal.stream.publish import post_record
from ghirbal.stream.replay import replay_dead_letters
from tests.stream.peers import KIND, RUDE, backlog, change, configure, judged, post, read, read_json, send

COLUMNS = {"posts_envelope": "debezium", "text_field": "body", "id_field": "pk", "author_field": "user_id"}


def row(body, pk=1, likes=0):
    return {"pk": pk, "body": body, "user_id": 7, "likes": likes}


def outcomes(*values, **settings):
    decoder = Decoder(Settings(**COLUMNS | settings))
    found = [decoder.decode(Record("posts", None, value)) for value in values]
    return [each.skipped or (each.error.cause if each.error else each.post.text) for each in found]


@pytest.mark.parametrize("wrapped", [False, True])
def test_only_a_new_text_is_judged(wrapped):
    events = [
        (("r", None, row("snapshot", pk=2)), "snapshot"),
        (("c", None, row("first")), "first"),
        (("u", row("old", pk=3), row("old", pk=3, likes=1)), "text_unchanged"),
        (("u", None, row("first", likes=1)), "text_unchanged"),
        (("u", None, row(UNAVAILABLE, likes=2)), "text_unchanged"),
        (("u", None, row("first", likes=3)), "text_unchanged"),
        (("u", None, row("second")), "second"),
        (("u", None, row("first")), "first"),
        (("u", None, row("first", pk=4)), "first"),
        (("u", {"pk": 5, "body": None}, row(None, pk=5)), None),
        (("c", None, row(UNAVAILABLE, pk=7)), "text_unavailable"),
        (("r", None, row(UNAVAILABLE, pk=8)), "text_unavailable"),
        (("t", None, None), "not_a_row"),
        (("x", None, row("unknown")), "not_a_change_event"),
        (("c", None, "a document"), "not_a_change_event"),
        (("c", None, {"pk": 6}), "missing_text"),
    ]
    assert outcomes(*(change(*event, wrapped=wrapped) for event, _ in events)) == [it for _, it in events]


def test_both_forms_of_tombstone_are_skipped():
    assert outcomes(None, b'{"schema": null, "payload": null}') == ["tombstone"] * 2


def test_without_the_envelope_the_error_names_it_and_the_placeholder_is_still_no_text():
    decoder = Decoder(Settings())
    assert "set posts_envelope" in str(
        decoder.decode(Record("posts", None, change("c", None, row(KIND)))).error
    )
    assert outcomes(json.dumps(row(UNAVAILABLE)).encode(), posts_envelope=None) == ["text_unchanged"]


def test_a_long_id_keeps_its_digits_and_what_we_publish_is_read_back():
    settings = Settings(**COLUMNS)
    decode = Decoder(settings).decode
    assert decode(Record("posts", None, change("c", None, row(KIND, pk=10**19 + 2**64)))).post.id == str(
        10**19 + 2**64
    )
    found = decode(post_record(Post(KIND, "9", "ali"), settings)).post
    assert (found.text, found.id, found.author_id) == (KIND, "9", "ali")


NAMES = st.sampled_from(["op", "payload", "before", "after", "pk", "body", "c", "u", "d"])


@given(st.recursive(st.none() | st.integers() | NAMES, lambda it: st.lists(it) | st.dictionaries(NAMES, it)))
def test_any_json_has_exactly_one_outcome(value):
    found = Decoder(Settings(**COLUMNS)).decode(Record("posts", None, json.dumps(value).encode()))
    assert sum(map(bool, (found.post, found.error, found.event, found.skipped))) == 1


def test_a_like_does_not_flag_a_post_again_or_allow_it(stream_settings, start_worker):
    updates = [change("u", None, row(text, likes=1), wrapped=True) for text in (RUDE, UNAVAILABLE)]
    send(stream_settings, [change("c", None, row(RUDE), wrapped=True), *updates, None], key=b"1")
    start_worker(**COLUMNS).catch_up()
    [flag] = read_json(stream_settings, stream_settings.flags_topic)
    assert (flag["post_id"], flag["author_id"], flag["text"]) == ("1", "7", RUDE)
    assert len(read(stream_settings, stream_settings.decisions_topic)) == 1
    assert read(stream_settings, stream_settings.dlq_topic) == []


def test_a_deletion_becomes_an_event_and_its_text_goes_nowhere(stream_settings, start_worker, delivery):
    deletions = [change("d", row(RUDE), None, wrapped=True), None, change("d", {"pk": 2, "body": ""}, None)]
    send(stream_settings, [*deletions, change("d", {"body": RUDE}, None)], partition=0)
    start_worker(delivery=delivery, **COLUMNS).catch_up()
    events = sorted(read_json(stream_settings, stream_settings.events_topic), key=lambda it: it["post_id"])
    assert [(it["type"], it["post_id"], it["source"]["offset"]) for it in events] == [
        ("delete", "1", 0),
        ("delete", "2", 2),
    ]
    assert RUDE not in str(events) and judged(stream_settings) == []
    [letter] = read(stream_settings, stream_settings.dlq_topic)
    assert (letter.value(), dict(letter.headers())["ghirbal.cause"]) == (b"", b"delete_without_id")


@pytest.mark.parametrize(
    ("pk", "key", "deleted"),
    [
        (0, b'{"serial": 9}', None),
        ("", b'{"serial": 9}', None),
        (0, None, None),
        (0, b'{"pk": 0}', "0"),
        (0, b'{"schema": {}, "payload": {"pk": 0}}', "0"),
        (5, b'{"serial": 9}', "5"),
    ],
)
def test_a_filler_for_the_id_deletes_no_post(pk, key, deleted):
    found = Decoder(Settings(**COLUMNS)).decode(Record("posts", key, change("d", row("", pk), None)))
    assert (found.event.post_id if found.event else found.error.cause) == (deleted or "delete_without_id")


def test_letters_without_their_whole_value_keep_their_cause_in_a_replay(
    stream_settings, start_worker, moderator
):
    configure(stream_settings, stream_settings.dlq_topic, "max.message.bytes", 5000)
    send(stream_settings, [change("d", {"body": RUDE}, None), change("c", None, {"other": KIND * 1000})])
    start_worker(**COLUMNS).catch_up().stop()
    for _ in range(2):
        outcome = replay_dead_letters(stream_settings.model_copy(update=COLUMNS), moderator)
        assert outcome == (0, {"delete_without_id": 1, "missing_text": 1})


def test_a_deletion_that_kafka_refuses_is_not_committed_past(stream_settings, start_worker):
    configure(stream_settings, stream_settings.events_topic, "max.message.bytes", 100)
    send(stream_settings, [change("d", row(RUDE), None)])
    assert stream_settings.events_topic in start_worker(**COLUMNS).failure()
    assert backlog(stream_settings) == 1


def test_only_debezium_needs_the_events_topic(stream_settings, start_worker):
    assert "'absent' does not exist" in start_worker(events_topic="absent", **COLUMNS).failure()
    send(stream_settings, [post(1)])
    start_worker(events_topic="absent").catch_up()
    assert judged(stream_settings) == ["1"]
    assert Settings(posts_topic="events").events_topic == "ghirbal.events"
