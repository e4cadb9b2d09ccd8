"""A quality report: what the moderator says of labelled posts, by corpus, language and task."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, precision_recall_curve

from ghirbal import Moderator
from ghirbal.models.format.architecture import Task
from ghirbal_training.calibration.figures import NO_AUDIT, figures_of, with_sampling
from ghirbal_training.metrics import bootstrap_interval, macro_f1
from ghirbal_training.scoring import heads_of, moderate_posts
from ghirbal_training.tasks import labels_of, targets, tasks_for

REPORT_VERSION = 1
_LEAST_POSTS = 30
_CURVE_POINTS = 100
_BINS = 10


def evaluate(moderator: Moderator, posts: pd.DataFrame) -> dict[str, Any]:
    posts, heads = with_sampling(moderate_posts(moderator, posts)), heads_of(moderator)
    aspects = pd.DataFrame(
        [{name: "+".join(labels) for name, labels in each.items()} for each in posts.said_aspects]
    )
    said = aspects.set_index(posts.index).assign(**{head.name: posts[f"said_{head.name}"] for head in heads})
    groups = []
    for corpus, rows in posts.groupby("corpus", sort=False):
        by_language = [
            (language, part)
            for language, part in rows.groupby("language")
            if _LEAST_POSTS <= len(part) < len(rows)
        ]
        for language, part in [("all", rows), *by_language]:
            tasks = {
                name: _task(part, said.loc[part.index], name, task) for name, task in tasks_for(heads).items()
            }
            groups.append(
                {"corpus": corpus, "language": language, "posts": len(part), "actions": _actions(part)}
                | {"flags": _flags(part)}
                | {"tasks": {task: figures for task, figures in tasks.items() if figures}}
            )
    return {
        "format_version": REPORT_VERSION,
        "models": sorted(set(posts.model)),
        "policy": moderator.policy.tag,
        "groups": groups,
    }


def _flags(posts: pd.DataFrame) -> dict[str, Any]:
    """Precision, recall and false alarms of the policy's actions, in percent, and the same in sentences."""
    figures = figures_of(posts)
    abusive, harmless = ("hateful", "other") if posts.offensive.isna().all() else ("abusive", "harmless")
    sentences = {
        "precision": f"Of the flagged posts, {{}} are {abusive} (precision).",
        "recall": f"Of the {abusive} posts, {{}} are flagged (recall).",
        "hate_recall": "Of the hateful posts, {} are flagged.",
        "false_alarms": f"Of the {harmless} posts, {{}} are flagged (false alarms).",
        "removal_precision": f"Of the removed posts, {{}} are {abusive}.",
        "wrongly_removed": f"Of the {harmless} posts, {{}} are removed.",
    }
    if abusive == "hateful":
        del sentences["hate_recall"]
    shares = {name: share for name, share in figures._asdict().items() if share is not None}
    words = [sentence.format(f"{shares[name]:.1%}") for name, sentence in sentences.items() if name in shares]
    return {name: round(100 * share, 2) for name, share in shares.items()} | {
        "in_words": [*words, NO_AUDIT] if posts.flags_only.all() else words
    }


def _actions(posts: pd.DataFrame) -> dict[str, dict[str, float]]:
    kinds = {
        "all": posts,
        "harmless": posts[posts.offensive == 0],
        "offensive": posts[posts.offensive == 1],
        "not hate": posts[posts.hate == 0],
        "hate": posts[posts.hate == 1],
    }
    return {
        kind: {
            "posts": len(rows),
            "flagged": round(100 * np.average(rows.action != "allow", weights=rows.weight), 2),
            "removed": round(100 * np.average(rows.action == "remove", weights=rows.weight), 2),
        }
        for kind, rows in kinds.items()
        if len(rows)
    }


def _task(posts: pd.DataFrame, said: pd.DataFrame, task: str, kind: Task) -> dict[str, Any] | None:
    truth, answers = labels_of(posts, task), labels_of(said, task)
    # A corpus that names no categories still says "none" of its harmless posts: that is not a test of categories.
    partial = task in ("category", "three_way", "seven_way") and truth[posts.hate == 1].isna().all()
    if truth.nunique() < 2 or answers.isna().all() or partial:
        return None
    wanted, chosen = targets(posts, task, kind), targets(said, task, kind) > 0.5
    figures = {
        "posts": int(truth.notna().sum()),
        "macro_f1": round(macro_f1(wanted, chosen), 1),
        "interval": bootstrap_interval(wanted, chosen),
    }
    if f"p_{task}" in posts:
        truth, answers = (labels.map({0: "no", 1: "yes"}) for labels in (truth, answers))
        figures |= _curves(posts[truth.notna()], task)
    if f"p_{task}" in posts or not kind.multi_label:
        figures["confusion"] = pd.crosstab(truth, answers).to_dict("index")
    return figures


def _curves(posts: pd.DataFrame, task: str) -> dict[str, Any]:
    truth, scores, weights = posts[task], posts[f"p_{task}"], posts.weight
    precision, recall, _ = precision_recall_curve(truth, scores, sample_weight=weights)
    points = np.unique(np.linspace(0, len(recall) - 1, _CURVE_POINTS).astype(int))
    bins = [
        {"posts": len(rows), "share": rows.weight.sum() / weights.sum()}
        | {
            name: np.average(rows[column], weights=rows.weight)
            for name, column in (("score", f"p_{task}"), ("rate", task))
        }
        for _, rows in posts.groupby(np.minimum(scores * _BINS, _BINS - 1).astype(int))
    ]
    return {
        "average_precision": round(100 * average_precision_score(truth, scores, sample_weight=weights), 1),
        "precision_recall": np.column_stack([recall, precision])[points].round(4).tolist(),
        "calibration": [{name: round(value, 4) for name, value in each.items()} for each in bins],
        "calibration_error": round(
            100 * sum(each["share"] * abs(each["score"] - each["rate"]) for each in bins), 1
        ),
    }
