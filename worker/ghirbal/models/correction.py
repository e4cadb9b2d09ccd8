"""What `ghirbal adapt` learnt from a team's labels: an amount to add to each binary head's log-odds."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import orjson

from ghirbal.models.format.manifest import Manifest
from ghirbal.text.ngrams import LinearModel, Ngrams, chunks
from ghirbal.text.words import split_words

# Decisions round a score nearer to 0 or 1 than this, so a correction is learnt, and applied, from no further out.
LEAST_SCORE = 4e-5


def log_odds_of(scores: np.ndarray) -> np.ndarray:
    scores = scores.astype(np.float64).clip(LEAST_SCORE, 1 - LEAST_SCORE)
    return np.log(scores / (1 - scores))


@dataclass(frozen=True)
class Correction:
    """The n-grams weigh a text as a whole. Each of `words` adds its amounts once, so no padding dilutes it."""

    ngrams: LinearModel
    words: dict[str, list[float]]

    def shifts(self, texts: Sequence[str]) -> np.ndarray:
        shifts = np.vstack([self.ngrams.whole(Ngrams(chunk)) for chunk in chunks(texts)])
        for row, text in enumerate(texts):
            for word in sorted(self.words.keys() & split_words(text)):
                shifts[row] += self.words[word]
        return shifts

    def apply(self, probabilities: np.ndarray, texts: Sequence[str], manifest: Manifest) -> np.ndarray:
        shifts, corrected = self.shifts(texts), probabilities.copy()
        log_odds = log_odds_of(probabilities[:, manifest.binary_columns]) + shifts
        corrected[:, manifest.binary_columns] = 0.5 + 0.5 * np.tanh(log_odds / 2)
        for head in manifest.heads:
            if head.kind == "choice" and head.parent:
                # A choice that is likelier than "none" would bring back the parent label that was just unlearnt.
                chances = corrected[:, manifest.columns[head.name]]
                parent = shifts[:, manifest.binary_heads.index(head.parent), None]
                chances[:, 1:] *= np.exp(parent.clip(-30, 0))
                chances /= np.maximum(chances.sum(1, keepdims=True), 1e-30)
        return corrected

    @classmethod
    def read(cls, path: Path) -> Self:
        with np.load(path, allow_pickle=False) as arrays:
            ngrams = LinearModel(arrays["table"], arrays["scale"], arrays["bias"])
            return cls(ngrams, orjson.loads(arrays["words"].tobytes()))

    def write(self, path: Path) -> None:
        words, ngrams = np.frombuffer(orjson.dumps(self.words), np.uint8), self.ngrams
        np.savez_compressed(path, table=ngrams.table, scale=ngrams.scale, bias=ngrams.bias, words=words)
