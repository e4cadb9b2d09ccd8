"""Words and their vectors. A word that the table lacks is the sum of its hashed pieces, as in fastText."""

import re
from collections.abc import Sequence
from itertools import repeat

import numpy as np

from ghirbal.text.ngrams import Ngrams, rows_of

# Stands after each text in a batch's list of words. Its vector is zero.
GAP = ""
# A longer word is read by its first letters. The n-grams still see all of it.
MAX_WORD_CHARS = 24
# The root mean square of a vector's integers. Zipped, they take under four bits each, and add 1% of noise.
SPREAD = 3.0

split_words = re.compile(r"\w+|[^\s\0]").findall


def pieces_of(words: Sequence[str], table_size: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the 3-, 4- and 5-grams that start at each letter, and where each word's letters begin."""
    ngrams = Ngrams([word[:MAX_WORD_CHARS] for word in words])
    starts = ngrams.word_starts[~ngrams.blank]
    lengths = ngrams.word_starts[ngrams.blank] - starts - 1
    firsts = np.cumsum(lengths) - lengths
    letters = np.arange(lengths.sum()) + np.repeat(starts - firsts, lengths)
    return np.stack([rows_of(hashes[letters], table_size) for hashes in ngrams.by_character[1:]]), firsts


class WordVectors:
    """`words` are commonest first. Both tables are int8, so a vector is the same on every machine."""

    def __init__(self, words: list[str], vectors: np.ndarray, pieces: np.ndarray) -> None:
        self.words, self.vectors, self.pieces = words, vectors, pieces
        self.rank = dict(zip(words, range(len(words)), strict=True))

    def look_up(self, words: Sequence[str]) -> np.ndarray:
        """An int8 row for each word, all of about one length."""
        rows = np.fromiter(map(self.rank.get, words, repeat(-1)), np.int32, len(words))
        vectors = self.vectors.take(rows, axis=0)
        if unknown := np.flatnonzero(rows < 0).tolist():
            vectors[unknown] = self._from_pieces([words[at] for at in unknown])
        return vectors

    def _from_pieces(self, words: list[str]) -> np.ndarray:
        rows, firsts = pieces_of(words, len(self.pieces))
        by_letter = self.pieces.take(rows, axis=0).sum(0, dtype=np.int16)
        sums = np.add.reduceat(by_letter, firsts, dtype=np.int16).astype(np.float64)
        lengths = np.sqrt(np.maximum(np.einsum("ij,ij->i", sums, sums), 1) / sums.shape[1])
        return np.rint(sums * (SPREAD / lengths[:, None]))
