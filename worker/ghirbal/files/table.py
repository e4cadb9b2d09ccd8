"""What CSV files and sheets share: a header that may sit under a title, and cells under its names."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from ghirbal.errors import BadRecordError, GhirbalError

Row = dict[str, Any]

HEADER_ROWS = 20
# How many rows are held back to see whether any has a text.
_MOST_HELD = 10_000

_WHOLE_NUMBER = re.compile(r"\d+\.0")


def column_name(heading: str) -> str:
    return "_".join(heading.casefold().split())


def no_header(required: str) -> GhirbalError:
    # The first row may well be a post, so the message cannot list what was found there.
    return GhirbalError(
        f"None of the first {HEADER_ROWS} rows is a header with a column '{required}'. Add the header, "
        "set GHIRBAL_TEXT_FIELD to the column's name, or check that the file is UTF-8."
    )


def header_names(cells: Sequence[str], required: str) -> list[str] | None:
    names = [column_name(cell) for cell in cells]
    if names.count(required) > 1:
        raise GhirbalError(f"The header has more than one column '{required}'. Rename the others.")
    return names if required in names else None


def name_cells(names: list[str], cells: list[str], required: str) -> Row | BadRecordError | None:
    """None for an empty row."""
    cells = [cell.strip() for cell in cells]
    if not any(cells):
        return None
    # Judging the part of a text before an unquoted separator would let the rest pass unread.
    if len(cells) > len(names) and any(cells[names.index(required) + 1 :]):
        message = f"the row has {len(cells)} cells and the header {len(names)}: is a text missing its quotes?"
        return BadRecordError("bad_row", message)
    if len(cells) <= names.index(required):
        return BadRecordError("bad_row", f"the row ends before the column '{required}'")
    row = dict.fromkeys(names, "")
    for name, cell in zip(names, cells, strict=False):
        row[name] = cell[:-2] if name != required and _WHOLE_NUMBER.fullmatch(cell) else cell
    return row


def refusing_empty_column(
    rows: Iterator[tuple[int, Row | BadRecordError]], required: str
) -> Iterator[tuple[int, Row | BadRecordError]]:
    """With no text in any row, the posts are in another column, and all of them would be allowed unread."""
    held, empty = [], 0
    for number, row in rows:
        held.append((number, row))
        if isinstance(row, dict) and row[required]:
            yield from held
            yield from rows
            return
        empty += isinstance(row, dict)
        if len(held) == _MOST_HELD or not empty:
            yield from held
            held.clear()
    if empty:
        raise GhirbalError(
            f"The column '{required}' is empty in every row. Set GHIRBAL_TEXT_FIELD to the one with the posts."
        )
