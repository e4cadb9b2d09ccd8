"""Thresholds that keep a stated promise, with a binomial confidence bound.

Every function takes scored posts: `language`, `weight`, `kind`, the labels `offensive` and `hate`, and the
scores `p_offensive` and `p_hate`.
"""

from typing import Annotated, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field
from scipy.ndimage import gaussian_filter1d
from scipy.stats import beta

from ghirbal.errors import GhirbalError
from ghirbal.models.manifest import Part, Thresholds
from ghirbal.policy import times_odds
from ghirbal.schema import TASKS, Language, Task

Share = Annotated[float, Field(gt=0, lt=1)]

# The hate head sends a post to review at a third of the odds that the offensive head needs. Fixing the ratio
# beforehand leaves one number to choose, which is what keeps the bound valid.
_HATE_COST = 3
_THIN = 60
_GRID = np.unique(np.round(1 / (1 + np.exp(-np.linspace(-7, 9, 1200))), 4))


class Promise(Part):
    """With both a recall and a budget, the budget is a cap. `budget` is reviews for each 1,000 posts."""

    recall: Share | None = 0.95
    offence_recall: Share | None = 0.85
    budget: float | None = Field(None, gt=0, lt=1000)
    wrongly_removed: Share = 0.005
    prevalence: Share = 0.02
    confidence: float = Field(0.9, ge=0.5, lt=1)


class Outcome(NamedTuple):
    """What thresholds did on one language's posts (or the pool's). Recalls are lower bounds."""

    thresholds: dict[Task, Thresholds]
    posts: int
    pooled: bool
    hate_recall: float
    offence_recall: float
    reviews_per_1000: float
    precision: float
    offence_removed: float


class _Reached(NamedTuple):
    """The weighted share of some posts that reaches each threshold of the grid, with its Clopper-Pearson bounds."""

    share: np.ndarray
    low: np.ndarray
    high: np.ndarray


def _reached(scores: pd.Series, weights: pd.Series, confidence: float) -> _Reached:
    if scores.empty:
        return _Reached(np.zeros(len(_GRID)), np.zeros(len(_GRID)), np.ones(len(_GRID)))
    bins = np.bincount(np.searchsorted(_GRID, scores, "right"), weights, len(_GRID) + 1)
    share = np.clip(bins[::-1].cumsum()[::-1][1:] / weights.sum(), 0, 1)
    # Unequal weights say less than their count suggests: this is Kish's effective sample size.
    size = weights.sum() ** 2 / (weights**2).sum()
    hits, misses = share * size + 1e-9, (1 - share) * size + 1e-9
    return _Reached(share, beta.ppf(1 - confidence, hits, misses + 1), beta.ppf(confidence, hits + 1, misses))


def derive(
    posts: pd.DataFrame, promises: dict[Language, Promise], strict: bool = False
) -> dict[Language, Outcome]:
    """`strict` refuses a promise that the posts cannot support; otherwise it is kept as nearly as they allow."""
    # A corpus labelled for hate alone shows what must be caught, but not where offence begins.
    judged = {f"judged_{task}": posts[task].notna() for task in TASKS}
    posts = posts.assign(**judged, offensive=posts.offensive.mask(posts.hate == 1, 1))
    outcomes = {}
    for language in promises:
        own = posts[posts.language == language]
        pooled = (own.hate == 1).sum() < _THIN
        outcomes[language] = _derive(
            posts if pooled else own, own, posts, promises[language], strict
        )._replace(pooled=bool(pooled))
    return outcomes


def _derive(
    posts: pd.DataFrame, own: pd.DataFrame, pool: pd.DataFrame, promise: Promise, strict: bool
) -> Outcome:
    def flagged(rows: pd.DataFrame) -> _Reached:
        return _reached(
            np.maximum(rows.p_offensive, times_odds(rows.p_hate, _HATE_COST)), rows.weight, promise.confidence
        )

    # A corpus's harmless posts were picked for looking offensive. Ordinary ones, if any, stand for real traffic.
    ordinary = (
        own[own.kind == "ordinary"]
        if (own.kind == "ordinary").sum() >= _THIN
        else posts[posts.offensive == 0]
    )
    hate, offence, harmless = (
        flagged(posts[posts.hate == 1]),
        flagged(posts[posts.offensive == 1]),
        flagged(ordinary),
    )
    load = promise.prevalence * offence.share + (1 - promise.prevalence) * harmless.share

    recalls = [(hate, promise.recall, "hateful"), (offence, promise.offence_recall, "offensive")]
    at = min(
        (_last_keeping(reached, recall, name, strict) for reached, recall, name in recalls if recall),
        default=0,
    )
    if promise.budget:
        fits = (
            1000 * (promise.prevalence * offence.high + (1 - promise.prevalence) * harmless.high)
            <= promise.budget
        )
        if strict and not fits.any():
            raise GhirbalError(
                f"Too few harmless posts to promise {promise.budget:g} reviews in 1,000. Label more."
            )
        at = max(at, int(fits.argmax()) if fits.any() else 0)

    remove = _remove_threshold(own, pool, promise)
    thresholds = {}
    for task, review in zip(TASKS, (_GRID[at], times_odds(_GRID[at], 1 / _HATE_COST)), strict=True):
        label = _label_threshold(own, pool, task)
        review = float(np.floor(review * 1e4) / 1e4)
        # A post labelled offensive is never allowed, unless a budget was asked for outright.
        review = review if strict and promise.budget else min(review, label)
        thresholds[task] = Thresholds(
            label=label, review=review, remove=remove and max(remove, label, review)
        )
    offensive = posts[posts.offensive == 1]
    removed = (offensive.weight * (offensive.p_offensive >= (remove or 2))).sum() / max(
        offensive.weight.sum(), 1e-9
    )
    precision = promise.prevalence * offence.share[at] / max(load[at], 1e-9)
    return Outcome(
        thresholds, len(own), False, hate.low[at], offence.low[at], 1000 * load[at], precision, removed
    )


def _last_keeping(reached: _Reached, recall: float, name: str, strict: bool) -> int:
    if (reached.low >= recall).any():
        return int(np.flatnonzero(reached.low >= recall)[-1])
    if strict:
        raise GhirbalError(
            f"These posts support a recall of {name} posts of at most {reached.low.max():.1%}, not {recall:.1%}. "
            f"Label more {name} posts, or ask for less."
        )
    return int(np.flatnonzero(reached.share >= min(recall, reached.share[0]))[-1])


def _remove_threshold(own: pd.DataFrame, pool: pd.DataFrame, promise: Promise) -> float | None:
    """A labelled post counts as harmless unless it is known to be offensive."""

    def removed(posts: pd.DataFrame) -> _Reached:
        harmless = posts[(posts.kind == "labelled") & (posts.offensive != 1)]
        return _reached(harmless.p_offensive, harmless.weight, promise.confidence)

    labelled = own[own.kind == "labelled"]
    if min((labelled.offensive == 1).sum(), (labelled.offensive != 1).sum()) < _THIN:
        return None
    mine = removed(own)
    safe = mine.high <= promise.wrongly_removed
    if not safe.any():
        safe = (removed(pool).high <= promise.wrongly_removed) & (mine.share <= promise.wrongly_removed)
    return float(_GRID[safe.argmax()]) if safe.any() else None


def _label_threshold(own: pd.DataFrame, pool: pd.DataFrame, task: Task) -> float:
    """The best macro-F1, on a curve smoothed so that a lucky few posts do not pick it."""
    for posts in (own, pool):
        posts = posts[(posts.kind == "labelled") & posts[f"judged_{task}"]]
        yes, no = posts[posts[task] == 1], posts[posts[task] == 0]
        if min(len(yes), len(no)) >= _THIN:
            hits, alarms = (
                _reached(rows[f"p_{task}"], rows.weight, 0.5).share * rows.weight.sum() for rows in (yes, no)
            )
            errors, clears = alarms + yes.weight.sum() - hits, no.weight.sum() - alarms
            return float(
                _GRID[
                    gaussian_filter1d(
                        hits / (2 * hits + errors) + clears / (2 * clears + errors), 25
                    ).argmax()
                ]
            )
    return 0.5
