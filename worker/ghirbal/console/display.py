"""Prepares a post's text for a page: its direction, its marked words and its hidden characters."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ghirbal.console.explain import Span

_LINK_OR_NAME = re.compile(r"(https?://[!-~]+|(?<!\w)@\w+)", re.ASCII)
_DIRECTION_CONTROLS = (*range(0x202A, 0x202F), *range(0x2066, 0x206A))
_CONTROLS = (*range(0x09), *range(0x0E, 0x20), *range(0x7F, 0xA0))
_NAMES = {code: f"⟦{unicodedata.bidirectional(chr(code))}⟧" for code in _DIRECTION_CONTROLS} | {
    code: f"⟦U+{code:04X}⟧" for code in _CONTROLS
}


class Piece(NamedTuple):
    text: str
    marked: bool
    left_to_right: bool


def visible(value: object) -> str:
    """Names the characters that would reorder what a moderator reads, instead of obeying them."""
    return str(value).translate(_NAMES)


def direction(text: str) -> str:
    """By most of the letters: the browser goes by the first, which is often a Latin user name."""
    classes = Counter(map(unicodedata.bidirectional, _LINK_OR_NAME.sub("", text[:2000])))
    return "rtl" if classes["AL"] + classes["R"] > classes["L"] else "ltr"


def pieces(text: str, marked: Sequence[Span] = ()) -> Iterator[Piece]:
    """Links and user names stand apart, or Arabic around them would move their punctuation."""
    edges = [0, *(edge for span in marked for edge in span), len(text)]
    for number in range(len(edges) - 1):
        for place, part in enumerate(_LINK_OR_NAME.split(text[edges[number] : edges[number + 1]])):
            if part:
                yield Piece(visible(part), marked=number % 2 == 1, left_to_right=place % 2 == 1)
