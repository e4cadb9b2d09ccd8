"""Hashed character and word n-grams of a whole batch at once, and linear models over them.

The hashes are part of the model format: changing one makes every stored table meaningless.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

# So many texts make arrays that stay in the core's cache.
_CHUNK_TEXTS = 256
_LONGEST = 5
_PEAK_WORDS = 3
# Arrays, because numpy would convert a scalar again at each use, and that shows on a single post.
_FIRST_FACTOR, _SHIFT, _SECOND_FACTOR = (np.array(each, np.uint32) for each in (0x9E3779B1, 15, 0x85EBCA6B))
_GAP = "\0" * (_LONGEST - 1)


def chunks(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    return (texts[start : start + _CHUNK_TEXTS] for start in range(0, len(texts), _CHUNK_TEXTS))


def _mix(values: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    values = np.multiply(values, _FIRST_FACTOR, out=out)
    values ^= values >> _SHIFT
    values *= _SECOND_FACTOR
    return values


class Ngrams:
    """Character 2- to 5-grams, words and pairs of words of normalised texts.

    Each text is followed by a blank word that belongs to nobody, so no n-gram reaches the next text.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        joined = "".join([f" {text} {_GAP}" for text in texts]) + " " * len(_GAP)
        codes = np.frombuffer(joined.encode("utf-32-le"), np.uint32)
        size = len(codes) - len(_GAP)
        self._codes = codes
        self.word_starts = (codes[:size] == ord(" ")).nonzero()[0]
        self.blank = codes[self.word_starts + 1] == 0
        self.text_ends = self.blank.nonzero()[0]
        self.text_starts = np.concatenate([[0], self.text_ends[:-1] + 1])

        # A row for each length of n-gram.
        self.by_character = np.empty((_LONGEST - 1, size), np.uint32)
        hashes = _mix(codes[:size])
        for extra, row in enumerate(self.by_character, 1):
            hashes = _mix(hashes + codes[extra : size + extra], row)

    @property
    def by_word(self) -> np.ndarray:
        """A row for the words, and one for the pairs that they start."""
        hashes = np.empty((2, len(self.word_starts)), np.uint32)
        words = _mix(np.add.reduceat(self.by_character[0], self.word_starts, dtype=np.uint32), hashes[0])
        pairs = _mix(words, hashes[1])
        pairs[:-1] += words[1:]
        _mix(pairs, pairs)
        return hashes

    def count_between(self, first: str, last: str) -> np.ndarray:
        """How many characters of each text lie in a range."""
        inside = (self._codes >= ord(first)) & (self._codes <= ord(last))
        return np.add.reduceat(inside, self.word_starts[self.text_starts], dtype=np.int32)

    def word_sums(self, table: np.ndarray) -> np.ndarray:
        """For each word, the sum of the table's rows for the n-grams that start in it."""
        by_character = summed_rows(table, rows_of(self.by_character, len(table)))
        # Differences of a running total are several times quicker than reduceat over short runs.
        totals = by_character.cumsum(axis=0, dtype=np.int32)
        sums = totals.take(np.concatenate([self.word_starts[1:], [0]]) - 1, axis=0)
        sums[1:] -= sums[:-1]
        sums += summed_rows(table, rows_of(self.by_word, len(table)))
        sums[self.blank] = 0
        return sums


def rows_of(hashes: np.ndarray, size: int) -> np.ndarray:
    """The row of each hash in a table whose size is a power of two."""
    return hashes >> np.uint32(33 - size.bit_length())


def summed_rows(table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For each column of `rows`, the sum of those rows of an int8 table."""
    return np.add.reduce(table.take(rows, axis=0), dtype=np.int16)


@dataclass(frozen=True)
class LinearModel:
    """Linear scores over TF-IDF n-grams. Integer sums make them the same in any batch.

    Column 0 of the int8 `table` holds each n-gram's squared IDF; the others hold weights.
    """

    table: np.ndarray
    scale: np.ndarray
    bias: np.ndarray

    @cached_property
    def _padded_table(self) -> np.ndarray:
        """numpy gathers rows several times faster when their size is a power of two."""
        columns = self.table.shape[1]
        return np.pad(self.table, ((0, 0), (0, (1 << (columns - 1).bit_length()) - columns)))

    def _word_sums(self, ngrams: Ngrams) -> np.ndarray:
        return ngrams.word_sums(self._padded_table)[:, : self.table.shape[1]]

    def whole(self, ngrams: Ngrams) -> np.ndarray:
        return self._whole(ngrams, self._word_sums(ngrams))

    def whole_and_peak(self, ngrams: Ngrams) -> tuple[np.ndarray, np.ndarray]:
        """The peak is the evidence in the worst three words running, which no padding can lower."""
        sums = self._word_sums(ngrams)
        runs = sums[:, 1:].copy()
        reach = ~ngrams.blank
        for step in range(1, _PEAK_WORDS):
            reach = reach[:-1] & ~ngrams.blank[step:]
            runs[:-step] += sums[step:, 1:] * reach[:, None]
        peak = np.maximum.reduceat(runs, ngrams.text_starts) * self.scale[1:]
        return self._whole(ngrams, sums), peak

    def _whole(self, ngrams: Ngrams, sums: np.ndarray) -> np.ndarray:
        totals = np.add.reduceat(sums, ngrams.text_starts) * self.scale
        return totals[:, 1:] / np.sqrt(np.maximum(totals[:, :1], 1)) + self.bias
