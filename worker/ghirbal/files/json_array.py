"""JSON that is not one record a line: an array of posts, or indented objects. One record is held at a time."""

import json
import re
from collections.abc import Iterator
from typing import TextIO

from ghirbal.errors import GhirbalError
from ghirbal.pipeline.parse import MAX_RECORD_BYTES

_CHUNK_CHARS = 2**16
_BETWEEN = re.compile(r"[\s,]*")
# It only finds where a record ends. The record is then parsed like any other.
_DECODER = json.JSONDecoder(strict=False, parse_int=str)


def json_records(file: TextIO) -> Iterator[bytes]:
    buffer, start, count, in_array = "", 0, 0, False
    while True:
        start = _BETWEEN.match(buffer, start).end()  # type: ignore[union-attr]
        if buffer.startswith("]" if in_array else "[", start):
            start, in_array = start + 1, not in_array
        elif end := _record_end(buffer, start):
            yield buffer[start:end].encode()
            start, count = end, count + 1
        # Doubling keeps the time that a long record takes linear.
        elif (held := len(buffer) - start) <= MAX_RECORD_BYTES and (
            more := file.read(max(held, _CHUNK_CHARS))
        ):
            buffer, start = buffer[start:] + more, 0
        elif held or in_array:
            raise GhirbalError(
                f"The JSON is damaged or cut short after record {count:,}, "
                f"or the next is over {MAX_RECORD_BYTES // 2**20} MiB or nested too deeply."
            )
        else:
            return


def _record_end(buffer: str, start: int) -> int | None:
    try:
        end = _DECODER.raw_decode(buffer, start)[1]
    except (ValueError, RecursionError):
        return None
    # A number may go on in the next chunk.
    return None if end == len(buffer) and buffer[-1].isdigit() else end
