import json

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ghirbal import Settings
from ghirbal.errors import BadRecordError
from ghirbal.pipeline.parse import MAX_NESTING, MAX_RECORD_BYTES, parse_post, post_from_object
from ghirbal.schema import MAX_FIELD_CHARS, Event, Source

SETTINGS = Settings(passthrough_fields=["link", "meta.extra"])

any_text = st.text(st.characters() | st.sampled_from("\0\ud83d\ude00"), max_size=20)
any_json = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**80), 2**80) | st.floats() | any_text,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(any_text, inner, max_size=3),
    max_leaves=5,
)


def nested(levels):
    return b'{"text": "hi", "link": ' + b"[" * (levels - 1) + b"]" * (levels - 1) + b"}"


def test_a_post_keeps_its_named_fields_and_ignores_the_rest():
    source = Source("posts", 0, 7, None)
    record = {"id": 42, "text": "سلام", "author_id": 9, "created_at": "today", "meta": {"extra": [1]}, "x": 1}
    post = parse_post(orjson.dumps(record), SETTINGS, source)
    assert (post.id, post.text, post.author_id, post.created_at) == ("42", "سلام", "9", "today")
    assert (post.passthrough, post.source) == ({"meta.extra": [1]}, source)


@pytest.mark.parametrize(
    "record",
    [
        {"data": {"key": "k", "body": {"raw": "hi"}}},
        {"data.key": "k", "data.body.raw": "hi"},
        {"data": {"key": "k", "body.raw": "hi"}},
    ],
)
def test_dotted_paths_find_nested_and_flattened_fields(record):
    post = post_from_object(record, Settings(id_field="data.key", text_field="data.body.raw"))
    assert (post.id, post.text) == ("k", "hi")


@pytest.mark.parametrize(
    ("record", "text"),
    [
        (b'{"text": "a\xffb"}', "a\ufffdb"),
        (b'{"text": "cut \xf0\x9f"}', "cut \ufffd"),
        (rb'{"text": "half \ud83d whole \ud83d\ude00"}', "half \ufffd whole 😀"),
        (rb'{"text": "a\u0000b"}', "a\0b"),
        (b'{"text": "a\0b\nc"}', "a\0b\nc"),
        (b'\xef\xbb\xbf{"text": "hi"}', "hi"),
        (b'{"text": "hi", "x": NaN, "y": 1e999, "z": ' + b"9" * 100_000 + b"}", "hi"),
        (b'{"text": null}', None),
        (nested(MAX_NESTING), "hi"),
        (b'{"text": "' + b"[" * 1000 + b'"}', "[" * 1000),
        (b'{"text": "' + rb"\u0628" * 5_000_000 + b'"}', "ب" * 5_000_000),
    ],
    ids=lambda value: repr(value[:24]) if isinstance(value, bytes) else "",
)
def test_damage_does_not_stop_a_post_being_read_or_written(record, text):
    post = parse_post(record, SETTINGS)
    assert orjson.loads(orjson.dumps({"flag": post}))["flag"]["text"] == text


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (b"", "invalid_json"),
        (b'{"text": "secret', "invalid_json"),
        (b'["secret"]', "not_an_object"),
        (b"null", "not_an_object"),
        (b'{"body": "secret"}', "missing_text"),
        (b'{"text": ["secret"]}', "text_not_string"),
        (nested(MAX_NESTING + 1), "too_deep"),
        (b"[" * 100_000, "too_deep"),
        (b" " * (MAX_RECORD_BYTES + 1), "record_too_large"),
    ],
    ids=lambda value: repr(value[:24]),
)
def test_what_is_not_a_post_is_refused_with_a_cause_and_no_text(record, cause):
    with pytest.raises(BadRecordError) as refusal:
        parse_post(record, SETTINGS)
    assert refusal.value.cause == cause
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    "bad", [True, 1.5, 1e300, "", "x" * 5000, [], {"a": 1}, None], ids=lambda it: repr(it)[:9]
)
def test_a_bad_optional_field_is_dropped(bad):
    post = parse_post(orjson.dumps({"text": "hi", "id": bad, "author_id": bad, "created_at": bad}), SETTINGS)
    assert (post.text, post.id, post.author_id, post.created_at) == ("hi", None, None, None)


@given(st.integers() | st.integers(-(10**40), 10**40))
def test_an_integer_id_of_any_size_keeps_every_digit(number):
    assert parse_post(b'{"text": "", "id": %d}' % number, SETTINGS).id == str(number)


@given(
    any_text, st.dictionaries(st.sampled_from(["id", "author_id", "created_at", "link", "meta"]), any_json)
)
def test_any_object_with_a_text_gives_a_post_that_can_be_written(text, fields):
    value = fields | {"text": text}
    for post in (post_from_object(value, SETTINGS), parse_post(json.dumps(value).encode(), SETTINGS)):
        assert orjson.loads(orjson.dumps(post))["text"] == post.text
        assert [it for it in post.text if it.isascii()] == [it for it in text if it.isascii()]


@given(st.binary(max_size=8), st.integers(0, 40))
def test_any_bytes_give_a_post_or_a_refusal(noise, place):
    record = b'{"id": 1, "text": "hi", "link": [1, {}]}'
    try:
        assert orjson.dumps(parse_post(record[:place] + noise + record[place:], SETTINGS))
    except BadRecordError as refusal:
        assert refusal.cause in {"invalid_json", "missing_text"}


def test_the_longest_id_that_a_post_may_have_can_be_deleted():
    post = post_from_object({"id": "x" * MAX_FIELD_CHARS, "text": "hello"}, Settings())
    assert Event(type="delete", post_id=post.id).post_id == "x" * MAX_FIELD_CHARS
