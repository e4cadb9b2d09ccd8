"""Reads posts as one member of the consumer group, in batches of bounded size."""

import time
from bisect import bisect_right
from itertools import accumulate
from typing import Self

import structlog
from kafka.consumer.fetcher import ConsumerRecord
from kafka.errors import KafkaError, NoOffsetForPartitionError, OffsetOutOfRangeError
from kafka.structs import ConsumerGroupMetadata, MemberState, OffsetAndMetadata, TopicPartition

from ghirbal.settings import Settings
from ghirbal.stream import metrics
from ghirbal.stream.batch import Batch, Entry, Offsets, offsets_after, read_entry
from ghirbal.stream.clients import connect_consumer, milliseconds

POLL_MS = 1000
LAG_SECONDS = 5

log = structlog.get_logger(__name__)


class StalledError(KafkaError):
    """kafka-python's consumer can stop for good without raising. Only a new one helps."""


class Intake:
    """A batch is offered again and again until it is `done`, or until a rebalance takes it away."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.consumer = connect_consumer(
            settings,
            group_id=settings.kafka_group,
            # Any other policy skips, in silence, what retention has removed.
            auto_offset_reset="none",
            session_timeout_ms=milliseconds(settings.kafka_session_seconds),
            heartbeat_interval_ms=milliseconds(min(3, settings.kafka_session_seconds / 4)),
            max_poll_interval_ms=milliseconds(settings.kafka_poll_interval_seconds),
            fetch_max_wait_ms=100,
            fetch_max_bytes=16 * 2**20,
        )
        self._member: ConsumerGroupMetadata | None = None
        self._held: list[Entry] = []
        self._done: dict[TopicPartition, int] = {}
        self._joined_at = self._moved_at = self._measured_at = time.monotonic()

    def __enter__(self) -> Self:
        self.consumer.subscribe([self._settings.posts_topic])
        return self

    def __exit__(self, *_: object) -> None:
        metrics.LAG.clear()
        self.consumer.close(autocommit=False, timeout_ms=2000)

    def next_batch(self, chars: int) -> Batch | None:
        """At most `chars` of text, or else one post. None while the group is rebalancing."""
        records = self._poll(chars)
        member = self.consumer.group_metadata()
        if member.state != MemberState.STABLE:
            self._wait_for_group()
            return None
        self._joined_at = time.monotonic()
        if member != self._member:
            self._start_from_commits()
            self._member = member
            # Committed at once, so that retention cannot overtake a partition that has no offset yet.
            return Batch([], {each: OffsetAndMetadata(offset) for each, offset in self._done.items()}, member)
        with metrics.STAGE_SECONDS.labels("parse").time():
            self._held += [read_entry(record, self._settings) for record in records]
        self._watch_lag()
        if not self._held:
            return Batch([], self._idle_offsets(), member)
        count = bisect_right(list(accumulate(entry.chars for entry in self._held)), chars)
        entries = self._held[: max(1, count)]
        return Batch(entries, offsets_after([entry.record for entry in entries]), member)

    def done(self, batch: Batch) -> None:
        del self._held[: len(batch.entries)]
        self._done |= {partition: commit.offset for partition, commit in batch.offsets.items()}

    def _poll(self, chars: int) -> list[ConsumerRecord]:
        if self._member is None:
            # Joining before the partitions are known would cost a second rebalance.
            self.consumer.partitions_for_topic(self._settings.posts_topic)
        room = self._settings.batch_posts - len(self._held)
        # Paused partitions give no records, but polling them keeps our place in the group.
        if room <= 0 or sum(entry.chars for entry in self._held) >= chars:
            self.consumer.pause(*self.consumer.assignment())
        else:
            self.consumer.resume(*self.consumer.paused())
        try:
            fetched = self.consumer.poll(0 if self._held else POLL_MS, max_records=max(1, room))
        except NoOffsetForPartitionError:
            self._member = None
            return []
        except OffsetOutOfRangeError as error:
            # After a rebalance we seek afresh, and would report the same loss twice.
            if self.consumer.group_metadata() == self._member:
                for partition, offset in error.args[0].items():
                    self._skip_removed(partition, offset)
            return []
        return [record for records in fetched.values() for record in records]

    def _wait_for_group(self) -> None:
        self._member = None
        self._held.clear()
        # A sound join can take a whole session, while the group waits for a dead member.
        if time.monotonic() - self._joined_at > 1.5 * self._settings.kafka_session_seconds:
            raise StalledError("joining the group never ended")

    def _start_from_commits(self) -> None:
        """Another worker may have had any of these partitions meanwhile, so only commits can be trusted."""
        partitions = sorted(self.consumer.assignment())
        self._held.clear()
        self._done = {partition: self._first_offset(partition) for partition in partitions}
        for partition, offset in self._done.items():
            self.consumer.seek(partition, offset)
        self._moved_at = time.monotonic()
        metrics.LAG.clear()
        log.info("assigned", partitions=[each.partition for each in partitions], backlog=self._measure_lag())

    def _first_offset(self, partition: TopicPartition) -> int:
        timeout = milliseconds(self._settings.kafka_timeout_seconds)
        if (committed := self.consumer.committed(partition, timeout_ms=timeout)) is not None:
            return committed
        if self._settings.start_time is None:
            return self.consumer.beginning_offsets([partition])[partition]
        # In this order, so that a post that arrives between the two questions is not skipped.
        end = self.consumer.end_offsets([partition])[partition]
        start = max(0, milliseconds(self._settings.start_time.timestamp()))
        found = self.consumer.offsets_for_times({partition: start})[partition]
        return found.offset if found else end

    def _skip_removed(self, partition: TopicPartition, offset: int) -> None:
        earliest = self.consumer.beginning_offsets([partition])[partition]
        where = {**partition._asdict(), "offset": offset, "resuming_at": earliest}
        if earliest > offset:
            metrics.EXPIRED.inc(earliest - offset)
            log.error(
                "posts were removed by retention before they were judged", lost=earliest - offset, **where
            )
        else:
            log.error("the partition ends before our offset; judging it again from its start", **where)
        self.consumer.seek(partition, earliest)

    def _idle_offsets(self) -> Offsets:
        """Aborted records and transaction markers move a position on without giving us a record."""
        positions = {partition: self.consumer.position(partition, POLL_MS) for partition in self._done}
        return {
            partition: OffsetAndMetadata(position)
            for partition, position in positions.items()
            if position not in (None, self._done[partition])
        }

    def _watch_lag(self) -> None:
        now = time.monotonic()
        if self._held:
            self._moved_at = now
        if now - self._measured_at < LAG_SECONDS:
            return
        if not self._measure_lag():
            self._moved_at = now
        elif now - self._moved_at > self._settings.kafka_timeout_seconds + LAG_SECONDS:
            raise StalledError("posts are waiting, but none arrives")

    def _measure_lag(self) -> int | None:
        """Raises when the brokers are out of reach, which a poll never does."""
        self._measured_at = time.monotonic()
        try:
            ends = self.consumer.end_offsets(list(self._done)) if self._done else {}
        except KeyError:
            # kafka-python's answer when some partitions have no leader. The others can go on.
            log.warning("a partition has no leader", topic=self._settings.posts_topic)
            return None
        lags = {partition: max(0, end - self._done[partition]) for partition, end in ends.items()}
        for partition, lag in lags.items():
            metrics.LAG.labels(partition.partition).set(lag)
        return sum(lags.values())
