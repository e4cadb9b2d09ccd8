"""Thresholds that meet a stated target, with a binomial confidence bound.

Every function takes scored posts: `language`, `weight`, `kind`, the labels `offensive` and `hate`, and the
scores `p_offensive` and `p_hate`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d
from scipy.stats import beta

from ghirbal.errors import GhirbalError
from ghirbal.models.format.manifest import Manifest, Thresholds
from ghirbal.pipeline.policy import times_odds
from ghirbal.schema import Language
from ghirbal_training.recipe import Targets

# The hate head sends a post to review at a third of the odds that the offensive head needs. Fixing the ratio
# beforehand leaves one number to choose, which is what keeps the bound valid.
_HATE_COST = 3
_THIN = 60
_CORE = ("offensive", "hate")
_GRID = np.unique(np.round(1 / (1 + np.exp(-np.linspace(-7, 9, 1200))), 4))


class Outcome(NamedTuple):
    """What thresholds did on one language's posts (or the pool's). Recalls are lower bounds."""

    thresholds: dict[str, Thresholds]
    posts: int
    pooled: bool
    hate_recall: float
    offence_recall: float
    reviews_per_1000: float
    precision: float
    offence_removed: float


class _Tail(NamedTuple):
    """The weighted share of some posts that reaches each threshold of the grid, and its Clopper-Pearson bounds."""

    share: np.ndarray
    low: np.ndarray
    high: np.ndarray


def _reached(scores: pd.Series, weights: pd.Series, confidence: float, heaviest: float = 0) -> _Tail:
    """Clopper and Pearson allow for one more post on the wrong side. With weights, that post is the heaviest
    that could have been drawn, and the sample counts for its effective size (Kish)."""
    if scores.empty:
        return _Tail(np.zeros(len(_GRID)), np.zeros(len(_GRID)), np.ones(len(_GRID)))
    bins = np.bincount(np.searchsorted(_GRID, scores, "right"), weights, len(_GRID) + 1)
    hits, total = bins[::-1].cumsum()[::-1][1:], weights.sum()
    misses, one_more = np.maximum(total - hits, 0), max(heaviest, weights.max())
    unit = ((weights**2).sum() + one_more**2) / (total + one_more)
    low = beta.ppf(1 - confidence, hits / unit + 1e-9, (misses + one_more) / unit)
    return _Tail(hits / total, low, beta.ppf(confidence, (hits + one_more) / unit, misses / unit + 1e-9))


def derive(
    posts: pd.DataFrame, targets: dict[Language, Targets], serving: Manifest | None = None
) -> dict[Language, Outcome]:
    """A new model gets label thresholds too, and each target is met as nearly as the posts allow.

    A model that is `serving` keeps its labels, and a target that the posts cannot support is refused.
    """
    # A corpus labelled for hate alone shows what must be caught, but not where offence begins.
    heads = [column.removeprefix("p_") for column in posts if column.startswith("p_")]
    judged = {f"judged_{head}": posts[head].notna() for head in heads}
    pool = posts.assign(**judged, offensive=posts.offensive.mask(posts.hate == 1, 1))
    outcomes = {}
    for language, target in targets.items():
        own = pool[pool.language == language]
        labels = {
            head: serving.thresholds.get(language, {}).get(head, Thresholds()).label
            if serving
            else _label_threshold(own, pool, head)
            for head in heads
        }
        outcomes[language] = _derive(own, pool, target, labels, strict=serving is not None)
    return outcomes


def _derive(
    own: pd.DataFrame, pool: pd.DataFrame, target: Targets, labels: dict[str, float], strict: bool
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

    def measure(risk: Callable[[pd.DataFrame], pd.Series]) -> list[_Tail]:
        groups = (hateful, posts.weight.max()), (offensive, posts.weight.max()), (ordinary, 0)
        return [_reached(risk(rows), rows.weight, target.confidence, heaviest) for rows, heaviest in groups]

    def load(abuse: np.ndarray, harmless: np.ndarray) -> np.ndarray:
        return 1000 * (target.prevalence * abuse + (1 - target.prevalence) * harmless)

    hate, offence, harmless = measure(
        lambda rows: np.maximum(rows.p_offensive, times_odds(rows.p_hate, _HATE_COST))
    )
    recalls = (hate, target.recall, "hateful"), (offence, target.offence_recall, "offensive")
    at = min(
        (_last_keeping(reached, recall, name, strict) for reached, recall, name in recalls if recall),
        default=0,
    )
    if target.budget:
        fits = load(offence.share, harmless.high) <= target.budget
        if strict and not fits.any():
            raise GhirbalError(
                f"Too few harmless posts to vouch for {target.budget:g} reviews in 1,000. Label more."
            )
        at = max(at, int(fits.argmax()))

    remove = _remove_threshold(own, None if strict else pool, target)
    thresholds = {head: Thresholds(label=label, review=label) for head, label in labels.items()}
    for head, wanted in zip(_CORE, (_GRID[at], times_odds(_GRID[at], 1 / _HATE_COST)), strict=True):
        # A post labelled offensive is never allowed, unless a budget was asked for outright.
        review = min(float(np.floor(wanted * 1e4) / 1e4), 1 if strict and target.budget else labels[head])
        thresholds[head] = Thresholds(
            label=labels[head], review=review, remove=remove and max(remove, labels[head], review)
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
    precision = 1000 * target.prevalence * offence.share[0] / max(reviews, 1e-9)
    return Outcome(
        thresholds, len(own), pooled, hate.low[0], offence.low[0], reviews, precision, removed.share[0]
    )


def _last_keeping(reached: _Tail, recall: float, name: str, strict: bool) -> int:
    if (reached.low >= recall).any():
        return int(np.flatnonzero(reached.low >= recall)[-1])
    if strict:
        raise GhirbalError(
            f"These posts support a recall of {name} posts of at most {reached.low.max():.1%}, not {recall:.1%}. "
            f"Label more {name} posts, audit a larger share of the allowed ones, or ask for less."
        )
    return int(np.flatnonzero(reached.share >= min(recall, reached.share[0]))[-1])


def _remove_threshold(own: pd.DataFrame, pool: pd.DataFrame | None, target: Targets) -> float | None:
    """A labelled post counts as harmless unless it is known to be offensive.

    A language with too few for a bound may lean on the `pool`'s, if its own posts agree.
    """

    def removed(posts: pd.DataFrame) -> _Tail:
        harmless = posts[(posts.kind == "labelled") & (posts.offensive != 1)]
        return _reached(harmless.p_offensive, harmless.weight, target.confidence)

    labelled = own[own.kind == "labelled"]
    if min((labelled.offensive == 1).sum(), (labelled.offensive != 1).sum()) < _THIN:
        return None
    mine = removed(own)
    safe = mine.high <= target.wrongly_removed
    if not safe.any() and pool is not None:
        safe = (removed(pool).high <= target.wrongly_removed) & (mine.share <= target.wrongly_removed)
    return float(_GRID[safe.argmax()]) if safe.any() else None


def _label_threshold(own: pd.DataFrame, pool: pd.DataFrame, head: str) -> float:
    """The best macro-F1, on a curve smoothed so that a lucky few posts do not pick it."""
    for posts in (own, pool):
        posts = posts[(posts.kind == "labelled") & posts[f"judged_{head}"]]
        yes, no = posts[posts[head] == 1], posts[posts[head] == 0]
        if min(len(yes), len(no)) >= _THIN:
            hits, alarms = (
                _reached(rows[f"p_{head}"], rows.weight, 0.5).share * rows.weight.sum() for rows in (yes, no)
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
