"""Finds what a record of the posts topic holds, in whichever format the platform writes."""

from collections import OrderedDict
from contextlib import suppress
from functools import lru_cache

from pydantic import ValidationError

from ghirbal.broker.records import Record
from ghirbal.errors import BadRecordError, GhirbalError
from ghirbal.pipeline.parse import id_in, parse_post, post_from_object
from ghirbal.schema import Event, Post, Source, timestamp
from ghirbal.settings import Settings
from ghirbal.stream import debezium
from ghirbal.stream.batch import ParsedRecord
from ghirbal.stream.dead_letters import DELETE_WITHOUT_ID

YEAR_9999_MS = 253_370_764_800_000
REMEMBERED_POSTS = 100_000


class Decoder:
    """Records must come in their partition's order. After any jump, call `forget`."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # By default PostgreSQL sends no old row, and only memory can tell that a text has not changed.
        self._text_hashes: OrderedDict[int, int] = OrderedDict()
        self._avro = None
        if settings.schema_registry_url:
            try:
                from ghirbal.stream.avro import AvroReader
            except ModuleNotFoundError:
                raise GhirbalError(
                    "schema_registry_url needs fastavro. In Ghirbal's folder, run: pip install '.[avro]'"
                ) from None
            self._avro = AvroReader(settings)

    def forget(self) -> None:
        self._text_hashes.clear()

    def decode(self, record: Record, topic_id: str | None = None) -> ParsedRecord:
        """Raises RegistryUnavailableError if the record must be tried again."""
        if (value := record.value) is None:
            return ParsedRecord(record, skipped="tombstone")
        source = Source(record.topic, record.partition, record.offset, _time_of(record.timestamp), topic_id)
        try:
            value = self._as_json(value)
            if self._settings.posts_envelope == "debezium":
                return self._decode_change(record, value, source)
            return _with_post(record, parse_post(value, self._settings, source))
        except BadRecordError as error:
            # A new error, since the old one's traceback would keep all that was parsed in memory.
            return ParsedRecord(
                record, error=BadRecordError(error.cause, f"{error}{self._hint(error, value)}")
            )

    def _as_json(self, content: bytes) -> bytes:
        return self._avro.to_json(content) if self._avro and content.startswith(b"\0") else content

    def _decode_change(self, record: Record, value: bytes, source: Source) -> ParsedRecord:
        change = debezium.read_change(value, self._settings)
        if change is None:
            return ParsedRecord(record, skipped="tombstone")
        if change.operation in debezium.OTHER_OPERATIONS:
            return ParsedRecord(record, skipped="not_a_row")
        if change.operation == "d":
            return self._deletion(record, self._deleted_id(record, change.row), source)
        post = post_from_object(change.row, self._settings, source)
        if post.text == debezium.UNAVAILABLE and change.operation != "u":
            raise BadRecordError("text_unavailable", "the new row has Debezium's placeholder for its text")
        seen = post.id is not None and self._remember(post)
        if change.operation == "u" and (change.same_text or seen):
            return ParsedRecord(record, skipped="text_unchanged")
        return _with_post(record, post)

    def _deleted_id(self, record: Record, row: object) -> str | None:
        if (post_id := id_in(row, self._settings)) != debezium.FILLER_ID:
            return post_id
        with suppress(BadRecordError):
            return debezium.id_in_key(self._as_json(record.key or b""), self._settings)
        return None

    def _deletion(self, record: Record, post_id: str | None, source: Source) -> ParsedRecord:
        self._text_hashes.pop(hash(post_id), None)
        try:
            return ParsedRecord(record, event=Event(type="delete", post_id=post_id, source=source))
        except ValidationError:
            message = f"the deleted row has no id in '{self._settings.id_field}'"
            # Somebody must hear of a deletion that cannot be carried out, but its text must not be kept.
            return ParsedRecord(record._replace(value=b""), error=BadRecordError(DELETE_WITHOUT_ID, message))

    def _remember(self, post: Post) -> bool:
        """Whether the post had the same text when it last came."""
        if post.text == debezium.UNAVAILABLE:
            return True
        before = self._text_hashes.pop(hash(post.id), None)
        self._text_hashes[hash(post.id)] = hash(post.text)
        if len(self._text_hashes) > REMEMBERED_POSTS:
            self._text_hashes.popitem(last=False)
        return before == hash(post.text)

    def _hint(self, error: BadRecordError, value: bytes) -> str:
        if error.cause == "invalid_json" and value.startswith(b"\0\0"):
            return "; it looks like Avro, so set schema_registry_url"
        if (
            error.cause == "missing_text"
            and not self._settings.posts_envelope
            and debezium.looks_like_change(value)
        ):
            return "; it looks like a Debezium event, so set posts_envelope to debezium"
        return ""


def _time_of(milliseconds: int) -> str | None:
    # The timestamp is whatever the producer chose: -1 for none, or nanoseconds by mistake.
    if not 0 <= milliseconds < YEAR_9999_MS:
        return None
    return f"{_second(milliseconds // 1000)}.{milliseconds % 1000:03}Z"


@lru_cache(maxsize=64)
def _second(seconds: int) -> str:
    """Formatting a time costs as much as parsing the post, and neighbours share their second."""
    return timestamp(seconds).removesuffix(".000Z")


def _with_post(record: Record, post: Post) -> ParsedRecord:
    # With no envelope too: Debezium's flattened rows carry it, and judging it would allow an abusive post.
    if post.text == debezium.UNAVAILABLE:
        return ParsedRecord(record, skipped="text_unchanged")
    return ParsedRecord(record, post, None, len(post.text or ""))
