"""Runs the word network: every word of a batch in one packed sequence, with a gap after each text."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from ghirbal.models.engines.cpu import open_session
from ghirbal.models.format import folder as files
from ghirbal.text.spelling import Speller
from ghirbal.text.words import GAP, split_words

# Few enough words that a layer's states stay in the core's cache.
_BATCH_WORDS = 800


def pack(texts: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """The words of all the texts, and how many places each text takes with its gap."""
    words: list[str] = []
    lengths = []
    for own in map(split_words, texts):
        words += own
        words.append(GAP)
        lengths.append(len(own) + 1)
    return words, np.array(lengths, np.int64)


def network_inputs(vectors: np.ndarray, marks: np.ndarray, lengths: np.ndarray) -> dict[str, np.ndarray]:
    """`owners` numbers each word's text, and `inside` is 0 at the gaps."""
    inside = np.ones((len(marks), 1), np.float32)
    inside[lengths.cumsum() - 1] = 0
    return {
        "vectors": vectors,
        "marks": marks[:, None].astype(np.float32),
        "inside": inside,
        "owners": np.arange(len(lengths)).repeat(lengths)[:, None],
        "lengths": lengths[:, None].astype(np.float32),
    }


class WordEngine:
    def __init__(self, folder: Path) -> None:
        self.vectors, self.lexicon = files.read_words(folder / files.WORDS)
        self.speller = Speller(self.vectors.rank, self.lexicon.strengths)
        # With more threads, ONNX Runtime's pooling would add a text's words in no fixed order.
        self._session = open_session(folder / files.WORD_NETWORK, threads=1)

    def run(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """A row of logits for each text, and the strength of its strongest term of the lexicon."""
        words, lengths = pack(texts)
        vectors, marks = self.vectors.look_up(words), self.lexicon.marks(words)
        starts = [0, *lengths.cumsum().tolist()]
        cuts = {bisect_left(starts, place) for place in range(0, len(words), _BATCH_WORDS)}
        logits = []
        for first, end in pairwise(sorted(cuts | {len(texts)})):
            own = slice(starts[first], starts[end])
            logits.append(
                self._session.run(None, network_inputs(vectors[own], marks[own], lengths[first:end]))[0]
            )
        return np.concatenate(logits), np.maximum.reduceat(marks, starts[:-1])
