"""Review thresholds that send a given share of plain traffic to review, worst first.

One number, the cut, is chosen for every language and head: scores are probabilities, so the same cut takes the
likeliest abuse wherever it is.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import expit

from ghirbal import Moderator
from ghirbal.models.format.manifest import Manifest
from ghirbal.pipeline.policy import times_odds
from ghirbal.schema import LANGUAGES
from ghirbal_training.calibration.cuts import PRIORITY_ODDS, cuts_reached
from ghirbal_training.calibration.policy_file import Changes

_CUTS = np.unique(expit(np.linspace(-7, 11, 4000)).round(4))
# No budget allows a post in which a harm that is graver than hate has this score.
LIKELY = 0.5
_TRIES, _NEAR_ENOUGH = 4, 0.03


def judge(moderator: Moderator, posts: pd.DataFrame) -> pd.DataFrame:
    """Adds each post's decision, and its language, model and action."""
    decisions = moderator.moderate(posts.raw)
    columns = {name: [getattr(each, name) for each in decisions] for name in ("language", "model", "action")}
    return posts.assign(**columns, decision=pd.Series(decisions, posts.index, object))


def per_1000(chosen: pd.Series, posts: pd.DataFrame) -> float:
    return 1000 * float(np.average(chosen, weights=posts.weight))


def is_forced(posts: pd.DataFrame) -> pd.Series:
    """Whether a judged post is in review for a reason that no `review` threshold changes."""
    other = posts.decision.map(
        lambda decision: any(
            not reason.endswith("_above_review")
            and reason not in ("quoted_abuse", "allow_term", "mild_offence")
            for reason in decision.reasons
        )
    )
    return (posts.action == "review") & other


def fit_budget(
    budget: float, traffic: pd.DataFrame, moderator_with: Callable[[Changes], Moderator]
) -> tuple[Changes, pd.DataFrame]:
    """The thresholds, and the traffic as judged under them.

    Scores predict the load at each cut. Long posts, quotations and category rules bend that a little, so the
    moderator itself measures the chosen cut, and the next try allows for the difference.
    """
    moderator = moderator_with({})
    present, manifests = judge(moderator, traffic), moderator.manifests
    loads, grave_loads = (_loads(present, manifests, grave_only) for grave_only in (False, True))
    miss, grave_miss = (np.abs(each - budget).min() for each in (loads, grave_loads))
    # Where more posts than the budget share the top score, only the graver harms can tell them apart.
    if grave_only := bool(miss > 0.1 * budget and grave_miss < miss):
        loads = grave_loads

    tried: dict[int, tuple[float, Changes, pd.DataFrame]] = {}
    aim = budget
    # Of cuts that do equally well this takes the lowest, which misses least in other traffic.
    while len(tried) < _TRIES and (at := int(np.abs(loads - aim).argmin())) not in tried:
        changes = _changes_at(_CUTS[at], manifests, grave_only)
        judged = judge(moderator_with(changes), traffic)
        load = per_1000(judged.action == "review", judged)
        tried[at] = abs(load - budget), changes, judged
        if abs(load - budget) <= _NEAR_ENOUGH * budget:
            break
        aim = budget - (load - loads[at])
    return min(tried.values(), key=lambda each: each[0])[1:]


def _reviews(cuts: np.ndarray, manifest: Manifest, grave_only: bool) -> dict[str, np.ndarray]:
    """No score reaches 1, so with `grave_only` the heads that have no priority flag nothing."""
    others = np.ones_like(cuts) if grave_only else cuts
    reviews = {
        head.name: times_odds(cuts, PRIORITY_ODDS).round(4) if head.priority else others
        for head in manifest.heads
        if head.kind == "binary"
    }
    return reviews | {head: np.minimum(reviews[head], LIKELY) for head in manifest.graver_than_hate}


def _changes_at(cut: float, manifests: list[Manifest], grave_only: bool) -> Changes:
    changes: Changes = {}
    for manifest in manifests:
        reviews = _reviews(np.array(cut), manifest, grave_only)
        heads: dict[str, dict[str, float | str]] = {
            head: {"review": float(reviews[head])} for head in reviews
        }
        changes[manifest.tag] = dict.fromkeys(LANGUAGES, heads)
    return changes


def _loads(posts: pd.DataFrame, manifests: list[Manifest], grave_only: bool) -> np.ndarray:
    """Reviews for each 1,000 posts, at each cut."""
    by_tag, forced = {manifest.tag: manifest for manifest in manifests}, is_forced(posts)
    scored = posts.decision.map(lambda decision: decision.scores is not None)
    weights = np.full(len(_CUTS), posts.weight[forced].sum(), float)
    for tag, rows in posts[scored & ~forced & (posts.action != "remove")].groupby("model"):
        reviews = _reviews(_CUTS, by_tag[tag], grave_only)
        scores = pd.DataFrame([decision.scores for decision in rows.decision])
        reached = cuts_reached(reviews, scores)
        weights += np.bincount(reached, rows.weight, len(_CUTS) + 1)[::-1].cumsum()[::-1][1:]
    return 1000 * weights / posts.weight.sum()
