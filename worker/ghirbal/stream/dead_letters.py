"""Records that are not posts: how they are written down, read back, and noticed when they are the rule."""

from collections import Counter

from kafka.consumer.fetcher import ConsumerRecord

from ghirbal.errors import BadRecordError, GhirbalError
from ghirbal.schema import SCHEMA_VERSION
from ghirbal.stream.batch import Batch

Headers = list[tuple[str, bytes]]

PREFIX = "ghirbal."
TRUNCATED = PREFIX + "truncated"
SHORT_KEY_BYTES = 256
# A header's two lengths take at most this many bytes.
HEADER_OVERHEAD = 10

SAMPLE_RECORDS = 100
NEARLY_ALL = 0.95


def size_of(key: bytes | None, value: bytes, headers: Headers) -> int:
    in_headers = sum(len(name.encode()) + len(content) + HEADER_OVERHEAD for name, content in headers)
    return len(key or b"") + len(value) + in_headers


def dead_letter(
    record: ConsumerRecord, error: BadRecordError, room: int
) -> tuple[bytes | None, bytes, Headers]:
    """The record's own key, value and headers, unless they take more than `room` bytes."""
    facts = {
        "schema_version": SCHEMA_VERSION,
        "cause": error.cause,
        "error": error,
        "topic": record.topic,
        "partition": record.partition,
        "offset": record.offset,
        "timestamp": record.timestamp,
    }
    ours = [(PREFIX + name, str(fact).encode()) for name, fact in facts.items()]
    # kafka-python reads a header whose value is null, but will not write one.
    theirs = [(name, content or b"") for name, content in record.headers if name not in dict(ours)]
    if size_of(record.key, record.value, ours + theirs) <= room:
        return record.key, record.value, ours + theirs
    ours.append((TRUNCATED, str(len(record.value)).encode()))
    key = record.key and record.key[:SHORT_KEY_BYTES]
    return key, record.value[: max(0, room - size_of(key, b"", ours))], ours


def original_record(letter: ConsumerRecord) -> ConsumerRecord:
    """A letter that somebody else wrote, without our headers, is its own origin."""
    headers = dict(letter.headers)
    try:
        place = {name: int(headers[PREFIX + name]) for name in ("partition", "offset", "timestamp")}
        return letter._replace(topic=headers[PREFIX + "topic"].decode(), **place)
    except (KeyError, TypeError, ValueError, AttributeError):
        return letter


class DeadLetterWatch:
    """Tells a broken feed, which goes on giving nearly nothing but dead letters, from a burst of junk."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._seen_a_post = False
        self._bad_since: float | None = None
        self._worst = ""
        self._start_sample()

    def observe(self, batch: Batch, now: float) -> None:
        posts, errors = len(batch.posts), batch.errors
        self._seen_a_post |= posts > 0
        if not self._records:
            self._sample_began = now
        self._records += posts + len(errors)
        self._causes.update(error.cause for error in errors)
        self._examples |= {error.cause: str(error) for error in errors}
        if self._records >= SAMPLE_RECORDS:
            self._close_sample()
        # Silence after junk is suspicious only if these settings have never once given a post.
        if not self._seen_a_post:
            self._stop_if_lasting(now)

    def _close_sample(self) -> None:
        if self._causes.total() < NEARLY_ALL * self._records:
            self._bad_since = None
        else:
            cause = self._causes.most_common(1)[0][0]
            self._worst = f"{cause} ({self._examples[cause]})"
            if self._bad_since is None:
                self._bad_since = self._sample_began
            self._stop_if_lasting(self._sample_began)
        self._start_sample()

    def _start_sample(self) -> None:
        self._records = 0
        self._sample_began = 0.0
        self._causes: Counter[str] = Counter()
        self._examples: dict[str, str] = {}

    def _stop_if_lasting(self, now: float) -> None:
        if self._seconds and self._bad_since is not None and now - self._bad_since >= self._seconds:
            raise GhirbalError(
                f"Nearly every record for {self._seconds:g} s has been a dead letter, mostly {self._worst}. "
                "Mend the producer or set GHIRBAL_TEXT_FIELD, then run `ghirbal replay`."
            )
