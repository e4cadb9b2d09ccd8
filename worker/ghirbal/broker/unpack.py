"""Unpacks Kafka's record batches a record at a time.

kafka-python decompresses a whole batch at once, and 32 KB of zstd can hold a gigabyte. It has no setting
against that, so our readers have it hand over each batch unopened, in the guise of one record. Checksums,
transactions and offsets remain its job. The format is "Message Format" in Kafka's documentation.
"""

import gzip
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from io import BufferedReader, BytesIO
from typing import Any

import lz4.frame
import zstandard
from kafka.codec import snappy_decode
from kafka.record import memory_records
from kafka.record.default_records import DefaultRecord, DefaultRecordBatch
from kafka.record.util import decode_varint

from ghirbal.broker.errors import BrokerError
from ghirbal.broker.records import Partition, Record
from ghirbal.pipeline.parse import MAX_RECORD_BYTES

MIB = 2**20
# The rest of a longer record is skipped. What is kept is enough for the parser to refuse it.
MAX_KEPT_BYTES = MAX_RECORD_BYTES + MIB
MAX_HEADERS = 1000
BATCH_HEADER_BYTES = DefaultRecordBatch.HEADER_STRUCT.size

DECOMPRESSORS: dict[int, Callable[[BytesIO], Any]] = {
    DefaultRecordBatch.CODEC_NONE: lambda packed: packed,
    DefaultRecordBatch.CODEC_GZIP: gzip.open,
    # Snappy cannot expand more than about twentyfold.
    DefaultRecordBatch.CODEC_SNAPPY: lambda packed: BytesIO(snappy_decode(packed.read())),
    DefaultRecordBatch.CODEC_LZ4: lambda packed: BufferedReader(lz4.frame.open(packed)),
    DefaultRecordBatch.CODEC_ZSTD: lambda packed: BufferedReader(
        zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True)
    ),
}

_wanted_packed = ContextVar("wanted_packed", default=False)


class PackedBatch(bytes):
    """A record batch as the broker sent it."""


class _Batch(DefaultRecordBatch):
    """Behaves as the library's own for any other consumer in this process."""

    def __init__(self, buffer: memoryview) -> None:
        super().__init__(buffer)
        self.packed = buffer

    def __iter__(self) -> Iterator[DefaultRecord]:
        if not _wanted_packed.get():
            return super().__iter__()
        return iter([DefaultRecord(0, self.last_offset, -1, 0, None, PackedBatch(self.packed), [])])


memory_records.DefaultRecordBatch = _Batch


@contextmanager
def batches_left_packed() -> Iterator[None]:
    """Within it, a consumer's poll gives records whose values are PackedBatch."""
    token = _wanted_packed.set(True)
    try:
        yield
    finally:
        _wanted_packed.reset(token)


def unpack(packed: PackedBatch, partition: Partition, start: int) -> Iterator[Record]:
    """The batch's records from the offset `start` on."""
    batch = DefaultRecordBatch(packed[:BATCH_HEADER_BYTES])
    base_offset, base_time = batch.base_offset, batch.first_timestamp
    append_time = batch.max_timestamp if batch.timestamp_type == batch.LOG_APPEND_TIME else None
    try:
        read = DECOMPRESSORS[batch.compression_type](BytesIO(packed[BATCH_HEADER_BYTES:])).read
        for _ in range(batch.records_count):
            body = _next_body(read)
            time_delta, at = decode_varint(body, 1)
            offset_delta, at = decode_varint(body, at)
            if (offset := base_offset + offset_delta) >= start:
                key, value, headers = _fields(body, at)
                del body  # It may be tens of megabytes, and this frame lives on.
                time = append_time or base_time + time_delta
                yield Record(partition.topic, key, value, headers, partition.number, offset, time)
                del value
    except (LookupError, ValueError, EOFError, OSError, RuntimeError, zstandard.ZstdError) as error:
        raise BrokerError(f"The batch at offset {base_offset} of {partition} is corrupt: {error!r}") from None


def _next_body(read: Callable[[int], bytes]) -> bytes:
    prefix = read(1)
    while prefix[-1] & 0x80:
        prefix += read(1) or b"\0"
    length = decode_varint(prefix)[0]
    if length <= MAX_KEPT_BYTES:
        return read(length)
    body = read(MAX_KEPT_BYTES)
    for left in range(length - MAX_KEPT_BYTES, 0, -MIB):
        read(min(left, MIB))
    return body


def _fields(body: bytes, at: int) -> tuple[bytes | None, bytes | None, list[tuple[str, bytes]]]:
    key, at = _sized(body, at)
    if len(body) == MAX_KEPT_BYTES:
        # If the key is what was too long, its own bytes stand for the value.
        return (key, _sized(body, at)[0], []) if at < MIB else (None, body, [])
    value, at = _sized(body, at)
    count, at = decode_varint(body, at)
    headers = []
    for _ in range(min(count, MAX_HEADERS)):
        name, at = _sized(body, at)
        content, at = _sized(body, at)
        # Kafka allows a null header value, which kafka-python will not write.
        headers.append(((name or b"").decode(errors="replace"), content or b""))
    return key, value, headers


def _sized(body: bytes, at: int) -> tuple[bytes | None, int]:
    length, at = decode_varint(body, at)
    return (None, at) if length < 0 else (body[at : at + length], at + length)
