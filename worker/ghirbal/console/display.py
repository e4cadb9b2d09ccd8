"""Prepares a post for a page: each line's direction, its marked words, its hidden characters and its link."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from string import Formatter
from typing import NamedTuple
from urllib.parse import quote

from ghirbal.console.explain import Span
from ghirbal.schema import Flag

_LINK_OR_NAME = re.compile(r"https?://[!-~]+|(?<!\w)@\w+", re.ASCII)
_RIGHT_TO_LEFT = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"
_OTHER_WORD = re.compile(rf"[^\s{_RIGHT_TO_LEFT}]+")
_RIGHT_TO_LEFT_LETTER = re.compile(f"[{_RIGHT_TO_LEFT}]")
_LETTER = re.compile(r"[^\W\d_]")
_WITHOUT_PUNCTUATION = re.compile(r"https?://.*|[\w@#](?:.*\w)?")
# Spaces, and the characters that are drawn as nothing.
_BLANK = re.compile(
    r"[\s\u00ad\u034f\u061c\u115f\u1160\u180e\u200b-\u200f\u2060-\u2064\u2800\u3164\ufeff\uffa0]*"
)
_DIRECTION_CONTROLS = (*range(0x202A, 0x202F), *range(0x2066, 0x206A))
_CONTROLS = (*range(0x09), *range(0x0E, 0x20), *range(0x7F, 0xA0))
_NAMES = {code: f"⟦{unicodedata.bidirectional(chr(code))}⟧" for code in _DIRECTION_CONTROLS} | {
    code: f"⟦U+{code:04X}⟧" for code in _CONTROLS
}


class Piece(NamedTuple):
    text: str
    marked: bool


class Run(NamedTuple):
    left_to_right: bool
    pieces: list[Piece]


class Line(NamedTuple):
    """With `blank` above zero, it stands for that many empty lines."""

    direction: str
    runs: list[Run]
    blank: int = 0


def visible(value: object) -> str:
    """Names the characters that would reorder what a moderator reads, instead of obeying them."""
    return str(value).translate(_NAMES)


def direction(text: str) -> str:
    """By most of the letters: the browser goes by the first, which is often a Latin user name."""
    classes = Counter(map(unicodedata.bidirectional, _LINK_OR_NAME.sub("", text[:2000])))
    return "rtl" if classes["AL"] + classes["R"] > classes["L"] else "ltr"


def lines(text: str, marked: Sequence[Span] = ()) -> Iterator[Line]:
    in_mark = bytearray(len(text))
    for start, end in marked:
        in_mark[start:end] = b"\1" * (end - start)
    found = re.finditer(r"^.*$", text, re.MULTILINE)
    for blank, group in groupby(found, lambda line: bool(_BLANK.fullmatch(line[0]))):
        if blank:
            yield Line("ltr", [], blank=sum(1 for _ in group))
        else:
            for line in group:
                yield Line(direction(line[0]), list(_runs(line[0], in_mark[line.start() : line.end()])))


def _runs(line: str, in_mark: bytearray) -> Iterator[Run]:
    edges = [0, *(edge for span in _latin_phrases(line) for edge in span), len(line)]
    for number, (start, end) in enumerate(pairwise(edges)):
        characters = groupby(range(start, end), in_mark.__getitem__)
        pieces = [Piece(visible("".join(line[at] for at in run)), bool(mark)) for mark, run in characters]
        if pieces:
            yield Run(left_to_right=number % 2 == 1, pieces=pieces)


def _latin_phrases(line: str) -> list[list[int]]:
    """Beside Arabic they must stand apart, or it would take the digits of Arabizi and the signs of a link."""
    phrases: list[list[int]] = []
    for word in _OTHER_WORD.finditer(line) if _RIGHT_TO_LEFT_LETTER.search(line) else ():
        if _LETTER.search(word[0]) and (core := _WITHOUT_PUNCTUATION.search(line, *word.span())):
            if phrases and not _RIGHT_TO_LEFT_LETTER.search(line, phrases[-1][1], core.start()):
                phrases[-1][1] = core.end()
            else:
                phrases.append([core.start(), core.end()])
    return phrases


def decimals(score: float, thresholds: Sequence[float]) -> int:
    """Enough to show on which side of each threshold the score lies."""
    numbers = {score, *thresholds}
    return next((n for n in range(2, 8) if len({f"{each:.{n}f}" for each in numbers}) == len(numbers)), 8)


def post_link(pattern: str | None, flag: Flag) -> str | None:
    """None if the post lacks a field that the pattern names."""
    fields = flag.passthrough | {"post_id": flag.post_id, "author_id": flag.author_id}
    link = ""
    for literal, name, _, _ in Formatter().parse(pattern or ""):
        # A browser would resolve a dot as a step in the path, however it is written.
        if name is not None and fields.get(name) in (None, "", ".", ".."):
            return None
        link += literal + ("" if name is None else quote(str(fields[name]), safe=""))
    return link or None
