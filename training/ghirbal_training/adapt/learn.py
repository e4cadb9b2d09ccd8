"""Fits a correction: logistic regression that starts from the model's own log-odds.

It has no bias, and a penalty on every weight, so it moves a score only for something that the labels have shown.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize, sparse
from scipy.special import expit

from ghirbal.models.correction import Correction, log_odds_of, suspicions
from ghirbal.models.format.manifest import Manifest, Thresholds
from ghirbal.text.words import split_words
from ghirbal_training.linear import Features
from ghirbal_training.scoring import texts_for

_BITS = 18
# So many labelled posts must have an n-gram, or a word, for it to be learnt.
_LEAST_FOR_NGRAM, _LEAST_FOR_WORD = 2, 3
_NGRAM_VARIANCE = 3.0
# Of a post whose label for a head is unknown. It is like the labelled ones, so it must not hold them back.
_UNKNOWN_WEIGHT = 0.05
# A word must explain this many posts to get a weight. One whose weight is then clear costs far less, so that a
# new slur is not left just short of the threshold.
_WORD_COST, _CLEAR_WORD_COST, _CLEAR_WEIGHT = 2.0, 0.3, 2.5
# Brings the words' weights to about the curvature of the n-grams', which halves the optimiser's steps.
_WORD_SCALE = 0.3
# So many labelled posts must be in a language for the team's lines to apply there.
_LEAST_FOR_LANGUAGE = 30


class Restraint(NamedTuple):
    """What an anchor weighs; and a harmless post, at the least; and all the harmless posts against the abusive."""

    anchor: float
    least_harmless: float
    harmless_to_abuse: float
    # How freely the head's line may move.
    lines: float


# The first head sets how many posts are flagged, and labelled posts hold far more abuse than traffic does.
# The others mostly name the harm in posts that are flagged anyway, so they may follow the labels more freely.
_FIRST_HEAD, _OTHER_HEADS = Restraint(4.0, 2.0, 1.5, 0), Restraint(0.3, 1.0, 1.0, 0.6)


class Learner:
    """Both tables are scored by the model. On the `anchors`, and wherever a label is unknown, the correction
    is asked to leave the model's own scores as they are.
    """

    def __init__(self, posts: pd.DataFrame, anchors: pd.DataFrame, manifest: Manifest) -> None:
        both, heads = pd.concat([posts, anchors]), manifest.binary_heads
        texts = texts_for(manifest.normalisation, both)
        self._features = Features(texts, _BITS)
        self._words = [set(split_words(text)) for text in texts]
        self._start = log_odds_of(both[[f"p_{head}" for head in heads]].to_numpy())
        self._labels, self._languages = posts[heads].to_numpy(float), both.language.to_numpy(str)
        # Measured from each label's threshold, so that the boundary that is learnt is the one that is used.
        limits = [manifest.thresholds.get(language, {}) for language in self._languages]
        self._boundaries = log_odds_of(
            np.array([[0.5, *(each.get(head, Thresholds()).label for head in heads[1:])] for each in limits])
        )

    def fit(self, without: np.ndarray | None = None) -> Correction:
        """`without` is a mask of the posts to keep aside."""
        own = np.arange(len(self._labels)) if without is None else np.flatnonzero(~without)
        rows = np.concatenate([own, np.arange(len(self._labels), len(self._start))])
        seen = np.bincount(self._features.rows[own].indices, minlength=1 << _BITS)
        ngrams = np.flatnonzero(seen >= _LEAST_FOR_NGRAM)
        counts = Counter(word for row in own for word in self._words[row] if word.isalnum())
        words = sorted(word for word, count in counts.items() if count >= _LEAST_FOR_WORD)
        languages = [
            name
            for name, count in Counter(self._languages[own].tolist()).items()
            if count >= _LEAST_FOR_LANGUAGE
        ]
        suspected = suspicions(self._start[rows]) * np.isin(self._languages[rows], languages)[:, None]
        has_ngrams, has_words = self._features.rows[rows][:, ngrams], self._has(words, rows)
        ends = len(ngrams), len(ngrams) + suspected.shape[1]

        table = np.zeros((self._labels.shape[1], 1 << _BITS), np.float32)
        lines, amounts = np.zeros((suspected.shape[1], len(table))), np.zeros((len(words), len(table)))
        for head, labels in enumerate(self._labels[own].T):
            if not np.isnan(labels).all():
                start, restraint = (
                    (self._start - self._boundaries)[rows, head],
                    _OTHER_HEADS if head else _FIRST_HEAD,
                )
                parts = has_ngrams, sparse.csr_matrix(suspected * restraint.lines), has_words
                weights = _fit_head(sparse.hstack(parts, "csr", float), ends[1], start, labels, restraint)
                table[head, ngrams], lines[:, head], amounts[:, head] = np.split(weights, ends)
                lines[:, head] *= restraint.lines
        amounts = (amounts * _WORD_SCALE).round(2)
        return Correction(
            self._features.model([(weights, 0.0) for weights in table]),
            {word: row.tolist() for word, row in zip(words, amounts, strict=True) if row.any()},
            lines,
            languages,
        )

    def _has(self, words: list[str], rows: np.ndarray) -> sparse.csr_matrix:
        column_of = {word: column for column, word in enumerate(words)}
        found = [sorted(column_of[word] for word in self._words[row] if word in column_of) for row in rows]
        columns = np.array([column for each in found for column in each], int)
        starts = np.cumsum([0, *map(len, found)])
        return sparse.csr_matrix(
            (np.full(len(columns), _WORD_SCALE), columns, starts), (len(rows), len(words))
        )


def _fit_head(
    inputs: sparse.csr_matrix, shrunk: int, start: np.ndarray, labels: np.ndarray, restraint: Restraint
) -> np.ndarray:
    """The first `shrunk` columns have a squared penalty. The words after them have a linear one, and only add."""
    wanted, importance = expit(start), np.full(len(start), restraint.anchor)
    known = np.flatnonzero(~np.isnan(labels))
    wanted[known] = labels[known]
    harmless = labels[known] < 0.5
    to_balance = restraint.harmless_to_abuse * (~harmless).sum() / max(int(harmless.sum()), 1)
    own = np.where(harmless, max(restraint.least_harmless, to_balance), 1)
    importance[: len(labels)] = _UNKNOWN_WEIGHT
    importance[known] = own / own.mean()
    costs = np.full(inputs.shape[1] - shrunk, _WORD_COST * _WORD_SCALE)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds, pull = start + inputs @ weights, weights[:shrunk] / _NGRAM_VARIANCE
        penalty = pull @ weights[:shrunk] / 2 + costs @ weights[shrunk:]
        slope = inputs.T @ (importance * (expit(log_odds) - wanted)) + np.concatenate([pull, costs])
        return importance @ (np.logaddexp(0, log_odds) - wanted * log_odds) + penalty, slope

    def minimise(weights: np.ndarray) -> np.ndarray:
        bounds = optimize.Bounds(np.where(np.arange(len(weights)) < shrunk, -np.inf, 0), np.inf)
        options = {"maxiter": 60, "ftol": 1e-5, "maxcor": 5}
        return optimize.minimize(loss, weights, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x

    weights = minimise(np.zeros(inputs.shape[1]))
    if (clear := weights[shrunk:] * _WORD_SCALE >= _CLEAR_WEIGHT).any():
        costs[clear] = _CLEAR_WORD_COST * _WORD_SCALE
        weights = minimise(weights)
    return weights
