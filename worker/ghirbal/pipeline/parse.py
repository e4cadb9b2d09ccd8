"""Turns a JSON record into a post. Only a record with no text field to judge is refused."""

import json
import re
from typing import Any

import orjson

from ghirbal.errors import BadRecordError
from ghirbal.schema import MAX_FIELD_CHARS, Post, Source
from ghirbal.settings import Settings

MAX_RECORD_BYTES = 32 * 1024 * 1024
# orjson writes at most 254 levels, and a flag wraps what is passed through in a few of its own.
MAX_NESTING = 200
# A value can take three bytes in a record and a hundred in memory.
MAX_VALUES = 1_000_000

_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_ABSENT: Any = object()
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")


def load_record(record: bytes, exact: bool = False) -> Any:
    """`exact` is slower, and keeps integers past 64 bits as their digits where orjson would round them."""
    if len(record) > MAX_RECORD_BYTES:
        raise record_too_large()
    try:
        value = _load_leniently(record) if exact else orjson.loads(record)
    except orjson.JSONDecodeError:
        value = _load_leniently(record)
    if len(record) > 2 * MAX_NESTING and record.count(b"[") + record.count(b"{") > MAX_NESTING:
        _refuse_deep(value)
    return value


def load_bounded(record: bytes) -> Any:
    """For a record that is one post, and so has no need of very many values."""
    if MAX_VALUES < len(record) <= MAX_RECORD_BYTES:
        structure = _STRING.sub(b"", record, MAX_VALUES)
        if sum(map(structure.count, (b",", b"[", b"{"))) > MAX_VALUES:
            raise BadRecordError("record_too_large", f"the record holds over {MAX_VALUES:,} values")
    return load_record(record)


def loses_digits(value: object, settings: Settings) -> bool:
    """Whether loading has rounded a number that we keep, which would turn two ids into one."""
    for path in (settings.id_field, settings.author_field, *settings.passthrough_fields):
        found = find_field(value, path)
        if type(found) is float and abs(found) >= 2**63:
            return True
    return False


def parse_post(record: bytes, settings: Settings, source: Source | None = None) -> Post:
    value = load_bounded(record)
    if loses_digits(value, settings):
        value = load_record(record, exact=True)
    return post_from_object(value, settings, source)


def post_from_object(value: object, settings: Settings, source: Source | None = None) -> Post:
    """Every field of the post that comes back can be written by orjson."""
    if not isinstance(value, dict):
        raise BadRecordError("not_an_object", "the record is not a JSON object")
    text = find_field(value, settings.text_field)
    if text is _ABSENT:
        raise BadRecordError("missing_text", f"the record has no field '{settings.text_field}'")
    if text is not None and not isinstance(text, str):
        raise BadRecordError("text_not_string", f"the field '{settings.text_field}' is not a string or null")
    passthrough = pick_fields(value, settings.passthrough_fields)
    if passthrough:
        _refuse_deep(passthrough)
        passthrough = _mend(passthrough)
    return Post(
        text=_mend(text),
        id=id_in(value, settings),
        author_id=_optional(find_field(value, settings.author_field)),
        created_at=_optional(value.get("created_at")),
        source=source,
        passthrough=passthrough,
    )


def id_in(value: object, settings: Settings) -> str | None:
    return _optional(find_field(value, settings.id_field))


def record_too_large() -> BadRecordError:
    return BadRecordError("record_too_large", f"the record is over {MAX_RECORD_BYTES // 2**20} MiB")


def _too_deep() -> BadRecordError:
    return BadRecordError("too_deep", f"the record nests more than {MAX_NESTING} levels deep")


def _load_leniently(record: bytes) -> Any:
    """Takes what orjson will not: invalid bytes, half an emoji, raw control characters and NaN."""
    try:
        return json.loads(record.decode("utf-8-sig", "replace"), strict=False, parse_int=_integer)
    except RecursionError:
        raise _too_deep() from None
    except json.JSONDecodeError as error:
        message = f"the record is not JSON ({error.msg}: character {error.pos + 1})"
        raise BadRecordError("invalid_json", message) from None


def _integer(digits: str) -> int | str:
    # int() takes quadratic time, and refuses more than 4,300 digits.
    return int(digits) if len(digits) <= 20 else digits


def _refuse_deep(value: object) -> None:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        containers = [each for each in level if isinstance(each, dict | list)]
        if not containers:
            return
        level = [
            inner for each in containers for inner in (each.values() if isinstance(each, dict) else each)
        ]
    raise _too_deep()


def find_field(value: Any, path: str) -> Any:
    """A key that holds the dots itself, as in a flattened record or a table's header, comes first."""
    while isinstance(value, dict):
        if path in value:
            return value[path]
        key, dot, path = path.partition(".")
        value = value.get(key) if dot else None
    return _ABSENT


def pick_fields(value: object, paths: list[str]) -> dict[str, Any]:
    return {path: found for path in paths if (found := find_field(value, path)) is not _ABSENT}


def post_fields(settings: Settings) -> list[str]:
    """The paths of all that a post takes from a record."""
    named = [settings.text_field, settings.id_field, settings.author_field]
    return [*named, "created_at", *settings.passthrough_fields]


def _optional(value: object) -> str | None:
    if isinstance(value, str):
        return _mend(value) if 0 < len(value) <= MAX_FIELD_CHARS else None
    # Tables write 42 as 42.0. Past 2**53 a float no longer says which integer it was.
    if type(value) is int or (type(value) is float and value.is_integer() and abs(value) < 2**53):
        return _optional(str(int(value)))
    return None


def _mend(value: Any) -> Any:
    if isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError:
            return _HALF_CHARACTER.sub("\ufffd", value)
    elif isinstance(value, dict):
        return {_mend(key): _mend(inner) for key, inner in value.items()}
    elif isinstance(value, list):
        return [_mend(inner) for inner in value]
    elif isinstance(value, int) and not -(2**63) <= value < 2**64:
        return str(value)
    return value
