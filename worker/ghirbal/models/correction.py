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
_SUSPECTS_FROM = 2.0


def log_odds_of(scores: np.ndarray) -> np.ndarray:
    scores = scores.astype(np.float64).clip(LEAST_SCORE, 1 - LEAST_SCORE)
    return np.log(scores / (1 - scores))


def suspicions(log_odds: np.ndarray) -> np.ndarray:
    """Two steps for each head, one where it is sure and one where it begins to suspect. An ordinary post has none."""
    # The first head is as high as any under it in the decisions that a correction is learnt from.
    log_odds = np.hstack([log_odds.max(1, keepdims=True), log_odds[:, 1:]])
    return 0.5 + 0.5 * np.tanh(np.hstack([log_odds, log_odds + _SUSPECTS_FROM]) / 2)


@dataclass(frozen=True)
class Correction:
    """The n-grams weigh a text as a whole. Each of `words` adds its amounts once, so no padding dilutes it.

    `lines` weighs the model's own `suspicions`, in the `languages` that had labels. It holds where the team draws
    each line: that what the model calls an insult is hate to them, say.
    """

    ngrams: LinearModel
    words: dict[str, list[float]]
    lines: np.ndarray
    languages: list[str]

    def shifts(self, log_odds: np.ndarray, texts: Sequence[str], languages: Sequence[str]) -> np.ndarray:
        shifts = np.vstack([self.ngrams.whole(Ngrams(chunk)) for chunk in chunks(texts)])
        labelled = np.isin(languages, self.languages)
        # Not a matrix product, whose rounding would depend on the batch.
        shifts[labelled] += (suspicions(log_odds[labelled])[:, :, None] * self.lines).sum(1)
        for row, text in enumerate(texts):
            for word in sorted(self.words.keys() & split_words(text)):
                shifts[row] += self.words[word]
        return shifts

    def apply(
        self, probabilities: np.ndarray, texts: Sequence[str], languages: Sequence[str], manifest: Manifest
    ) -> np.ndarray:
        log_odds, corrected = log_odds_of(probabilities[:, manifest.binary_columns]), probabilities.copy()
        shifts = self.shifts(log_odds, texts, languages)
        log_odds += shifts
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
            lists = orjson.loads(arrays["lists"].tobytes())
            return cls(ngrams, lists["words"], arrays["lines"], lists["languages"])

    def write(self, path: Path) -> None:
        lists = np.frombuffer(orjson.dumps({"words": self.words, "languages": self.languages}), np.uint8)
        np.savez_compressed(
            path,
            table=self.ngrams.table,
            scale=self.ngrams.scale,
            bias=self.ngrams.bias,
            lines=self.lines,
            lists=lists,
        )
