"""Excel workbooks."""

import io
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

import openpyxl
from openpyxl.utils.escape import unescape

from ghirbal.errors import BadRecordError, GhirbalError
from ghirbal.files.table import HEADER_ROWS, Row, header_names, name_cells, no_header

# A workbook keeps its texts in one table, which has to be held whole.
MAX_UNPACKED_BYTES = 512 * 1024 * 1024


def read_workbook(
    stream: IO[bytes], required: str, sheet: str | None
) -> Iterator[tuple[int, Row | BadRecordError]]:
    file = io.BytesIO()
    while file.tell() <= MAX_UNPACKED_BYTES and file.write(stream.read(2**20)):
        pass
    try:
        if (
            file.tell() > MAX_UNPACKED_BYTES
            or sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > MAX_UNPACKED_BYTES
        ):
            raise GhirbalError(
                f"The workbook unpacks to over {MAX_UNPACKED_BYTES // 2**20} MiB. Save it as CSV."
            )
        names, rows = _find_table(file, required, sheet)
        for number, cells in rows:
            # A sheet leaves out a row's empty last cells, and a note beside the table is no stray text.
            cells = (cells + [""] * len(names))[: len(names)]
            if (row := name_cells(names, cells, required)) is not None:
                yield number, row
    except (
        zipfile.BadZipFile,
        zlib.error,
        OSError,
        LookupError,
        SyntaxError,
        TypeError,
        ValueError,
    ) as error:
        raise GhirbalError(
            f"The file is not an xlsx workbook, or is damaged ({type(error).__name__})."
        ) from None


def _find_table(
    file: IO[bytes], required: str, wanted: str | None
) -> tuple[list[str], Iterator[tuple[int, list[str]]]]:
    sheets = {sheet.title: sheet for sheet in _open(file, results=False).worksheets}
    if wanted is not None and wanted not in sheets:
        raise GhirbalError(f"There is no sheet {wanted!r}. The workbook has {list(sheets)}.")
    tables = {}
    for title in sheets if wanted is None else [wanted]:
        rows = _rows(file, sheets[title])
        for _, cells in islice(rows, HEADER_ROWS):
            if names := header_names(cells, required):
                tables[title] = names, rows
                break
    if len(tables) > 1:
        raise GhirbalError(
            f"The sheets {list(tables)} all have a column '{required}'. Choose one with --sheet."
        )
    if not tables:
        raise no_header(required)
    return tables.popitem()[1]


def _rows(file: IO[bytes], sheet: Any) -> Iterator[tuple[int, list[str]]]:
    """A formula gives its saved result. With none, it is a post that began with "=", and gives itself."""
    results = None
    for number, cells in _numbered(sheet):
        values = [cell.value for cell in cells]
        if any(cell.data_type == "f" for cell in cells):
            results = results or _numbered(_open(file, results=True)[sheet.title])
            saved = next(row for place, row in results if place == number)
            values = [
                value if cell.value is None else cell.value for value, cell in zip(values, saved, strict=True)
            ]
        yield number, ["" if value is None else unescape(str(value)) for value in values]


def _numbered(sheet: Any) -> Iterator[tuple[int, Any]]:
    # Some programs understate a sheet's size, and openpyxl would stop there.
    sheet.reset_dimensions()
    return enumerate(sheet.iter_rows(), 1)


def _open(file: IO[bytes], results: bool) -> Any:
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return openpyxl.load_workbook(file, read_only=True, data_only=results)
