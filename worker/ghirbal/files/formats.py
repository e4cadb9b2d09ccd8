"""Tells a file's format from its name and first bytes, and refuses one that would be misread."""

import codecs
import re
from pathlib import Path
from typing import Literal

from ghirbal.errors import GhirbalError
from ghirbal.files.delimited import find_header

Format = Literal["jsonl", "csv", "tsv", "xlsx", "text"]

GZIP_START = b"\x1f\x8b"

_SUFFIXES: dict[str, Format] = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".csv": "csv",
    ".tsv": "tsv",
    ".xlsx": "xlsx",
}
_OTHER_SUFFIXES = re.compile(
    r"\.(?:xls|ods|parquet|zip|tar|tgz|zst|bz2|xz|pdf|docx?|rtf|js|xml|html?|sql|ya?ml)"
)
_ADVICE = "Give JSON, JSON Lines, CSV, TSV, xlsx or plain text, gzipped or not."
_OTHER_STARTS = {
    r"window\.YTD\.": "a Twitter archive's script. Delete what comes before its first '[', save it as .json, "
    "and set GHIRBAL_TEXT_FIELD=tweet.full_text and GHIRBAL_ID_FIELD=tweet.id.",
    r"(?:(?:var|let|const) \w+|window\.[\w.]+) ?= ?[\[{]": f"JavaScript. {_ADVICE}",
    r"(?i:<\?xml|<!doctype html|<html[\s>])": f"an XML or HTML document. {_ADVICE}",
    r"%PDF-|\{\\rtf|PAR1\x15|BZh\d1AY|(?s:.{0,300}\0.{0,8}\0)": f"not text. {_ADVICE}",
}

_JSON_OBJECT = re.compile(r'[\s\[]*\{\s*"')
_JSON_DOCUMENT = re.compile(r'\s*(?:\[\s*\{\s*"|[\[{]\s*?\n\s*"|\["[^\n]*"\]\s*$|\[\s*\]\s*$)')
_NAMES = re.compile(r'"?\w[\w .]{0,30}"?(?:([,;\t|])"?\w[\w .]{0,30}"?)+', re.ASCII)


def choose_format(path: Path, start: bytes, required: str, encoding: str) -> Format:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in _SUFFIXES:
        return _SUFFIXES[suffix]
    if start.startswith(b"PK\3\4") and not _OTHER_SUFFIXES.fullmatch(suffix):
        return "xlsx"
    text = start.decode(encoding, "replace")
    for pattern, what in _OTHER_STARTS.items():
        if re.match(pattern, text):
            raise GhirbalError(f"The file is {what}")
    if _OTHER_SUFFIXES.fullmatch(suffix):
        raise GhirbalError(f"Cannot read {suffix} files. {_ADVICE}")
    lines = [line for line in text.splitlines() if line.strip()] or [""]
    if _JSON_DOCUMENT.match(text) or 2 * sum(bool(_JSON_OBJECT.match(line)) for line in lines) >= len(lines):
        return "jsonl"
    return "csv" if _is_table(lines, required) else "text"


def refuse_utf16(start: bytes, encoding: str) -> None:
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and encoding == "utf-8-sig":
        raise GhirbalError("The file is in UTF-16. Save it as UTF-8, or give --encoding utf-16.")


def is_json_document(start: str) -> bool:
    """Whether JSON runs over its lines, or is one array, and so is not JSON Lines."""
    return bool(_JSON_DOCUMENT.match(start))


def _is_table(lines: list[str], required: str) -> bool:
    """Two of three signs. A space alone tells the post "text, please" from a header."""
    header, names = find_header(lines[0], required), _NAMES.fullmatch(lines[0])
    has_column = bool(header and len(header.names) > 1)
    has_rows = bool(names and len(lines) > 1 and all(names[1] in line for line in lines[1:4]))
    return has_column + has_rows + (" " not in lines[0]) >= 2
