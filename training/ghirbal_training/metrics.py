"""Macro-F1 and its bootstrap interval. Needs no torch."""

import numpy as np

_RESAMPLES = 1000


def macro_f1(truth: np.ndarray, chosen: np.ndarray) -> float:
    """In percent, over the posts whose label is known and the labels that occur among them."""
    return float(_macro_f1s(truth, chosen, resamples=0)[0])


def bootstrap_interval(truth: np.ndarray, chosen: np.ndarray) -> list[float]:
    """The middle 95% of macro-F1 over posts drawn with replacement."""
    return np.percentile(_macro_f1s(truth, chosen, _RESAMPLES), [2.5, 97.5]).round(1).tolist()


def _macro_f1s(truth: np.ndarray, chosen: np.ndarray, resamples: int) -> np.ndarray:
    known = ~np.isnan(truth[:, 0])
    if not known.any():
        return np.array([np.nan])
    truth, chosen = truth[known] > 0.5, chosen[known]
    if truth.shape[1] == 1:
        truth, chosen = np.hstack([truth, ~truth]), np.hstack([chosen, ~chosen])
    # Posts with the same truth and answer are interchangeable, so resampling draws counts of each such kind.
    kinds, counts = np.unique(np.hstack([truth, chosen]), axis=0, return_counts=True)
    truth, chosen = (half[:, truth.any(0)].astype(int) for half in np.hsplit(kinds, 2))
    draws = (
        np.random.default_rng(0).multinomial(counts.sum(), counts / counts.sum(), resamples)
        if resamples
        else counts[None]
    )
    return 100 * (2 * draws @ (truth * chosen) / np.maximum(draws @ (truth + chosen), 1)).mean(1)
