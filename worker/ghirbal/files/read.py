"""Opens a file, tells its format, and streams numbered rows. A bad row comes as its error, in its place."""

import io
import os
import re
import select
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ghirbal.errors import BadRecordError, GhirbalError
from ghirbal.files.delimited import find_header, read_delimited
from ghirbal.files.table import Row, column_name
from ghirbal.pipeline.parse import (
    MAX_RECORD_BYTES,
    load_record,
    parse_post,
    post_from_object,
    record_too_large,
)
from ghirbal.schema import Post
from ghirbal.settings import Settings

Format = Literal["jsonl", "csv", "tsv", "xlsx", "text"]

SUFFIXES: dict[str, Format] = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".csv": "csv",
    ".tsv": "tsv",
    ".xlsx": "xlsx",
}
OTHER_SUFFIXES = {".xls", ".ods", ".parquet", ".gz", ".zip", ".zst", ".bz2", ".xz", ".pdf", ".docx"}

_JSON_OBJECT = re.compile(r'[\s\[]*\{\s*"')
_INDENTED_ARRAY = re.compile(rb"(\xef\xbb\xbf)?\[\r?\n\s*\{")


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. `before_waiting` is called whenever a pipe has nothing more for now."""

    format: Format | None = None
    encoding: str = "utf-8-sig"
    sheet: str | None = None
    before_waiting: Callable[[], None] | None = None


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
    """A post with no id takes its row's number."""
    columns = settings.model_copy(
        update={
            name: column_name(getattr(settings, name)) for name in ("id_field", "text_field", "author_field")
        }
    )
    for number, record in _records(Path(path), columns.text_field, options or ReadOptions()):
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
            post.id = post.id or str(number)
            yield number, post


def _json_row(record: bytes, required: str) -> Row:
    value = load_record(record)
    row = {column_name(key): each for key, each in value.items()} if isinstance(value, dict) else {}
    if required not in row:
        raise BadRecordError("missing_text", f"the record is not a JSON object with the field '{required}'")
    return row


def _records(
    path: Path, required: str, options: ReadOptions
) -> Iterator[tuple[int, bytes | Row | BadRecordError]]:
    if not options.format and path.suffix.lower() in OTHER_SUFFIXES:
        raise GhirbalError(f"Cannot read {path.suffix} files. Give JSON Lines, CSV, TSV, xlsx or plain text.")
    try:
        binary = io.BufferedReader(_Input(path, options.before_waiting), 2**16)
        file = io.TextIOWrapper(binary, options.encoding, errors="replace", newline="")
    except (OSError, LookupError) as error:
        raise GhirbalError(f"Cannot read {path}: {error}") from None
    with file:
        form = options.format or SUFFIXES.get(path.suffix.lower()) or _guess(binary.peek(), required, options)
        rows: Iterator[tuple[int, Row | BadRecordError]]
        if form == "xlsx":
            from ghirbal.files.workbook import read_workbook

            rows = read_workbook(io.BytesIO(binary.read()), required, options.sheet)
        elif form in ("csv", "tsv"):
            rows = read_delimited(_lines(file), required)
        elif form == "jsonl" and _INDENTED_ARRAY.match(binary.peek()):
            raise GhirbalError("The file is one JSON array. Put each post on a line of its own: jq -c '.[]'")
        else:
            for number, line in enumerate(_lines(file), 1):
                if line is None:
                    yield number, record_too_large()
                elif text := line.strip():
                    yield number, text.encode() if form == "jsonl" else {required: text}
            return
        yield from rows


def _guess(start: bytes, required: str, options: ReadOptions) -> Format:
    if start.startswith(b"PK\3\4"):
        return "xlsx"
    lines = [line for line in start.decode(options.encoding, "replace").splitlines() if line.strip()] or [""]
    if 2 * sum(bool(_JSON_OBJECT.match(line)) for line in lines) >= len(lines):
        return "jsonl"
    # A space tells the post "text, please" from a header.
    header = " " not in lines[0] and find_header(lines[0], required)
    return "csv" if header and len(header.names) > 1 else "text"


def _lines(file: io.TextIOWrapper) -> Iterator[str | None]:
    """None stands for a line over the limit, which is never held whole."""
    try:
        while line := file.readline(MAX_RECORD_BYTES):
            fits = len(line) < MAX_RECORD_BYTES
            while len(line) == MAX_RECORD_BYTES and not line.endswith(("\n", "\r")):
                line = file.readline(MAX_RECORD_BYTES)
            yield line if fits else None
    except UnicodeError as error:
        raise GhirbalError(f"The file is not in {file.encoding}: {error}") from None


class _Input(io.FileIO):
    def __init__(self, path: Path, before_waiting: Callable[[], None] | None) -> None:
        super().__init__(os.dup(0) if str(path) == "-" else path)
        # Windows cannot poll a pipe.
        self._before_waiting = before_waiting if os.name == "posix" else None

    def readinto(self, buffer: Any) -> int:
        if self._before_waiting and not select.select([self], [], [], 0)[0]:
            self._before_waiting()
        return super().readinto(buffer)
