"""Weighs the evidence of a model's parts into calibrated log-odds, for each language and head."""

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from ghirbal.models.format.manifest import Calibration, Calibrations, Manifest
from ghirbal.models.local import TERMS, Evidence, LocalScorer
from ghirbal.schema import CATEGORIES, LANGUAGES

# How strongly one language's weights are drawn toward those of all.
_PULL_TO_SHARED = 15


def fit_fusion(evidence: Evidence, posts: pd.DataFrame, manifest: Manifest) -> Calibrations:
    calibrations: Calibrations = {language: {} for language in LANGUAGES}
    for column, head in enumerate(manifest.binary_heads):
        terms, known = evidence.terms[:, column], posts[head].notna().to_numpy()
        spread = np.where(terms.std(0) > 0, terms.std(0), 1)
        networks = [TERMS[name] for name in ("encoder", "words") if terms[:, TERMS[name]].any()]
        start = np.zeros(len(TERMS))
        start[networks] = spread[networks] / len(networks)
        trained = posts[head].nunique() > 1 and terms[:, networks].std(0).all()
        if trained or not networks:
            start = _weigh(terms[known] / spread, posts[known], head, start, pull=1)
        for language in LANGUAGES:
            rows = known & (posts.language == language).to_numpy() & (trained or not networks)
            weights = _weigh(terms[rows] / spread, posts[rows], head, start, pull=_PULL_TO_SHARED) / spread
            calibrations[language][head] = Calibration(
                **dict(zip(TERMS, weights.round(5).tolist(), strict=True))
            )
    return calibrations


def fit_category_ngrams(evidence: Evidence, posts: pd.DataFrame, scorer: LocalScorer) -> float:
    """The weight of the n-grams, beside the networks, that names the most categories rightly."""
    named = posts.category.isin(CATEGORIES).to_numpy()
    if not named.any():
        return 0.0
    truth = posts.category[named].map(CATEGORIES.index).to_numpy()
    logits = evidence.logits[named, scorer.manifest.columns["category"]][:, 1:]
    ngrams = scorer.category_ngrams(posts.text[named].tolist())
    return max((0.0, 0.5, 1.0, 2.0), key=lambda weight: ((logits + weight * ngrams).argmax(1) == truth).sum())


def _weigh(terms: np.ndarray, posts: pd.DataFrame, head: str, start: np.ndarray, pull: float) -> np.ndarray:
    """Logistic regression drawn toward `start`, in which more evidence of abuse can never lower a score."""
    wanted, weights = posts[head].to_numpy(), posts.weight.to_numpy()

    def loss(values: np.ndarray) -> float:
        log_odds = terms @ values
        return (
            weights @ (np.logaddexp(0, log_odds) - wanted * log_odds)
            + pull / 2 * ((values - start) ** 2).sum()
        )

    return minimize(loss, start, bounds=[(None, None)] + [(0, None)] * (len(start) - 1)).x
