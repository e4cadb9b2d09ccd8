"""CSV and TSV. A stray quote costs one row at most: it never swallows the rows that follow."""

import csv
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from ghirbal.errors import BadRecordError
from ghirbal.files.table import HEADER_ROWS, Row, header_names, name_cells, no_header
from ghirbal.pipeline.parse import MAX_RECORD_BYTES, record_too_large

# A lone column has no separator, so its texts may hold commas unquoted. `csv` needs one all the same.
NO_SEPARATOR = "\x1f"
SEPARATORS = (NO_SEPARATOR, ",", ";", "\t", "|")

Cells = list[str] | BadRecordError


class Header(NamedTuple):
    names: list[str]
    separator: str


def find_header(line: str, required: str) -> Header | None:
    headers = []
    for separator in SEPARATORS:
        cells = _split(line, separator)
        if isinstance(cells, list) and (names := header_names(cells, required)):
            headers.append(Header(names, separator))
    return max(headers, key=lambda header: len(header.names), default=None)


def read_delimited(lines: Iterator[str | None], required: str) -> Iterator[tuple[int, Row | BadRecordError]]:
    """Rows have the numbers that a spreadsheet would show."""
    csv.field_size_limit(MAX_RECORD_BYTES)
    for above, line in enumerate(islice(lines, HEADER_ROWS), 1):
        if line and (header := find_header(line, required)):
            for number, cells in enumerate(_cells(lines, header), above + 1):
                row = name_cells(header.names, cells, required) if isinstance(cells, list) else cells
                if row is not None:
                    yield number, row
            return
    raise no_header(required)


def _cells(lines: Iterator[str | None], header: Header) -> Iterator[Cells]:
    taken: list[str | None] = []

    def remembered() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line or "\n"

    reader = csv.reader(remembered(), delimiter=header.separator, skipinitialspace=True, strict=True)
    while True:
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            cells = None
        if cells is None or None in taken or _are_whole_rows(taken, header):
            yield from (_split(line, header.separator) if line else record_too_large() for line in taken)
        else:
            yield cells
        taken.clear()


def _are_whole_rows(lines: list[str | None], header: Header) -> bool:
    """Much TSV is written with no quoting, and there two stray quotes can pass for a text of many lines."""
    tabs = len(header.names) - 1
    return header.separator == "\t" and len(lines) > 1 and all(it and it.count("\t") == tabs for it in lines)


def _split(line: str, separator: str) -> Cells:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True), [])
    except csv.Error:
        if separator in ("\t", NO_SEPARATOR):
            return line.split(separator)
        return BadRecordError("bad_row", "a quote is not closed, or is not doubled inside a quoted cell")
