"""Cuts a comment into the spans that `spanScores` name."""

import math
import re
from typing import NamedTuple

# A full stop ends a sentence only before a space, so that addresses and numbers stay whole.
_SENTENCE_END = re.compile(r"(?<=[.!?؟…。])\s|[\n\r\u2028\u2029]")


class Span(NamedTuple):
    """`begin` and `end` are in UTF-16 code units."""

    text: str
    begin: int
    end: int


def sentences(text: str, most: int) -> list[Span]:
    """Where there are more than `most`, neighbours share a span."""
    cuts = [found.end() for found in _SENTENCE_END.finditer(text)]
    step = math.ceil((len(cuts) + 1) / most)
    spans, start, units = [], 0, 0
    for cut in [*cuts[step - 1 :: step], len(text)]:
        piece = text[start:cut]
        if sentence := piece.strip():
            # Every kind of space is one unit.
            begin = units + len(piece) - len(piece.lstrip())
            spans.append(Span(sentence, begin, begin + utf16_length(sentence)))
        start, units = cut, units + utf16_length(piece)
    return spans


def utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2
