"""Puts a model's scores beside labelled posts."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ghirbal import Moderator, Settings
from ghirbal.models.format.manifest import Head
from ghirbal.models.scorer import Scorer
from ghirbal.pipeline.reconcile import reconcile_scores
from ghirbal.text.letters import as_written
from ghirbal.text.rewriting import Normalisation

_CHUNK = 8000


def chunks(posts: pd.DataFrame) -> Iterator[pd.DataFrame]:
    return (posts[start : start + _CHUNK] for start in range(0, len(posts), _CHUNK))


def texts_for(normalisation: Normalisation, posts: pd.DataFrame) -> list[str]:
    """What the router would give a model."""
    return (
        list(map(as_written, posts.text, posts.raw))
        if normalisation.arabic_as_written
        else posts.text.tolist()
    )


def score_posts(scorer: Scorer, posts: pd.DataFrame) -> pd.DataFrame:
    """Scores each post as one window, which nearly all of a corpus's posts are."""
    answers = [
        scorer.score(texts_for(scorer.manifest.normalisation, part), part.language.tolist())
        for part in chunks(posts)
    ]
    scores = np.vstack([reconcile_scores(*answer) for answer in answers])
    return posts.assign(
        **{f"p_{head}": scores[:, at] for at, head in enumerate(scorer.manifest.binary_heads)}
    )


def moderator_for(scorer: Scorer) -> Moderator:
    """One model on every route, under the default policy, whatever this machine's settings are."""
    return Moderator(Settings.model_construct(), scorers={"compact": scorer})


def heads_of(moderator: Moderator) -> list[Head]:
    return list({head.name: head for manifest in moderator.manifests for head in manifest.heads}.values())


def moderate_posts(moderator: Moderator, posts: pd.DataFrame) -> pd.DataFrame:
    """Adds what `ghirbal score` would say of each post. One that no model scored has scores of 0."""
    decisions = moderator.moderate(posts.raw)
    columns: dict[str, list] = {
        name: [getattr(each, name) for each in decisions] for name in ("language", "action", "model")
    }
    for head in heads_of(moderator):
        said = [getattr(each.labels, head.name, None) for each in decisions]
        columns[f"said_{head.name}"] = [
            (each or "none") if head.labels else float(bool(each)) for each in said
        ]
        if head.kind == "binary":
            columns[f"p_{head.name}"] = [getattr(each.scores, head.name, 0.0) for each in decisions]
    return posts.assign(**columns, said_aspects=[each.aspects or {} for each in decisions])
