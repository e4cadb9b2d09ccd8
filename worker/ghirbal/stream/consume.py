"""Reads posts as one member of the consumer group, in batches of bounded size."""

import time
from bisect import bisect_right
from collections import deque
from itertools import accumulate

from ghirbal.broker.errors import BrokerError
from ghirbal.broker.group import GroupReader
from ghirbal.broker.reader import POLL_BYTES, Membership
from ghirbal.broker.records import Partition, Positions, Record, positions_after
from ghirbal.logs import get_logger
from ghirbal.settings import Settings
from ghirbal.stream import metrics
from ghirbal.stream.batch import Batch, ParsedRecord
from ghirbal.stream.decode import Decoder

POLL_SECONDS = 1.0
LAG_SECONDS = 5

log = get_logger(__name__)


class BatchReader:
    """A batch is offered again and again until it is `done`, or until a rebalance takes it away.

    kafka-python's consumer can stop for good without raising. That is turned into a BrokerError here.
    """

    def __init__(self, settings: Settings, decoder: Decoder) -> None:
        self._settings = settings
        self._decoder = decoder
        self.reader = GroupReader(settings, settings.posts_topic)
        self.reader.on_out_of_range = self._report_skip
        self._membership: Membership | None = None
        # Records wait here while the schema registry is away.
        self._undecoded: deque[Record] = deque()
        self._buffer: list[ParsedRecord] = []
        self._committed: Positions = {}
        self._joined_at: float | None = None
        self._moved_at = self._measured_at = time.monotonic()

    def close(self) -> None:
        metrics.LAG.clear()
        self.reader.close()

    def next_batch(self, chars: int) -> Batch | None:
        """At most `chars` of text, or else one post. None while the group is rebalancing."""
        self._undecoded += self._poll(chars)
        membership = self.reader.membership
        if self.reader.rebalancing:
            self._wait_for_group()
            return None
        self._joined_at = time.monotonic()
        if membership != self._membership or self.reader.assignment != sorted(self._committed):
            self._start_from_commits()
            self._membership = membership
            # Committed at once, so that retention cannot overtake a partition that has no offset yet.
            return Batch([], dict(self._committed), membership)
        topic_id = self.reader.topic_ids.get(self._settings.posts_topic)
        with metrics.STAGE_SECONDS.labels("parse").time():
            while self._undecoded:
                self._buffer.append(self._decoder.decode(self._undecoded[0], topic_id))
                self._undecoded.popleft()
        self._watch_lag()
        if not self._buffer:
            moved = self.reader.positions(self._committed).items() - self._committed.items()
            return Batch([], dict(moved), membership)
        count = bisect_right(list(accumulate(each.chars for each in self._buffer)), chars)
        taken = self._buffer[: max(1, count)]
        return Batch(taken, positions_after(each.record for each in taken), membership, topic_id)

    def done(self, batch: Batch) -> None:
        del self._buffer[: len(batch.records)]
        self._committed |= batch.positions

    def _poll(self, chars: int) -> list[Record]:
        if self._membership is None:
            # Joining before the partitions are known would cost a second rebalance.
            self.reader.partitions(self._settings.posts_topic)
        full = self._undecoded or (
            sum(each.chars for each in self._buffer) >= chars
            or sum(each.record.size for each in self._buffer) >= POLL_BYTES
        )
        wanted = 0 if full else self._settings.batch_posts - len(self._buffer)
        return self.reader.poll(0 if self._buffer else POLL_SECONDS, wanted)

    def _drop_read_ahead(self) -> None:
        self._undecoded.clear()
        self._buffer.clear()
        self._decoder.forget()
        self.reader.seek({})

    def _wait_for_group(self) -> None:
        self._membership = None
        self._drop_read_ahead()
        self._joined_at = self._joined_at or time.monotonic()
        # A sound join can take a whole session, while the group waits for a dead member.
        if time.monotonic() - self._joined_at > 1.5 * self._settings.kafka_session_seconds:
            raise BrokerError("joining the group never ended")

    def _start_from_commits(self) -> None:
        """Another worker may have had any of these partitions meanwhile, so only commits can be trusted."""
        partitions, start = self.reader.assignment, self._settings.start_time
        self._drop_read_ahead()
        self._committed = self.reader.committed(partitions)
        new = [each for each in partitions if each not in self._committed]
        self._committed |= (
            self.reader.positions_at(new, start.timestamp()) if start else self.reader.beginnings(new)
        )
        self.reader.seek(self._committed)
        self._moved_at = time.monotonic()
        metrics.LAG.clear()
        log.info("assigned", partitions=[each.number for each in partitions], backlog=self._measure_lag())

    def _report_skip(self, partition: Partition, offset: int, start: int) -> None:
        self._decoder.forget()
        # After a rebalance we seek afresh, and would report the same loss twice.
        if self.reader.membership != self._membership:
            return
        where = {
            "topic": partition.topic,
            "partition": partition.number,
            "offset": offset,
            "resuming_at": start,
        }
        if start > offset:
            metrics.EXPIRED.inc(start - offset)
            log.error("posts were removed by retention before they were judged", lost=start - offset, **where)
        else:
            log.error("the partition has lost its latest records; going back so as to skip none", **where)

    def _watch_lag(self) -> None:
        now = time.monotonic()
        if self._buffer:
            self._moved_at = now
        if now - self._measured_at < LAG_SECONDS:
            return
        if not self._measure_lag():
            self._moved_at = now
        elif now - self._moved_at > self._settings.kafka_timeout_seconds + LAG_SECONDS:
            raise BrokerError("posts are waiting, but none arrives")

    def _measure_lag(self) -> int | None:
        """Raises when the brokers are out of reach, which a poll never does."""
        self._measured_at = time.monotonic()
        if (ends := self.reader.known_ends()) is None:
            log.warning("a partition has no leader", topic=self._settings.posts_topic)
            return None
        lags = {each: max(0, end - self._committed.get(each, end)) for each, end in ends.items()}
        for partition, lag in lags.items():
            metrics.LAG.labels(partition.number).set(lag)
        return sum(lags.values())
