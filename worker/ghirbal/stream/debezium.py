"""Reads Debezium's change events: a row that is written is a post, and one that is deleted a deletion."""

from typing import Any, NamedTuple

from ghirbal.errors import BadRecordError
from ghirbal.pipeline.parse import find_field, id_in, load_bounded, load_record, loses_digits
from ghirbal.settings import Settings

# PostgreSQL leaves a long value out of an update that did not change it.
UNAVAILABLE = "__debezium_unavailable_value"
# In a deleted row, PostgreSQL sends only the key, and Debezium fills other required numbers with zero.
FILLER_ID = "0"
ROW_OF_OPERATION = {"c": "after", "r": "after", "u": "after", "d": "before"}
# A truncated table, and a logical decoding message.
OTHER_OPERATIONS = ("t", "m")


class Change(NamedTuple):
    """`operation` is Debezium's letter. `row` is as it was before a deletion, and after anything else."""

    operation: str
    row: Any = None
    same_text: bool = False


def read_change(record: bytes, settings: Settings) -> Change | None:
    """None for a tombstone that is wrapped in `schema` and `payload`."""
    change = _change_in(load_bounded(record), settings)
    if change and loses_digits(change.row, settings):
        return _change_in(load_record(record, exact=True), settings)
    return change


def id_in_key(key: bytes, settings: Settings) -> str | None:
    columns = load_bounded(key)
    return id_in(columns, settings) or id_in(find_field(columns, "payload"), settings)


def looks_like_change(record: bytes) -> bool:
    return b'"op"' in record and b'"after"' in record


def _change_in(event: Any, settings: Settings) -> Change | None:
    if isinstance(event, dict) and "payload" in event and "op" not in event:
        event = event["payload"]
    if event is None:
        return None
    operation = event.get("op") if isinstance(event, dict) else None
    if operation in OTHER_OPERATIONS:
        return Change(operation)
    if not isinstance(operation, str) or operation not in ROW_OF_OPERATION:
        raise BadRecordError("not_a_change_event", "the record has no 'op' that Debezium would write")
    row = event.get(ROW_OF_OPERATION[operation])
    if operation != "d" and not isinstance(row, dict):
        raise BadRecordError("not_a_change_event", "the event's 'after' is not an object")
    before = find_field(event.get("before"), settings.text_field) if operation == "u" else None
    return Change(operation, row, isinstance(before, str) and before == find_field(row, settings.text_field))
