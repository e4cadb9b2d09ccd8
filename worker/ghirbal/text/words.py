"""Words and their vectors. A word that the table lacks is the sum of its hashed pieces, as in fastText."""

import re
from collections.abc import Sequence
from itertools import repeat

import numpy as np

from ghirbal.text.ngrams import Ngrams, rows_of, summed_rows

# Stands after each text in a batch's list of words. Its vector is zero.
GAP = ""
# A longer word is read by its first letters. The n-grams still see all of it.
MAX_WORD_CHARS = 24
# The root mean square of a vector's integers. Zipped, they take under four bits each, and add 1% of noise.
SPREAD = 3.0
# What 1 is, in the integers of a learnt piece.
LEARNT_UNIT = 3.0

split_words = re.compile(r"\w+|[^\s\0]").findall


def pieces_of(words: Sequence[str], table_size: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the 3-, 4- and 5-grams that start at each letter, and where each word's letters begin."""
    ngrams = Ngrams([word[:MAX_WORD_CHARS] for word in words])
    starts = ngrams.word_starts[~ngrams.blank]
    lengths = ngrams.word_starts[ngrams.blank] - starts - 1
    firsts = lengths.cumsum() - lengths
    shifts = (starts - firsts).repeat(lengths)
    return rows_of(ngrams.by_character[1:].take(np.arange(len(shifts)) + shifts, axis=1), table_size), firsts


class WordVectors:
    """`words` are commonest first. All tables are int8, so a vector is the same on every machine.

    `vectors` and `pieces` come from unlabelled text. A vector ends with the sum of the word's `learnt` pieces,
    which were trained with the network, and so tell apart words that merely keep the same company.
    """

    def __init__(
        self, words: list[str], vectors: np.ndarray, pieces: np.ndarray, learnt: np.ndarray | None = None
    ) -> None:
        self.words, self.vectors, self.pieces = words, vectors, pieces
        self.learnt = pieces[:, :0] if learnt is None else learnt
        self.rank = dict(zip(words, range(len(words)), strict=True))

    def with_learnt(self, learnt: np.ndarray | None) -> "WordVectors":
        """The same words, with other learnt pieces or with none."""
        vectors = self.vectors[:, : self.pieces.shape[1]]
        if learnt is not None:
            ends = _learnt_sums(learnt, *pieces_of(self.words[1:], len(learnt)))
            vectors = np.hstack([vectors, np.pad(ends, ((1, 0), (0, 0)))])
        return WordVectors(self.words, vectors, self.pieces, learnt)

    def look_up(self, words: Sequence[str]) -> np.ndarray:
        """An int8 row for each word."""
        rows = np.fromiter(map(self.rank.get, words, repeat(-1)), np.int32, len(words))
        vectors = self.vectors.take(rows, axis=0)
        if unknown := (rows < 0).nonzero()[0].tolist():
            vectors[unknown] = self._from_pieces([words[at] for at in unknown])
        return vectors

    def _from_pieces(self, words: list[str]) -> np.ndarray:
        rows, firsts = pieces_of(words, len(self.pieces))
        sums = _sums(self.pieces, rows, firsts)
        lengths = np.sqrt(np.maximum(np.einsum("ij,ij->i", sums, sums), 1) / sums.shape[1])
        scaled = np.rint(sums * (SPREAD / lengths[:, None]))
        return np.concatenate([scaled, _learnt_sums(self.learnt, rows, firsts)], axis=1)


def _sums(table: np.ndarray, rows: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    return np.add.reduceat(summed_rows(table, rows), firsts, dtype=np.int16).astype(np.float64)


def _learnt_sums(table: np.ndarray, rows: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    counts = len(rows) * (np.concatenate([firsts[1:], rows.shape[1:]]) - firsts)
    return np.rint(_sums(table, rows, firsts) / np.sqrt(counts)[:, None]).clip(-127, 127).astype(np.int8)
