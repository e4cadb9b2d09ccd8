"""What a policy's actions come to on moderated posts, and which posts can show it."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from ghirbal.files import read_rows

NO_AUDIT = (
    "Verdicts without audit samples hold only what was flagged, so they cannot show what was missed, "
    "nor how much of the traffic is flagged."
)


class Figures(NamedTuple):
    """Weighted shares. Each is None where no post can show it."""

    precision: float | None
    recall: float | None
    hate_recall: float | None
    false_alarms: float | None
    removal_precision: float | None
    wrongly_removed: float | None


def share(chosen: pd.Series, among: pd.DataFrame) -> float | None:
    return float(np.average(chosen[among.index], weights=among.weight)) if len(among) else None


def abuse_of(posts: pd.DataFrame) -> pd.Series:
    """1, 0 or unknown. Posts that are labelled for hate alone are taken at that."""
    return posts.hate if posts.offensive.isna().all() else posts.offensive.mask(posts.hate == 1, 1)


def figures_of(posts: pd.DataFrame) -> Figures:
    abuse, flagged, removed = abuse_of(posts), posts.action != "allow", posts.action == "remove"
    sampled = ~posts.flags_only if "flags_only" in posts else True
    harmless = posts[sampled & (abuse == 0)]
    return Figures(
        precision=share(abuse, posts[flagged & abuse.notna()]),
        recall=share(flagged, posts[sampled & (abuse == 1)]),
        hate_recall=share(flagged, posts[sampled & (posts.hate == 1)]),
        false_alarms=share(flagged, harmless),
        removal_precision=share(abuse, posts[removed & abuse.notna()]),
        wrongly_removed=share(removed, harmless),
    )


def with_sampling(posts: pd.DataFrame) -> pd.DataFrame:
    """Adds `flags_only`: the post is from a file of the console's verdicts that has no audit sample."""
    files = posts.corpus[posts.kind == "labelled"].unique()
    return posts.assign(flags_only=posts.corpus.isin([name for name in files if _lacks_audit(posts, name)]))


def _lacks_audit(posts: pd.DataFrame, name: str) -> bool:
    if not Path(name).is_file() or (posts.weight[posts.corpus == name] > 1).any():
        return False
    # An audit of every post has weights of 1 too, and only its mark tells it from flags.
    columns = {column for _, row in read_rows(name) if isinstance(row, dict) for column in row}
    return bool(columns & {"decision_id", "event"}) and "audit" not in columns
