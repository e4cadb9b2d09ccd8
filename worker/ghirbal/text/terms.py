"""Finds listed words and phrases in normalised text, in a time that does not grow with the list."""

import re
from collections.abc import Iterable

from ghirbal.text.normalise import normalise

_TOKEN = re.compile(r"\w+|[^\w\s.,'-]")
# Arabic writes "and", "the", "O" and some prepositions as part of the next word.
_CLITICS = [
    conjunction + rest
    for conjunction in ("", "و", "ف")
    for rest in ("", "ال", "ب", "ل", "بال", "كال", "لل", "يا")
]


def tokens(normalised: str) -> tuple[str, ...]:
    return tuple(_TOKEN.findall(normalised))


class Terms:
    def __init__(self, terms: Iterable[str]) -> None:
        self._phrases = {
            (clitic + first, *rest)
            for first, *rest in (tokens(normalise(term)) for term in terms)
            for clitic in (_CLITICS if "\u0621" <= first[0] <= "\u064a" else [""])
        }
        self._lengths = {len(phrase) for phrase in self._phrases}

    def found_in(self, normalised: str) -> bool:
        if not self._phrases:
            return False
        words = tokens(normalised)
        return any(
            words[at : at + length] in self._phrases for length in self._lengths for at in range(len(words))
        )
