"""The tasks that a recipe can train, and their targets."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ghirbal.models.format.architecture import Task
from ghirbal.models.format.manifest import CORE_HEADS, Head
from ghirbal.schema import CATEGORIES

CATEGORY_LABELS = ("none", *CATEGORIES)


def _aspect(labels: str, multi_label: bool = False) -> Task:
    return Task(labels=tuple(labels.split()), multi_label=multi_label, gives=("aspect",))


TASKS = {
    "offensive": Task(labels=("offensive",), multi_label=True, meanings=("offensive",), gives=("offensive",)),
    "hate": Task(labels=("hate",), multi_label=True, meanings=("hate",), gives=("hate",)),
    "category": Task.model_validate(
        {"labels": CATEGORY_LABELS, "meanings": CATEGORY_LABELS, "gives": ["offensive", "hate", "category"]}
    ),
    "three_way": Task(
        labels=("normal", "abusive", "hate"),
        meanings=("none", "offensive", "hate"),
        gives=("offensive", "hate"),
    ),
    "seven_way": Task(
        labels=("normal", "abusive", "race", "religion", "gender", "sexual_orientation", "other"),
        meanings=("none", "offensive", "race", "religion", "gender", "sexual_orientation", "other"),
        gives=("offensive", "hate", "category"),
    ),
    "hostility": Task(
        labels=("normal", "offensive", "abusive", "disrespectful", "fearful", "hateful"),
        multi_label=True,
        meanings=("none", "offensive", "offensive", "offensive", "offensive", "hate"),
        gives=("offensive", "hate", "aspect"),
    ),
    "directness": _aspect("direct indirect"),
    "target": _aspect("origin gender religion disability sexual_orientation other"),
    "group": _aspect(
        "individual women arabs refugees immigrants african_descent asians hispanics indian/hindu "
        "muslims jews christian gay special_needs left_wing_people other"
    ),
    "annotator_sentiment": _aspect("disgust shock anger sadness fear confusion indifference", True),
}


def tasks_for(heads: Sequence[Head]) -> dict[str, Task]:
    """The tasks above, and one for each head that a model adds to the core."""
    added = {}
    for head in heads[len(CORE_HEADS) :]:
        labels = ("none", *head.labels) if head.labels else (head.name,)
        added[head.name] = Task(
            labels=labels, multi_label=not head.labels, meanings=labels, gives=(head.name,)
        )
    return TASKS | added


def labels_of(posts: pd.DataFrame, task: str) -> pd.Series:
    """Each post's label by name (several are joined by +), or a missing value."""
    if task in ("three_way", "seven_way"):
        hateful: pd.Series | str = "hate"
        if task == "seven_way":
            hateful = posts.category.where(
                posts.category.isin(TASKS[task].labels) | posts.category.isna(), "other"
            )
        plain = posts.offensive.map({0: "normal", 1: "abusive"}).astype(object)
        return plain.where(posts.hate == 0).mask(posts.hate == 1, hateful)
    return posts[task] if task in posts else pd.Series(np.nan, posts.index)


def targets(posts: pd.DataFrame, name: str, task: Task) -> np.ndarray:
    """A row of probabilities for each post; all NaN where its label is unknown."""
    labels, names = labels_of(posts, name), task.labels
    if len(names) == 1:
        return labels.to_numpy(np.float32)[:, None]
    rows = {value: [label in value.split("+") for label in names] for value in labels.dropna().unique()}
    return np.array([rows.get(value, [np.nan] * len(names)) for value in labels], np.float32).reshape(
        -1, len(names)
    )


def choose(task: Task, logits: np.ndarray) -> np.ndarray:
    """The labels that a classifier picks, laid out like its targets."""
    return logits > 0 if task.multi_label else np.eye(logits.shape[1], dtype=bool)[logits.argmax(1)]
