"""Tells a writer's own words from those that they quote."""

import re

# Rendered markup puts these around a quote block. A post's own control characters are gone by then.
BLOCK_START, BLOCK_END = "\x02", "\x03"

_BLOCK_EDGE = re.compile(f"([{BLOCK_START}{BLOCK_END}])")
# Right-to-left writers use curly marks in either order. A single mark inside a word is an apostrophe.
_QUOTATION = re.compile(
    r"""["“”„][^"“”„]++["“”]|«[^«»]++»|(?<![\w'])['‘](?=\w)(?:[^'‘’]|(?<=\w)['’](?=\w))++['’]"""
    r"""|\(\([^()]++\)\)|<<[^<>]++>>|''[^']++''|(?<!\S)' [^']++(?<= )'(?!\w)"""
)


def without_quotations(text: str) -> str | None:
    """None if the text quotes nothing."""
    own = _outside_blocks(text) if BLOCK_START in text else text
    if (
        '"' in own
        or "'" in own
        or "«" in own
        or "”" in own
        or "“" in own
        or "‘" in own
        or "((" in own
        or "<<" in own
    ):
        own = _QUOTATION.sub(" ", own)
    return None if own == text else own


def without_block_marks(text: str) -> str:
    return text.replace(BLOCK_START, "").replace(BLOCK_END, "")


def _outside_blocks(text: str) -> str:
    own, depth = [], 0
    for part in _BLOCK_EDGE.split(text):
        if part == BLOCK_START:
            depth += 1
        elif part == BLOCK_END:
            depth = max(depth - 1, 0)
        elif not depth:
            own.append(part)
    return " ".join(own)
