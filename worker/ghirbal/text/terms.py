"""Finds listed words and phrases in normalised text, in a time that does not grow with the list."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache

from ghirbal.text.normalise import normalise

_TOKEN = re.compile(r"\w+|[^\w\s.,'-]")
_EXACT_TOKEN = re.compile(r"\w+|[^\w\s'-]")
# Other stars mask letters, as in f* or sh**, and stand for themselves.
_PREFIX = r"\w{2,}\*(?!\S)|"
_DOUBLED = re.compile(r"(.)\1+")
_INNER_VOWELS = re.compile("(?<=.)[aeiou](?=.)")
_ARABIZI_DIGIT = re.compile("[235-9][a-z]|[a-z][235-9]")
# Arabic writes "and", "the", "O" and some prepositions as part of the next word.
CLITICS = [
    conjunction + rest
    for conjunction in ("", "و", "ف")
    for rest in ("", "ال", "ب", "ل", "بال", "كال", "لل", "يا")
]
_PRONOUNS = ("ي", "ك", "كم", "ها", "هم", "نا")
_ENDINGS = (*_PRONOUNS, "ه", "و", "وا", "ات", "ان", "ين", "ون", "يه", "يين", "يات")
_LONGEST_REMEMBERED = 40

Span = tuple[int, int]


def tokens(normalised: str) -> list[str]:
    return _TOKEN.findall(normalised)


class Terms:
    """A post may double a term's letters, but not drop one: "ass" is not found in "as".

    With `exact`, only clitics may be added. A list that excuses must not find "niger" in a slur.
    """

    def __init__(self, terms: Iterable[str], exact: bool = False) -> None:
        self._token = _EXACT_TOKEN if exact else _TOKEN
        split = re.compile(_PREFIX + self._token.pattern).findall
        self._phrases = {tuple(split(normalise(term))) for term in terms}
        self._beginnings = {
            phrase[:length] for phrase in self._phrases for length in range(1, len(phrase) + 1)
        }
        self._words = _Words({word for phrase in self._phrases for word in phrase}, exact)

    def found_in(self, normalised: str, arabizi: bool = False, outside: Iterable[Span] = ()) -> bool:
        """A term that lies wholly within one of the spans `outside` does not count."""
        excused_until = {at: end for start, end in sorted(outside, key=max) for at in range(start, end)}
        return any(end > excused_until.get(start, 0) for start, end in self.spans(normalised, arabizi))

    def spans(self, normalised: str, arabizi: bool = False) -> Iterator[Span]:
        begun: list[tuple[int, tuple[str, ...]]] = []
        for token in self._token.finditer(normalised):
            if not (listed := self._words.matching(token[0], arabizi)):
                begun = []
                continue
            longer = [
                (start, (*words, word)) for start, words in [*begun, (token.start(), ())] for word in listed
            ]
            begun = [(start, words) for start, words in longer if words in self._beginnings]
            yield from ((start, token.end()) for start, words in begun if words in self._phrases)

    def masked(self, normalised: str) -> str:
        """Each term becomes what a user name becomes, so that the rest keeps its sense: "kill all @"."""
        kept, position = [], 0
        for start, end in sorted(self.spans(normalised)):
            if start >= position:
                kept.append(normalised[position:start])
            position = max(position, end)
        return "@".join([*kept, normalised[position:]])


class _Words:
    """The words of the terms, each filed under what all its spellings have in common."""

    def __init__(self, words: set[str], exact: bool) -> None:
        self._exact = exact
        self._whole: dict[str, list[str]] = defaultdict(list)
        self._prefixes: dict[str, list[str]] = defaultdict(list)
        self._by_consonants: dict[str, list[str]] = defaultdict(list)
        for word in words:
            if len(word) > 1 and word.endswith("*"):
                self._prefixes[self._key(word[:-1])].append(word)
                continue
            self._whole[self._key(word)].append(word)
            if word.isascii() and not exact:
                self._by_consonants[_single(_consonants(word))].append(word)
        self._prefix_lengths = set(map(len, self._prefixes))
        self._remembered = lru_cache(50_000)(self._matching)

    def matching(self, token: str, arabizi: bool) -> set[str]:
        return (self._remembered if len(token) <= _LONGEST_REMEMBERED else self._matching)(token, arabizi)

    def _key(self, word: str) -> str:
        return word if self._exact else _single(word)

    def _matching(self, token: str, arabizi: bool) -> set[str]:
        found = set()
        for bare in _without_clitics(token) | _without_clitics(self._key(token)):
            key = self._key(bare)
            prefixes = [
                word for length in self._prefix_lengths for word in self._prefixes.get(key[:length], ())
            ]
            found |= {word for word in prefixes if _within(word[:-1], bare)}
            for stem in [bare] if self._exact else _stems(bare):
                found |= {word for word in self._whole.get(self._key(stem), ()) if _within(word, stem)}
        for word in self._by_consonants.get(_single(_consonants(token)), ()) if len(token) > 2 else ():
            # In other languages a dropped vowel makes another word: moron, morn.
            is_arabizi = arabizi or _ARABIZI_DIGIT.search(word)
            if is_arabizi and _within(_consonants(word), token) and _within(_single(token), word):
                found.add(word)
        return found


def _without_clitics(word: str) -> set[str]:
    return {word.removeprefix(clitic) for clitic in CLITICS if _is_arabic(word.removeprefix(clitic))} | {word}


def _stems(word: str) -> list[str]:
    """Two letters take only a pronoun, since with other endings they make unrelated words."""
    stems = [word]
    for ending in _ENDINGS if _is_arabic(word) else ():
        stem = word.removesuffix(ending)
        if stem == word or len(stem) < (2 if ending in _PRONOUNS else 3):
            continue
        stems.append(stem)
        # The feminine ending is dropped before the plural's, and is a ت before any other.
        if ending == "ات":
            stems.append(stem + "ه")
        elif stem.endswith("ت"):
            stems.append(stem[:-1] + "ه")
    return stems


def _is_arabic(word: str) -> bool:
    return "\u0621" <= word[:1] <= "\u064a"


def _consonants(word: str) -> str:
    return _INNER_VOWELS.sub("", word)


def _single(text: str) -> str:
    return _DOUBLED.sub(r"\1", text)


def _within(term: str, phrase: str) -> bool:
    letters = iter(phrase)
    return all(letter in letters for letter in term)
