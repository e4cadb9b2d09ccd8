"""Records as they were read, each with the post in it or the reason why there is none."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from ghirbal.broker.reader import Membership
from ghirbal.broker.records import Positions, Record
from ghirbal.errors import BadRecordError
from ghirbal.schema import Event, Post
from ghirbal.settings import Settings

FIRST_BATCH_CHARS = 10_000


class ParsedRecord(NamedTuple):
    """Has one of a post, an error, an event, and the reason why it is `skipped`."""

    record: Record
    post: Post | None = None
    error: BadRecordError | None = None
    chars: int = 0
    event: Event | None = None
    skipped: str | None = None


@dataclass(frozen=True)
class Batch:
    """`positions` may be committed once all that comes of `records` is safe in Kafka.

    `membership` is who we were when the batch was read. It must not be looked up again at the commit: an
    evicted consumer forgets its generation, and the broker takes a transaction's commit that has none.
    """

    records: Sequence[ParsedRecord]
    positions: Positions
    membership: Membership
    # None in a replay, whose records carry theirs in a header.
    topic_id: str | None = None

    @property
    def posts(self) -> list[Post]:
        return [each.post for each in self.records if each.post]

    @property
    def errors(self) -> list[BadRecordError]:
        return [each.error for each in self.records if each.error]


class BatchSize:
    """How much text the model can judge well within the poll interval and Triton's deadline."""

    def __init__(self, settings: Settings) -> None:
        self.chars = min(FIRST_BATCH_CHARS, settings.batch_chars)
        self._max_chars = settings.batch_chars
        self._target_seconds = min(
            settings.kafka_poll_interval_seconds / 10, settings.triton_timeout_seconds / 4
        )

    @contextmanager
    def measuring(self, batch: Batch) -> Iterator[None]:
        began, chars = time.monotonic(), sum(each.chars for each in batch.records)
        try:
            yield
            if chars > self.chars / 2:
                self.chars = min(2 * self.chars, self._max_chars)
        finally:
            # After a failure too, or a batch that times out would be tried at the same size for ever.
            if time.monotonic() - began > self._target_seconds:
                self.chars = max(1, chars // 2)
