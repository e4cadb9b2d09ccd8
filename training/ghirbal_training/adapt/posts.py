"""Chooses the labelled posts to learn from, and accounts for every one that is left out."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ghirbal import GhirbalError, Settings
from ghirbal.models.format.manifest import Head
from ghirbal_training.calibration.figures import abuse_of, with_sampling
from ghirbal_training.data.corpora import read_corpus
from ghirbal_training.data.corpora.splits import assign_splits

_LEAST_OF_EACH = 30


def read_posts(names: list[str], data: Path, heads: Sequence[Head]) -> pd.DataFrame:
    parts = []
    for name in dict.fromkeys(names):
        posts = read_corpus(name, data, heads)
        parts.append(posts if Path(name).is_file() else posts.assign(split=assign_splits(posts)))
    return with_sampling(pd.concat(parts, ignore_index=True))


def usable(posts: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, int]]:
    """The posts, and how many were left out for each cause. Of copies, the last label stands."""
    causes = {
        "in a dev or test split": lambda rows: rows.split.isin(["dev", "test"]),
        "without a label": lambda rows: rows.offensive.isna() & rows.hate.isna(),
        "without text": lambda rows: rows.text == "",
        "too long to be read": lambda rows: rows.raw.str.len() > Settings.model_construct().max_text_chars,
        "copies of another": lambda rows: rows.duplicated("text", keep="last"),
    }
    left_out = {}
    for cause, applies in causes.items():
        if (dropped := applies(posts)).any():
            posts, left_out[cause] = posts[~dropped], int(dropped.sum())
    return posts.reset_index(drop=True), left_out


def check_enough(posts: pd.DataFrame) -> None:
    abuse = abuse_of(posts)
    more = {"abusive": _LEAST_OF_EACH - (abuse == 1).sum(), "harmless": _LEAST_OF_EACH - (abuse == 0).sum()}
    if needed := [f"{count} more {kind}" for kind, count in more.items() if count > 0]:
        raise GhirbalError(
            f"Too few labels to learn from and to test on. Label at least {' and '.join(needed)} posts."
        )
