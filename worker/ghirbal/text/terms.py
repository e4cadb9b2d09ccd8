"""Finds listed words and phrases in normalised text, in a time that does not grow with the list."""

import re
from collections import defaultdict
from collections.abc import Iterable

from ghirbal.text.normalise import normalise

_TOKEN = re.compile(r"\w+|[^\w\s.,'-]")
_DOUBLED = re.compile(r"(.)\1+")
# Arabic writes "and", "the", "O" and some prepositions as part of the next word.
_CLITICS = [
    conjunction + rest
    for conjunction in ("", "و", "ف")
    for rest in ("", "ال", "ب", "ل", "بال", "كال", "لل", "يا")
]


def tokens(normalised: str) -> list[str]:
    return _TOKEN.findall(normalised)


class Terms:
    """A post may double a term's letters, but not drop one: "ass" is not found in "as"."""

    def __init__(self, terms: Iterable[str]) -> None:
        self._spellings: dict[str, list[str]] = defaultdict(list)
        for term in terms:
            words = " ".join(tokens(normalise(term)))
            for clitic in _CLITICS if "\u0621" <= words[0] <= "\u064a" else [""]:
                self._spellings[_single(clitic + words)].append(clitic + words)
        self._lengths = {phrase.count(" ") + 1 for phrase in self._spellings}

    def found_in(self, normalised: str) -> bool:
        if not self._lengths:
            return False
        words = tokens(normalised)
        singles = _single(" ".join(words)).split()
        return any(
            _within(term, " ".join(words[at : at + length]))
            for length in self._lengths
            for at in range(len(words))
            for term in self._spellings.get(" ".join(singles[at : at + length]), ())
        )


def _single(text: str) -> str:
    return _DOUBLED.sub(r"\1", text)


def _within(term: str, phrase: str) -> bool:
    letters = iter(phrase)
    return all(letter in letters for letter in term)
