"""Reads topics. Only committed records are ever returned."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from kafka import errors
from kafka.structs import ConsumerGroupMetadata, OffsetAndMetadata, TopicPartition

from ghirbal.broker.admin import Admin
from ghirbal.broker.clients import connect_consumer, milliseconds, translated
from ghirbal.broker.errors import BrokerError, RecreatedError
from ghirbal.broker.records import Partition, Positions, Record
from ghirbal.broker.unpack import PackedBatch, batches_left_packed, unpack
from ghirbal.errors import GhirbalError
from ghirbal.settings.stream import StreamSettings

# A poll ends with the record that takes it past this many bytes, however well they were compressed.
POLL_BYTES = 8 * 2**20
TOPIC_CHECK_SECONDS = 1

# A reader's place in its group, by which the broker tells whether it may still commit.
type Membership = ConsumerGroupMetadata


class Reader:
    """Reads the partitions that it is assigned. It leaves no trace on the broker unless it commits.

    `topic_ids` has the id that each topic had when `partitions` first found it. Commits carry it, and
    `poll` raises RecreatedError once it has changed. Store it with any offset that is kept elsewhere.
    """

    @translated
    def __init__(self, settings: StreamSettings, group: str | None = None, **options: Any) -> None:
        self.settings = settings
        self.topic_ids: dict[str, str] = {}
        # Called with the partition, an offset that it no longer has, and the one from which reading goes on.
        self.on_out_of_range: Callable[[Partition, int, int], None] = lambda *_: None
        self._timeout_ms = milliseconds(settings.kafka_timeout_seconds)
        self._fetched: deque[tuple[Partition, Iterator[Record]]] = deque()
        self._positions: Positions = {}
        self._topics: set[str] = set()
        self._checked_at = 0.0
        # First, because a consumer that fails to connect leaves a thread behind.
        self._admin = Admin(settings)
        try:
            self._cluster = f"{self._admin.cluster_id()}/" if group else ""
            # Any other policy skips, in silence, what retention has removed.
            self._consumer = connect_consumer(
                settings, group_id=group, auto_offset_reset="none", fetch_max_bytes=16 * 2**20, **options
            )
        except BaseException:
            self._admin.close()
            raise

    @translated
    def partitions(self, *topics: str) -> list[Partition]:
        """A topic that does not exist has none."""
        numbers = self._consumer.partitions_for_topic
        found = [Partition(topic, number) for topic in topics for number in sorted(numbers(topic))]
        if new := {each.topic for each in found} - self._topics:
            self._topics |= new
            self._check_topic_ids()
        return found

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
        """Leaves out the partitions in which the group has no offset in the present topic."""
        positions = {}
        for each in partitions:
            commit = self._consumer.committed(TopicPartition(*each), True, self._timeout_ms)
            if commit and not self._of_deleted_topic(each, commit.metadata or ""):
                positions[each] = commit.offset
        return positions

    def _of_deleted_topic(self, partition: Partition, metadata: str) -> bool:
        """Kafka deletes a topic's offsets with it, but a commit may arrive just after.

        Offsets that an operator set, or that were mirrored from another cluster, are trusted.
        """
        ours = self._metadata(partition)
        return bool(ours) and metadata.startswith(self._cluster) and metadata != ours

    def _metadata(self, partition: Partition) -> str:
        return self._cluster + self.topic_ids[partition.topic] if partition.topic in self.topic_ids else ""

    @translated
    def commit(self, positions: Positions) -> None:
        self._consumer.commit(self.as_commits(positions), self._timeout_ms)

    def as_commits(self, positions: Positions) -> dict[TopicPartition, OffsetAndMetadata]:
        return {
            TopicPartition(*each): OffsetAndMetadata(offset, self._metadata(each))
            for each, offset in positions.items()
        }

    @property
    def membership(self) -> Membership:
        return self._consumer.group_metadata()

    @translated
    def assign(self, positions: Positions) -> None:
        self._consumer.assign([TopicPartition(*each) for each in positions])
        self.seek(positions)

    @translated
    def seek(self, positions: Positions) -> None:
        """Drops all that was fetched ahead, in any partition."""
        self._fetched.clear()
        self._move_to(positions)

    def _move_to(self, positions: Positions) -> None:
        self._positions |= positions
        for partition, offset in positions.items():
            self._consumer.seek(TopicPartition(*partition), offset)

    @translated
    def positions(self, partitions: Iterable[Partition]) -> Positions:
        """Aborted records and transaction markers move a position on without giving a record."""
        if not self._fetched:
            try:
                for each in self._consumer.assignment():
                    if (offset := self._consumer.position(each, 1000)) is not None:
                        self._positions[Partition(*each)] = offset
            except errors.LogTruncationError as error:
                self._go_back(error)
        return {each: self._positions[each] for each in partitions}

    @translated
    def poll(self, seconds: float = 0.5, max_records: int = 500) -> list[Record]:
        """Asking for no records still keeps a member's place in its group."""
        self._fetch(seconds, max_records)
        records: list[Record] = []
        size = 0
        while self._fetched and len(records) < max_records and size < POLL_BYTES:
            partition, batch = self._fetched[0]
            for record in batch:
                records.append(record)
                self._positions[partition] = record.offset + 1
                size += record.size
                if len(records) >= max_records or size >= POLL_BYTES:
                    break
            else:
                self._fetched.popleft()
        return records

    def _fetch(self, seconds: float, max_batches: int) -> None:
        paused = bool(self._fetched) or max_batches <= 0
        (self._consumer.pause if paused else self._consumer.resume)(*self._consumer.assignment())
        try:
            with batches_left_packed():
                fetched = self._consumer.poll(0 if paused else milliseconds(seconds), max(1, max_batches))
        except errors.NoOffsetForPartitionError:
            return
        except errors.OffsetOutOfRangeError as error:
            self._check_topic_ids()
            ours = {Partition(*each): offset for each, offset in error.args[0].items()}
            self._resume(ours, self.beginnings(ours))
            return
        except errors.LogTruncationError as error:
            self._go_back(error)
            return
        # Found late, a new topic costs only repeats: it is read again from its start.
        no_repeats = fetched and self.settings.delivery == "exactly-once"
        if no_repeats or time.monotonic() - self._checked_at > TOPIC_CHECK_SECONDS:
            self._check_topic_ids()
        for each, batches in fetched.items():
            partition = Partition(*each)
            start = self._positions.get(partition, 0)
            self._fetched.extend((partition, _records_of(batch, partition, start)) for batch in batches)

    def _go_back(self, error: errors.LogTruncationError) -> None:
        """A new leader lacks records that we were sent, and may have given their offsets to others."""
        self._check_topic_ids()
        assigned = self._consumer.assignment()
        divergent = {Partition(*each): at for each, at in error.divergent_offsets.items() if each in assigned}
        ours = {each: self._positions.get(each, 0) for each in divergent}
        known = {each: min(at.offset, ours[each]) for each, at in divergent.items() if at}
        self._resume(ours, known | self.beginnings(ours.keys() - known))

    def _resume(self, ours: Positions, starts: Positions) -> None:
        self._fetched = deque(each for each in self._fetched if each[0] not in starts)
        for partition, start in starts.items():
            self.on_out_of_range(partition, ours[partition], start)
        self._move_to(starts)

    def _check_topic_ids(self) -> None:
        self._checked_at = time.monotonic()
        for topic, topic_id in (self._admin.topic_ids(self._topics) if self._topics else {}).items():
            if topic_id != self.topic_ids.setdefault(topic, topic_id):
                raise RecreatedError(f"The topic '{topic}' was deleted and created again.")

    def read_between(self, starts: Positions, ends: Positions) -> Iterator[list[Record]]:
        """Yields batches, perhaps empty, up to `ends`. Raises BrokerError if they stop coming."""
        unread = {partition: start for partition, start in starts.items() if start < ends[partition]}
        self.assign(unread)
        moved_at = time.monotonic()
        while unread:
            batch = self.poll()
            yield [each for each in batch if each.offset < ends[Partition(each.topic, each.partition)]]
            positions = self.positions(unread)
            if positions != unread:
                moved_at = time.monotonic()
            elif time.monotonic() - moved_at > self.settings.kafka_timeout_seconds:
                raise BrokerError(f"Kafka at {self.settings.kafka_brokers} stopped sending records.")
            unread = {each: offset for each, offset in positions.items() if offset < ends[each]}
            self._consumer.assign([TopicPartition(*each) for each in unread])

    def read_all(self, partitions: list[Partition]) -> Iterator[Record]:
        for batch in self.read_between(self.beginnings(partitions), self.ends(partitions)):
            yield from batch

    @translated
    def close(self) -> None:
        self._admin.close()
        self._consumer.close(autocommit=False, timeout_ms=2000)


def _records_of(fetched: Any, partition: Partition, start: int) -> Iterator[Record]:
    if isinstance(fetched.value, PackedBatch):
        return unpack(fetched.value, partition, start)
    # Written in the format of Kafka 0.10 or before, which the library unpacks.
    place = (partition.number, fetched.offset, fetched.timestamp or -1)
    return iter([Record(partition.topic, fetched.key, fetched.value, (), *place)])


def _ask(question: Any, partition: Partition, argument: int | None = None) -> Any:
    return question({TopicPartition(*partition): argument})[partition]
