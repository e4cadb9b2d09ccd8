"""Reads topics. Only committed records are ever returned."""

import time
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

from kafka import errors
from kafka.structs import ConsumerGroupMetadata, MemberState, OffsetAndMetadata, TopicPartition

from ghirbal.broker.clients import connect_consumer, milliseconds, translated
from ghirbal.broker.errors import BrokerError, OutOfRangeError
from ghirbal.broker.records import Partition, Positions, Record
from ghirbal.errors import GhirbalError
from ghirbal.settings.stream import StreamSettings

# A reader's place in its group, by which the broker tells whether it may still commit.
Membership: TypeAlias = ConsumerGroupMetadata


class Reader:
    """Reads the partitions that it is assigned. It leaves no trace on the broker unless it commits."""

    @translated
    def __init__(self, settings: StreamSettings, group: str | None = None, **options: Any) -> None:
        self.settings = settings
        self._timeout_ms = milliseconds(settings.kafka_timeout_seconds)
        self._consumer = connect_consumer(settings, group_id=group, **options)

    @translated
    def partitions(self, *topics: str) -> list[Partition]:
        """A topic that does not exist has none."""
        numbers = self._consumer.partitions_for_topic
        return [Partition(topic, number) for topic in topics for number in sorted(numbers(topic))]

    def required_partitions(self, topic: str) -> list[Partition]:
        if not (found := self.partitions(topic)):
            raise GhirbalError(f"Kafka has no topic '{topic}' that this user may read.")
        return found

    # One partition a call in these three: asked about several, kafka-python leaves out those whose
    # leader it does not know instead of waiting, and they would pass for empty.
    @translated
    def beginnings(self, partitions: Iterable[Partition]) -> Positions:
        return {each: _ask(self._consumer.beginning_offsets, each) for each in partitions}

    @translated
    def ends(self, partitions: Iterable[Partition]) -> Positions:
        return {each: _ask(self._consumer.end_offsets, each) for each in partitions}

    @translated
    def positions_at(self, partitions: Iterable[Partition], seconds: float) -> Positions:
        """Of each partition's first record at or after a time, or else its end."""
        # The ends come first, so that a record that arrives between the two questions is not skipped.
        positions = self.ends(partitions)
        for each in positions:
            if first := _ask(self._consumer.offsets_for_times, each, max(0, milliseconds(seconds))):
                positions[each] = first.offset
        return positions

    @translated
    def committed(self, partitions: Iterable[Partition]) -> Positions:
        """Leaves out the partitions in which the group has no offset."""
        ask = self._consumer.committed
        found = {each: ask(TopicPartition(*each), timeout_ms=self._timeout_ms) for each in partitions}
        return {each: offset for each, offset in found.items() if offset is not None}

    @translated
    def commit(self, positions: Positions) -> None:
        self._consumer.commit(as_commits(positions))

    @property
    def membership(self) -> Membership:
        return self._consumer.group_metadata()

    @translated
    def assign(self, positions: Positions) -> None:
        self._consumer.assign([TopicPartition(*each) for each in positions])
        self._consumer.resume(*self._consumer.paused())
        self.seek(positions)

    @translated
    def seek(self, positions: Positions) -> None:
        for partition, offset in positions.items():
            self._consumer.seek(TopicPartition(*partition), offset)

    @translated
    def positions(self, partitions: Iterable[Partition]) -> Positions:
        """Aborted records and transaction markers move a position on without giving a record."""
        found = {each: self._consumer.position(TopicPartition(*each), 1000) for each in partitions}
        return {each: offset for each, offset in found.items() if offset is not None}

    @translated
    def poll(self, seconds: float = 0.5, max_records: int = 500) -> list[Record]:
        """Brokers that are out of reach give no records and no error."""
        try:
            fetched = self._consumer.poll(milliseconds(seconds), max_records)
        except errors.NoOffsetForPartitionError:
            return []
        except errors.OffsetOutOfRangeError as error:
            raise OutOfRangeError({Partition(*each): it for each, it in error.args[0].items()}) from None
        return [
            # kafka-python reads a header whose value is null, but will not write one.
            Record(topic, it.key, it.value, it.headers and [(name, value or b"") for name, value in it.headers],
                   number, it.offset, it.timestamp)
            for (topic, number), records in fetched.items()
            for it in records
        ]  # fmt: skip

    def read_between(self, starts: Positions, ends: Positions) -> Iterator[list[Record]]:
        """Yields batches, perhaps empty, up to `ends`. Raises BrokerError if they stop coming."""
        unread = {partition: start for partition, start in starts.items() if start < ends[partition]}
        self.assign(unread)
        moved_at = time.monotonic()
        while unread:
            batch = self.poll()
            yield [each for each in batch if each.offset < ends[Partition(each.topic, each.partition)]]
            positions = unread | self.positions(unread)
            if positions != unread:
                moved_at = time.monotonic()
            elif time.monotonic() - moved_at > self.settings.kafka_timeout_seconds:
                raise BrokerError(f"Kafka at {self.settings.kafka_brokers} stopped sending records.")
            unread = {each: offset for each, offset in positions.items() if offset < ends[each]}
            self._consumer.pause(*(TopicPartition(*each) for each in positions.keys() - unread))

    def read_all(self, partitions: list[Partition]) -> Iterator[Record]:
        for batch in self.read_between(self.beginnings(partitions), self.ends(partitions)):
            yield from batch

    @translated
    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=2000)


class GroupReader(Reader):
    """Shares a topic with the other members of `kafka_group`. After each rebalance it must `seek`."""

    @translated
    def __init__(self, settings: StreamSettings, topic: str) -> None:
        super().__init__(
            settings,
            settings.kafka_group,
            # Any other policy skips, in silence, what retention has removed.
            auto_offset_reset="none",
            session_timeout_ms=milliseconds(settings.kafka_session_seconds),
            heartbeat_interval_ms=milliseconds(min(3, settings.kafka_session_seconds / 4)),
            max_poll_interval_ms=milliseconds(settings.kafka_poll_interval_seconds),
            fetch_max_wait_ms=100,
            fetch_max_bytes=16 * 2**20,
        )
        self._consumer.subscribe([topic])

    @property
    def rebalancing(self) -> bool:
        return self.membership.state != MemberState.STABLE

    @property
    def assignment(self) -> list[Partition]:
        return sorted(Partition(*each) for each in self._consumer.assignment())

    @translated
    def set_paused(self, paused: bool) -> None:
        """Paused partitions give no records, but polling them keeps our place in the group."""
        (self._consumer.pause if paused else self._consumer.resume)(*self._consumer.assignment())

    @translated
    def known_ends(self) -> Positions | None:
        """None while a partition has no leader, for which `ends` would keep the others waiting."""
        try:
            ends = self._consumer.end_offsets(list(self._consumer.assignment())) if self.assignment else {}
        except KeyError:
            return None
        return {Partition(*each): end for each, end in ends.items()}


def as_commits(positions: Positions) -> dict[TopicPartition, OffsetAndMetadata]:
    return {TopicPartition(*each): OffsetAndMetadata(offset) for each, offset in positions.items()}


def _ask(question: Any, partition: Partition, argument: int | None = None) -> Any:
    return question({TopicPartition(*partition): argument})[partition]
