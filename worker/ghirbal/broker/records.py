"""What is read from Kafka and written to it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

# A header's two lengths take at most this many bytes.
HEADER_OVERHEAD = 10


class Partition(NamedTuple):
    topic: str
    number: int


# The offset of the next record to read, in each partition.
Positions = dict[Partition, int]


class Record(NamedTuple):
    """A null value makes a tombstone. Kafka fills in the last three; `timestamp` is in milliseconds."""

    topic: str
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes]] = ()
    partition: int = -1
    offset: int = -1
    timestamp: int = -1

    @property
    def size(self) -> int:
        size = len(self.key or b"") + len(self.value or b"")
        for name, value in self.headers:
            size += len(name.encode()) + len(value) + HEADER_OVERHEAD
        return size


def positions_after(records: Iterable[Record]) -> Positions:
    last = {(record.topic, record.partition): record.offset for record in records}
    return {Partition(*partition): offset + 1 for partition, offset in last.items()}
