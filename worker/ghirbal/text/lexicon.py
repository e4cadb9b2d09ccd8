"""Marks the words of a model's lexicon of abuse. The marks are evidence for the model, never a rule."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import repeat

import numpy as np

from ghirbal.text.terms import CLITICS
from ghirbal.text.words import split_words

# 1 marks a term that has innocent uses, and 2 one that is nearly always abusive.
STRONG = 2
_STARTS_A_PHRASE = 4


class Lexicon:
    def __init__(self, strengths: Mapping[str, int]) -> None:
        """`strengths` is keyed by normalised terms."""
        self.strengths = strengths
        self._codes: dict[str, int] = {}
        self._phrases: dict[tuple[str, ...], int] = {}
        self._phrase_lengths: dict[str, set[int]] = defaultdict(set)
        for term, strength in sorted(strengths.items(), key=lambda entry: entry[1]):
            words = split_words(term)
            if len(words) == 1:
                for form in _forms(term):
                    self._codes[form] = strength
            else:
                self._phrases[tuple(words)] = strength
                self._phrase_lengths[words[0]].add(len(words))
        for word in self._phrase_lengths:
            self._codes[word] = self._codes.get(word, 0) | _STARTS_A_PHRASE

    def marks(self, words: Sequence[str]) -> np.ndarray:
        """For each word, the strength of the strongest term that it is part of, or 0."""
        codes = np.fromiter(map(self._codes.get, words, repeat(0)), np.int8, len(words))
        marks = codes % _STARTS_A_PHRASE
        for start in (codes >= _STARTS_A_PHRASE).nonzero()[0].tolist():
            for length in self._phrase_lengths[words[start]]:
                if strength := self._phrases.get(tuple(words[start : start + length])):
                    marks[start : start + length] = marks[start : start + length].clip(strength)
        return marks


def _forms(word: str) -> list[str]:
    """A short word with a letter added is too often another word."""
    if word.isascii():
        return [word, word + "s"] if len(word) > 3 else [word]
    return [clitic + word for clitic in CLITICS if len(word) > 3 or len(clitic) != 1]
