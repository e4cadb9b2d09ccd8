"""Opens a file and streams numbered rows. A bad row comes as its error, in its place."""

import gzip
import io
import os
import select
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ghirbal.errors import BadRecordError, GhirbalError
from ghirbal.files.delimited import read_delimited
from ghirbal.files.formats import GZIP_START, Format, choose_format, is_json_document, refuse_utf16
from ghirbal.files.json_array import json_records
from ghirbal.files.table import Row, column_name, refusing_empty_column
from ghirbal.pipeline.parse import (
    MAX_RECORD_BYTES,
    load_record,
    parse_post,
    post_from_object,
    record_too_large,
)
from ghirbal.schema import Post
from ghirbal.settings import Settings

_BUFFER_BYTES = 2**16

Records = Iterator[tuple[int, bytes | Row | BadRecordError]]


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. `before_waiting` is called whenever a pipe has nothing more for now.

    With `row_ids`, a post that has no id takes its row's number.
    """

    format: Format | None = None
    encoding: str = "utf-8-sig"
    sheet: str | None = None
    before_waiting: Callable[[], None] | None = None
    row_ids: bool = True


def read_rows(
    path: Path | str, required: str = "text", options: ReadOptions | None = None
) -> Iterator[tuple[int, Row | BadRecordError]]:
    """Rows under case-folded names. Each has `required`; a table's cells are strings, and may be empty."""
    required = column_name(required)
    for number, record in _records(Path(path), required, options or ReadOptions()):
        try:
            yield number, _json_row(record, required) if isinstance(record, bytes) else record
        except BadRecordError as error:
            yield number, error


def read_posts(
    path: Path | str, settings: Settings, options: ReadOptions | None = None
) -> Iterator[tuple[int, Post | BadRecordError]]:
    options = options or ReadOptions()
    columns = settings.model_copy(
        update={
            name: column_name(getattr(settings, name)) for name in ("id_field", "text_field", "author_field")
        }
    )
    for number, record in _records(Path(path), columns.text_field, options):
        try:
            if isinstance(record, BadRecordError):
                raise record
            post = (
                parse_post(record, settings)
                if isinstance(record, bytes)
                else post_from_object(record, columns)
            )
        except BadRecordError as error:
            yield number, error
        else:
            if options.row_ids:
                post.id = post.id or str(number)
            yield number, post


def _json_row(record: bytes, required: str) -> Row:
    value = load_record(record)
    row = {column_name(key): each for key, each in value.items()} if isinstance(value, dict) else {}
    if required not in row:
        raise BadRecordError("missing_text", f"the record is not a JSON object with the field '{required}'")
    return row


def _records(path: Path, required: str, options: ReadOptions) -> Records:
    with ExitStack() as files:
        try:
            binary: Any = files.enter_context(
                io.BufferedReader(_Input(path, options.before_waiting), _BUFFER_BYTES)
            )
            if binary.peek().startswith(GZIP_START):
                binary = io.BufferedReader(_Unpacked(binary), _BUFFER_BYTES)
            file = files.enter_context(
                io.TextIOWrapper(binary, options.encoding, errors="replace", newline="")
            )
        except (OSError, LookupError) as error:
            raise GhirbalError(f"Cannot read {path}: {error}") from None
        start = binary.peek()
        refuse_utf16(start, options.encoding)
        form = options.format or choose_format(path, start, required, options.encoding)
        try:
            if form == "xlsx":
                from ghirbal.files.workbook import read_workbook

                yield from refusing_empty_column(read_workbook(binary, required, options.sheet), required)
            elif form in ("csv", "tsv"):
                yield from refusing_empty_column(read_delimited(_lines(file), required), required)
            elif form == "jsonl" and is_json_document(start.decode(options.encoding, "replace")):
                yield from enumerate(json_records(file), 1)
            else:
                yield from _one_a_line(file, None if form == "jsonl" else required)
        except UnicodeError as error:
            raise GhirbalError(f"The file is not in {file.encoding}: {error}") from None


def _one_a_line(file: io.TextIOWrapper, column: str | None) -> Records:
    for number, line in enumerate(_lines(file), 1):
        if line is None:
            yield number, record_too_large()
        elif text := line.strip():
            yield number, {column: text} if column else text.encode()


def _lines(file: io.TextIOWrapper) -> Iterator[str | None]:
    """None stands for a line over the limit, which is never held whole."""
    while line := file.readline(MAX_RECORD_BYTES):
        fits = len(line) < MAX_RECORD_BYTES
        while len(line) == MAX_RECORD_BYTES and not line.endswith(("\n", "\r")):
            line = file.readline(MAX_RECORD_BYTES)
        yield line if fits else None


class _Unpacked(io.RawIOBase):
    """Hands over what it has, so that the posts before a damaged part are still read."""

    def __init__(self, packed: io.BufferedReader) -> None:
        self._file = gzip.GzipFile(fileobj=packed)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return self._file.readinto1(buffer)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise GhirbalError(f"The gzip file is damaged or cut short ({type(error).__name__}).") from None


class _Input(io.FileIO):
    def __init__(self, path: Path, before_waiting: Callable[[], None] | None) -> None:
        super().__init__(os.dup(0) if str(path) == "-" else path)
        # Windows cannot poll a pipe.
        self._before_waiting = before_waiting if os.name == "posix" else None

    def readinto(self, buffer: Any) -> int:
        if self._before_waiting and not select.select([self], [], [], 0)[0]:
            self._before_waiting()
        return super().readinto(buffer)
