"""Fits the linear models over hashed n-grams: a model's n-grams, and the language identifier."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from ghirbal.text.ngrams import LinearModel, Ngrams, chunks, rows_of

_CHUNK = 20_000
_LEAST_SHARE = 0.05


class Features:
    """TF-IDF rows that `LinearModel` reproduces exactly, for a table of 2**bits n-grams."""

    def __init__(self, texts: Sequence[str], bits: int) -> None:
        counts = sparse.vstack(
            [_counts(texts[at : at + _CHUNK], 1 << bits) for at in range(0, len(texts), _CHUNK)]
        ).tocsr()
        idf = np.log((1 + len(texts)) / (1 + np.bincount(counts.indices, minlength=1 << bits))) + 1
        self._step = float(idf.max() ** 2 / 127)
        self._squares = np.maximum(np.round(idf**2 / self._step), 1)
        self._idf = np.sqrt(self._squares * self._step).astype(np.float32)
        lengths = np.sqrt(np.maximum(counts @ self._idf**2, 1))
        counts.data *= self._idf[counts.indices] / np.repeat(lengths, np.diff(counts.indptr))
        self.rows = counts

    def fit(
        self, wanted: np.ndarray, weights: np.ndarray, strength: float, groups: np.ndarray | None = None
    ) -> tuple[np.ndarray, float]:
        """Logistic regression on the rows whose label is known, leaning on n-grams that tell the classes apart.

        Scaling by the naive Bayes log-ratio follows Wang and Manning (2012). With `groups`, which numbers the
        rows, no n-gram gains weight merely by being common in a group that holds much abuse.
        """
        # A doubtful post takes the side that it leans to, and counts for less.
        known, weights = ~np.isnan(wanted), weights * np.abs(2 * wanted - 1)
        rows, labels, size = self.rows[known], wanted[known] > 0.5, self.rows.shape[1]
        if len(set(labels)) < 2:
            return np.zeros(size), 0.0
        counted = np.ones(len(labels)) if groups is None else _evening_out(labels, groups[known])
        seen = [
            1 + np.bincount(rows.indices, np.repeat(counted * side, np.diff(rows.indptr)), size)
            for side in (labels, ~labels)
        ]
        lean = (0.5 + np.abs(np.log(seen[0] / seen[0].sum() / (seen[1] / seen[1].sum())))).astype(np.float32)
        rows.data *= lean[rows.indices]
        if groups is not None:
            rows = sparse.hstack([rows, sparse.eye(groups.max() + 1, format="csr")[groups[known]]], "csr")
        fitted = LogisticRegression(
            alpha=1 / strength, solver="liblinear", dual=True, tol=0.1, random_state=0
        )
        fitted.fit(rows, labels, weights[known])
        return fitted.coef_[0, :size] * lean, float(fitted.intercept_[0])

    def model(self, columns: Sequence[tuple[np.ndarray, float]]) -> LinearModel:
        weights = np.stack([weights * self._idf for weights, _ in columns], 1)
        steps = np.maximum(np.abs(weights).max(0), 1e-9) / 127
        table = np.column_stack([self._squares, np.round(weights / steps)]).astype(np.int8)
        return LinearModel(table, np.array([self._step, *steps]), np.array([bias for _, bias in columns]))


def _evening_out(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Weights under which each group has about the same share of abuse as all of them."""
    shares = (np.bincount(groups, labels)[groups] / np.bincount(groups)[groups]).clip(
        _LEAST_SHARE, 1 - _LEAST_SHARE
    )
    overall = labels.mean().clip(_LEAST_SHARE, 1 - _LEAST_SHARE)
    return np.where(labels, overall / shares, (1 - overall) / (1 - shares))


def linear_scores(model: LinearModel, texts: Sequence[str]) -> np.ndarray:
    return np.vstack([model.whole(Ngrams(chunk)) for chunk in chunks(texts)])


def _counts(texts: Sequence[str], size: int) -> sparse.csr_matrix:
    ngrams = Ngrams(texts)
    text_of_word = np.cumsum(ngrams.blank) - ngrams.blank
    word_of_character = np.repeat(
        np.arange(len(text_of_word)), np.diff(ngrams.word_starts, append=len(ngrams.by_character[0]))
    )
    owners, columns = [], []
    for words, families in (
        (word_of_character, ngrams.by_character),
        (np.arange(len(text_of_word)), ngrams.by_word),
    ):
        real = ~ngrams.blank[words]
        for hashes in families:
            owners.append(text_of_word[words[real]].astype(np.int32))
            columns.append(rows_of(hashes[real], size).astype(np.int32))
    where = np.concatenate(owners), np.concatenate(columns)
    return sparse.csr_matrix((np.ones(len(where[0]), np.float32), where), (len(texts), size))
