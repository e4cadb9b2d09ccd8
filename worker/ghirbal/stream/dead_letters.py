"""Records that are not posts: how they are written down, read back, and noticed when they are the rule."""

from collections import Counter

from ghirbal.broker.records import Record
from ghirbal.errors import BadRecordError, GhirbalError
from ghirbal.schema import SCHEMA_VERSION
from ghirbal.stream.batch import Batch

PREFIX = "ghirbal."
TRUNCATED = PREFIX + "truncated"
SHORT_KEY_BYTES = 256
# The cause of the one letter that is written without its value.
DELETE_WITHOUT_ID = "delete_without_id"

SAMPLE_RECORDS = 100
NEARLY_ALL = 0.95


def dead_letter(
    record: Record, error: BadRecordError, topic: str, max_bytes: int, *, topic_id: str | None = None
) -> Record:
    """The record's own key, value and headers, unless they take more than `max_bytes`."""
    facts = {
        "schema_version": SCHEMA_VERSION,
        "cause": error.cause,
        "error": error,
        "topic": record.topic,
        "partition": record.partition,
        "offset": record.offset,
        "timestamp": record.timestamp,
    } | ({"topic_id": topic_id} if topic_id else {})
    ours = [(PREFIX + name, str(fact).encode()) for name, fact in facts.items()]
    theirs = [(name, content) for name, content in record.headers if name not in dict(ours)]
    if (whole := Record(topic, record.key, record.value, ours + theirs)).size <= max_bytes:
        return whole
    value = record.value or b""
    ours.append((TRUNCATED, str(len(value)).encode()))
    empty = Record(topic, record.key and record.key[:SHORT_KEY_BYTES], b"", ours)
    return empty._replace(value=value[: max(0, max_bytes - empty.size)])


def original_record(letter: Record) -> Record:
    """A letter that somebody else wrote, without our headers, is its own origin."""
    headers = dict(letter.headers)
    try:
        place = (int(headers[PREFIX + name]) for name in ("partition", "offset", "timestamp"))
        return Record(headers[PREFIX + "topic"].decode(), letter.key, letter.value, letter.headers, *place)
    except (KeyError, ValueError):
        return letter


def original_topic_id(letter: Record) -> str | None:
    return (
        dict(letter.headers).get(PREFIX + "topic_id", b"").decode(errors="replace")[:SHORT_KEY_BYTES] or None
    )


def lasting_error(letter: Record) -> BadRecordError | None:
    """The first error of a letter that lacks its record's value, or part of it, and so can never be judged."""
    facts = {name: content.decode(errors="replace") for name, content in letter.headers}
    cause, length = facts.get(PREFIX + "cause"), str(len(letter.value or b""))
    if cause and (cause == DELETE_WITHOUT_ID or facts.get(TRUNCATED, length) != length):
        return BadRecordError(cause, facts.get(PREFIX + "error", ""))
    return None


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
                "Mend the producer or the settings, then run `ghirbal replay`."
            )
