"""Cuts a normalised post into the pieces that are scored."""

import re

WINDOW_CHARS = 300
OVERLAP_CHARS = 60

_ARABIC = re.compile("[\u0621-\u064a]")
_LATIN_WORD = re.compile("[a-z]{3}")
_CLAUSE_END = re.compile("[.!?,;:]+ ?")


def windows(text: str) -> list[str]:
    """Overlapping runs of whole words that cover the text: any phrase of 60 characters is whole in one."""
    pieces, start = [], 0
    while len(text) - start > WINDOW_CHARS:
        end = _space_before(text, start + WINDOW_CHARS)
        pieces.append(text[start:end].strip())
        start = _space_before(text, end - OVERLAP_CHARS)
    return [*pieces, text[start:].strip()]


def _space_before(text: str, position: int) -> int:
    space = text.rfind(" ", position - OVERLAP_CHARS, position + 1)
    return space if space > 0 else position


def script_parts(window: str) -> list[str]:
    """The Arabic-script words and the Latin-script words of a window that has both; otherwise nothing."""
    if window.isascii() or not (_LATIN_WORD.search(window) and _ARABIC.search(window)):
        return []
    words = window.split()
    arabic = [word for word in words if _ARABIC.search(word)]
    latin = [word for word in words if word.isascii()]
    return [" ".join(part) for part in (arabic, latin) if len(part) > 1]


def clauses(window: str) -> list[str]:
    """The clauses, of two words or more, of a Latin-script window that has several."""
    parts = _CLAUSE_END.split(window.rstrip(".!?"))
    return (
        []
        if len(parts) < 2 or _ARABIC.search(window)
        else [part.strip() for part in parts if " " in part.strip()]
    )
