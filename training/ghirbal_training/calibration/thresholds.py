"""Thresholds that keep a stated promise, with a binomial confidence bound.

Every function takes scored posts: `language`, `weight`, `kind`, the labels `offensive` and `hate`, and the
scores `p_offensive` and `p_hate`.
"""

from collections.abc import Callable
from typing import Annotated, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field
from scipy.ndimage import gaussian_filter1d
from scipy.stats import beta

from ghirbal.errors import GhirbalError
from ghirbal.models.format.manifest import Manifest, Part, Thresholds
from ghirbal.pipeline.policy import times_odds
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
    """The weighted share of some posts that reaches each threshold of the grid, and its Clopper-Pearson bounds."""

    share: np.ndarray
    low: np.ndarray
    high: np.ndarray


def _reached(scores: pd.Series, weights: pd.Series, confidence: float, heaviest: float = 0) -> _Reached:
    """Clopper and Pearson allow for one more post on the wrong side. With weights, that post is the heaviest
    that could have been drawn, and the sample counts for its effective size (Kish)."""
    if scores.empty:
        return _Reached(np.zeros(len(_GRID)), np.zeros(len(_GRID)), np.ones(len(_GRID)))
    bins = np.bincount(np.searchsorted(_GRID, scores, "right"), weights, len(_GRID) + 1)
    hits, total = bins[::-1].cumsum()[::-1][1:], weights.sum()
    misses, one_more = np.maximum(total - hits, 0), max(heaviest, weights.max())
    unit = ((weights**2).sum() + one_more**2) / (total + one_more)
    low = beta.ppf(1 - confidence, hits / unit + 1e-9, (misses + one_more) / unit)
    return _Reached(hits / total, low, beta.ppf(confidence, (hits + one_more) / unit, misses / unit + 1e-9))


def derive(
    posts: pd.DataFrame, promises: dict[Language, Promise], serving: Manifest | None = None
) -> dict[Language, Outcome]:
    """A new model gets label thresholds too, and each promise is kept as nearly as the posts allow.

    A model that is `serving` keeps its labels, and a promise that the posts cannot support is refused.
    """
    # A corpus labelled for hate alone shows what must be caught, but not where offence begins.
    judged = {f"judged_{task}": posts[task].notna() for task in TASKS}
    pool = posts.assign(**judged, offensive=posts.offensive.mask(posts.hate == 1, 1))
    outcomes = {}
    for language, promise in promises.items():
        own = pool[pool.language == language]
        labels = {
            task: serving.thresholds.get(language, {}).get(task, Thresholds()).label
            if serving
            else _label_threshold(own, pool, task)
            for task in TASKS
        }
        outcomes[language] = _derive(own, pool, promise, labels, strict=serving is not None)
    return outcomes


def _derive(
    own: pd.DataFrame, pool: pd.DataFrame, promise: Promise, labels: dict[Task, float], strict: bool
) -> Outcome:
    pooled = bool((own.hate == 1).sum() < _THIN)
    posts = pool if pooled else own
    # A corpus's harmless posts were picked for looking offensive. Ordinary ones, if any, stand for real traffic.
    ordinary = own[own.kind == "ordinary"]
    if len(ordinary) < _THIN:
        ordinary = (
            posts[posts.offensive == 0] if (posts.offensive == 0).any() else posts[posts.offensive != 1]
        )
    hateful, offensive = posts[posts.hate == 1], posts[posts.offensive == 1]

    def measure(risk: Callable[[pd.DataFrame], pd.Series]) -> list[_Reached]:
        groups = (hateful, posts.weight.max()), (offensive, posts.weight.max()), (ordinary, 0)
        return [_reached(risk(rows), rows.weight, promise.confidence, heaviest) for rows, heaviest in groups]

    def load(abuse: np.ndarray, harmless: np.ndarray) -> np.ndarray:
        return 1000 * (promise.prevalence * abuse + (1 - promise.prevalence) * harmless)

    hate, offence, harmless = measure(
        lambda rows: np.maximum(rows.p_offensive, times_odds(rows.p_hate, _HATE_COST))
    )
    recalls = (hate, promise.recall, "hateful"), (offence, promise.offence_recall, "offensive")
    at = min(
        (_last_keeping(reached, recall, name, strict) for reached, recall, name in recalls if recall),
        default=0,
    )
    if promise.budget:
        fits = load(offence.share, harmless.high) <= promise.budget
        if strict and not fits.any():
            raise GhirbalError(
                f"Too few harmless posts to promise {promise.budget:g} reviews in 1,000. Label more."
            )
        at = max(at, int(fits.argmax()))

    remove = _remove_threshold(own, None if strict else pool, promise)
    thresholds = {}
    for task, wanted in zip(TASKS, (_GRID[at], times_odds(_GRID[at], 1 / _HATE_COST)), strict=True):
        # A post labelled offensive is never allowed, unless a budget was asked for outright.
        review = min(float(np.floor(wanted * 1e4) / 1e4), 1 if strict and promise.budget else labels[task])
        thresholds[task] = Thresholds(
            label=labels[task], review=review, remove=remove and max(remove, labels[task], review)
        )

    hate, offence, harmless = measure(
        lambda rows: (
            1.0
            * (
                (rows.p_offensive >= thresholds["offensive"].review)
                | (rows.p_hate >= thresholds["hate"].review)
            )
        )
    )
    reviews = load(offence.share, harmless.share)[0]
    removed = _reached(
        1.0 * (offensive.p_offensive >= (thresholds["offensive"].remove or 2)), offensive.weight, 0.5
    )
    precision = 1000 * promise.prevalence * offence.share[0] / max(reviews, 1e-9)
    return Outcome(
        thresholds, len(own), pooled, hate.low[0], offence.low[0], reviews, precision, removed.share[0]
    )


def _last_keeping(reached: _Reached, recall: float, name: str, strict: bool) -> int:
    if (reached.low >= recall).any():
        return int(np.flatnonzero(reached.low >= recall)[-1])
    if strict:
        raise GhirbalError(
            f"These posts support a recall of {name} posts of at most {reached.low.max():.1%}, not {recall:.1%}. "
            f"Label more {name} posts, audit a larger share of the allowed ones, or ask for less."
        )
    return int(np.flatnonzero(reached.share >= min(recall, reached.share[0]))[-1])


def _remove_threshold(own: pd.DataFrame, pool: pd.DataFrame | None, promise: Promise) -> float | None:
    """A labelled post counts as harmless unless it is known to be offensive.

    A language with too few for a bound may lean on the `pool`'s, if its own posts agree.
    """

    def removed(posts: pd.DataFrame) -> _Reached:
        harmless = posts[(posts.kind == "labelled") & (posts.offensive != 1)]
        return _reached(harmless.p_offensive, harmless.weight, promise.confidence)

    labelled = own[own.kind == "labelled"]
    if min((labelled.offensive == 1).sum(), (labelled.offensive != 1).sum()) < _THIN:
        return None
    mine = removed(own)
    safe = mine.high <= promise.wrongly_removed
    if not safe.any() and pool is not None:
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
