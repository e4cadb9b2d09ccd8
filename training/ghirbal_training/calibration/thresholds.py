"""Thresholds that meet a stated target, with a binomial confidence bound.

Every function takes scored posts: `language`, `weight`, `kind`, the labels `offensive` and `hate`, and the
scores `p_offensive` and `p_hate`.
"""

import math
from bisect import bisect_left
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
THIN = 60
_CORE = ("offensive", "hate")
_GRID = np.unique(np.round(1 / (1 + np.exp(-np.linspace(-7, 9, 1200))), 4))


class Outcome(NamedTuple):
    """`pooled` says that the language had too few hateful posts, and was measured with the others."""

    thresholds: dict[str, Thresholds]
    pooled: bool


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
    pooled = bool((own.hate == 1).sum() < THIN)
    posts = pool if pooled else own
    # A corpus's harmless posts were picked for looking offensive. Ordinary ones, if any, stand for real traffic.
    ordinary = own[own.kind == "ordinary"]
    if len(ordinary) < THIN:
        ordinary = (
            posts[posts.offensive == 0] if (posts.offensive == 0).any() else posts[posts.offensive != 1]
        )
    hateful, offensive = posts[posts.hate == 1], posts[posts.offensive == 1]

    def reached(rows: pd.DataFrame, heaviest: float = 0) -> _Tail:
        risk = np.maximum(rows.p_offensive, times_odds(rows.p_hate, _HATE_COST))
        return _reached(risk, rows.weight, target.confidence, heaviest)

    hate, offence = reached(hateful, posts.weight.max()), reached(offensive, posts.weight.max())
    kept = []
    for name, rows, tail, recall in (
        ("hateful", hateful, hate, target.recall),
        ("offensive", offensive, offence, target.offence_recall),
    ):
        if recall and strict and tail.low.max() < recall:
            raise GhirbalError(_too_few(name, rows.weight, posts.weight, recall, target.confidence))
        if recall:
            kept.append(_last_keeping(tail, recall))
    at = min(kept, default=0)
    if target.budget:
        load = target.prevalence * offence.share + (1 - target.prevalence) * reached(ordinary).high
        at = max(at, int((1000 * load <= target.budget).argmax()))

    remove = remove_threshold(own, None if strict else pool, target)
    thresholds = {head: Thresholds(label=label, review=label) for head, label in labels.items()}
    for head, wanted in zip(_CORE, (_GRID[at], times_odds(_GRID[at], 1 / _HATE_COST)), strict=True):
        # A post labelled offensive is never allowed.
        review = min(float(np.floor(wanted * 1e4) / 1e4), labels[head])
        thresholds[head] = Thresholds(
            label=labels[head], review=review, remove=remove and max(remove, labels[head], review)
        )
    return Outcome(thresholds, pooled)


def _last_keeping(reached: _Tail, recall: float) -> int:
    if (reached.low >= recall).any():
        return int(np.flatnonzero(reached.low >= recall)[-1])
    return int(np.flatnonzero(reached.share >= min(recall, reached.share[0]))[-1])


def posts_needed(share: float, confidence: float) -> int:
    """How many posts, all on the right side, show that this share of such posts is."""
    return math.ceil(math.log(1 - confidence) / math.log(share))


def _too_few(name: str, own: pd.Series, weights: pd.Series, recall: float, confidence: float) -> str:
    """`own` are the weights of the posts that the recall is of."""
    lightest, heaviest = weights.min(), weights.max()

    def supports(more: int) -> bool:
        total = own.sum() + more * lightest
        unit = ((own**2).sum() + more * lightest**2 + heaviest**2) / (total + heaviest)
        return beta.ppf(1 - confidence, total / unit, heaviest / unit) >= recall

    more = bisect_left(range(10**12), True, key=supports)
    if not more:
        return f"The model sees nothing in too many {name} posts to catch {recall:.1%}. Adapt it, or ask for less."
    thin = (
        f" An audited post stands for {heaviest:,.0f} here: audit a larger share of the allowed ones to need fewer."
    ) * int(heaviest > lightest)
    return (
        f"{len(own):,} {name} posts cannot vouch for a recall of {recall:.1%}. "
        f"Label at least {more:,} more {name} posts, or ask for less.{thin}"
    )


def least_share(hits: pd.Series, weights: pd.Series, confidence: float, heaviest: float) -> float:
    """A lower bound on the weighted share of `hits`."""
    return float(_reached(1.0 * hits, weights, confidence, heaviest).low[0])


def remove_threshold(own: pd.DataFrame, pool: pd.DataFrame | None, target: Targets) -> float | None:
    """A labelled post counts as harmless unless it is known to be offensive.

    A language with too few for a bound may lean on the `pool`'s, if its own posts agree.
    """

    def removed(posts: pd.DataFrame) -> _Tail:
        harmless = posts[(posts.kind == "labelled") & (posts.offensive != 1)]
        return _reached(harmless.p_offensive, harmless.weight, target.confidence)

    labelled = own[own.kind == "labelled"]
    if min((labelled.offensive == 1).sum(), (labelled.offensive != 1).sum()) < THIN:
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
        if min(len(yes), len(no)) >= THIN:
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
