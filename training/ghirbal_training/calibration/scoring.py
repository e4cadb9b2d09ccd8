"""Puts a model's scores beside labelled posts."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ghirbal import Moderator
from ghirbal.models.format.manifest import HATE, OFFENSIVE
from ghirbal.models.scorer import Scorer

_CHUNK = 8000


def chunks(posts: pd.DataFrame) -> Iterator[pd.DataFrame]:
    return (posts[start : start + _CHUNK] for start in range(0, len(posts), _CHUNK))


def score_posts(scorer: Scorer, posts: pd.DataFrame) -> pd.DataFrame:
    """Scores each post as one window, which nearly all of a corpus's posts are."""
    rows = np.vstack(
        [scorer.score(part.text.tolist(), part.language.tolist()).probabilities for part in chunks(posts)]
    )
    return posts.assign(p_offensive=rows[:, [OFFENSIVE, HATE]].max(1), p_hate=rows[:, HATE])


def moderate_posts(moderator: Moderator, posts: pd.DataFrame) -> pd.DataFrame:
    """Adds what `ghirbal score` would say of each post. One that no model scored has scores of 0."""
    decisions = moderator.moderate(posts.raw)
    return posts.assign(
        language=[each.language for each in decisions],
        action=[each.action for each in decisions],
        model=[each.model for each in decisions],
        p_offensive=[each.scores.offensive if each.scores else 0.0 for each in decisions],
        p_hate=[each.scores.hate if each.scores else 0.0 for each in decisions],
        said_offensive=[bool(each.labels and each.labels.offensive) for each in decisions],
        said_hate=[bool(each.labels and each.labels.hate) for each in decisions],
        said_category=[(each.labels and each.labels.category) or "none" for each in decisions],
        said_aspects=[each.aspects or {} for each in decisions],
    )
