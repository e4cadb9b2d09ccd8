"""Records as they were read, each with the post in it or the reason why there is none."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from kafka.consumer.fetcher import ConsumerRecord
from kafka.structs import ConsumerGroupMetadata, OffsetAndMetadata, TopicPartition

from ghirbal.errors import BadRecordError
from ghirbal.pipeline.parse import parse_post
from ghirbal.schema import Post, Source, timestamp
from ghirbal.settings import Settings

FIRST_BATCH_CHARS = 10_000
YEAR_9999_MS = 253_370_764_800_000

Offsets = dict[TopicPartition, OffsetAndMetadata]


class Entry(NamedTuple):
    """A tombstone has neither post nor error."""

    record: ConsumerRecord
    post: Post | None = None
    error: BadRecordError | None = None
    chars: int = 0


@dataclass(frozen=True)
class Batch:
    """`offsets` may be committed once all that comes of `entries` is safe in Kafka.

    `member` is who we were when the batch was read. It must not be looked up again at the commit: an
    evicted consumer forgets its generation, and the broker takes a transaction's commit that has none.
    """

    entries: Sequence[Entry]
    offsets: Offsets
    member: ConsumerGroupMetadata

    @property
    def posts(self) -> list[Post]:
        return [entry.post for entry in self.entries if entry.post]

    @property
    def errors(self) -> list[BadRecordError]:
        return [entry.error for entry in self.entries if entry.error]


class BatchSize:
    """How much text the model can judge well within the poll interval and Triton's deadline."""

    def __init__(self, settings: Settings) -> None:
        self.chars = min(FIRST_BATCH_CHARS, settings.batch_chars)
        self._most = settings.batch_chars
        self._aim = min(settings.kafka_poll_interval_seconds / 10, settings.triton_timeout_seconds / 4)

    @contextmanager
    def measuring(self, batch: Batch) -> Iterator[None]:
        began, chars = time.monotonic(), sum(entry.chars for entry in batch.entries)
        try:
            yield
            if chars > self.chars / 2:
                self.chars = min(2 * self.chars, self._most)
        finally:
            # After a failure too, or a batch that times out would be tried at the same size for ever.
            if time.monotonic() - began > self._aim:
                self.chars = max(1, chars // 2)


def read_entry(record: ConsumerRecord, settings: Settings) -> Entry:
    if record.value is None:
        return Entry(record)
    # The timestamp is whatever the producer chose: -1 for none, or nanoseconds by mistake.
    when = timestamp(record.timestamp / 1000) if 0 <= record.timestamp < YEAR_9999_MS else None
    try:
        post = parse_post(record.value, settings, Source(record.topic, record.partition, record.offset, when))
    except BadRecordError as error:
        return Entry(record, error=error)
    return Entry(record, post, None, len(post.text or ""))


def offsets_after(records: Sequence[ConsumerRecord]) -> Offsets:
    last = {record.partition: record for record in records}
    return {
        TopicPartition(record.topic, partition): OffsetAndMetadata(record.offset + 1, "", record.leader_epoch)
        for partition, record in last.items()
    }
