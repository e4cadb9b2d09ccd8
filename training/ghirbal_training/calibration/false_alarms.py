"""Default thresholds from the share of random harmless posts that may be flagged, by whichever head."""

import numpy as np
import pandas as pd
from scipy.special import expit

from ghirbal.models.format.manifest import ROOT, CurvePoint, Manifest, Thresholds
from ghirbal.pipeline.policy import times_odds
from ghirbal_training.calibration.cuts import PRIORITY_ODDS, cuts_reached

CURVE_RATES = (0.002, 0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 0.15, 0.2, 0.3)
# With fewer harmless posts than this, a language takes the thresholds of all languages together.
LEAST_HARMLESS = 300
# The kinds of post that stand for real traffic.
EVERYDAY = ("random", "ordinary")

_CANDIDATES = np.unique(expit(np.linspace(-6, 7, 800)).round(4))
# A head that has a priority never flags on a score that a moderator would call low.
_LEAST_PRIORITY_SCORE = 0.2
# Of random posts, only this part of the stated share may be wrongly removed.
_EVERYDAY_SHARE = 0.2
_LEAST_REMOVE_SCORE = 0.9


def point_at(rate: float, harmless: pd.DataFrame, labels: dict[str, float], manifest: Manifest) -> CurvePoint:
    """The lowest review thresholds that flag at most `rate` of the scored `harmless` posts."""
    reviews = {}
    for head in manifest.heads:
        if head.priority:
            reviews[head.name] = np.maximum(
                times_odds(_CANDIDATES, PRIORITY_ODDS), _LEAST_PRIORITY_SCORE
            ).round(4)
        elif head.kind == "binary":
            reviews[head.name] = np.maximum(_CANDIDATES, 0 if head.name == ROOT else labels[head.name])
    reached = cuts_reached(reviews, harmless, "p_")
    chosen = min(int(np.quantile(reached, 1 - rate, method="higher")), len(_CANDIDATES) - 1)
    return CurvePoint(false_alarms=rate, review={head: float(each[chosen]) for head, each in reviews.items()})


def removal_threshold(harmless: pd.DataFrame, wrongly_removed: float) -> float | None:
    """`harmless` holds random posts, and posts that were picked for looking offensive. Few of either may go."""
    if len(harmless) < LEAST_HARMLESS:
        return None
    everyday = harmless.kind.isin(EVERYDAY)
    passed = [
        harmless.p_offensive[rows].quantile(1 - share, "higher") + 1e-4
        for rows, share in ((everyday, wrongly_removed * _EVERYDAY_SHARE), (~everyday, wrongly_removed))
    ]
    threshold = round(float(np.nanmax([_LEAST_REMOVE_SCORE, *passed])), 4)
    return threshold if threshold < 1 else None


def thresholds_at(point: CurvePoint, labels: dict[str, float], remove: float | None) -> dict[str, Thresholds]:
    """No labelled post is allowed. Only the two heads that every policy knows can remove."""
    return {
        head: Thresholds(
            label=max(labels[head], review), review=review, remove=remove if head in (ROOT, "hate") else None
        )
        for head, review in point.review.items()
    }
