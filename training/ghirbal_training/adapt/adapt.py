"""`ghirbal adapt`: learns a correction, tests it on posts that it has not seen, and says if it is worth having."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from ghirbal import GhirbalError
from ghirbal.models.correction import Correction
from ghirbal.models.format.manifest import Head, Manifest, Thresholds
from ghirbal.models.scorer import Answer, Scorer
from ghirbal.schema import Language
from ghirbal_training.adapt.learn import Learner
from ghirbal_training.calibration.figures import abuse_of, figures_of
from ghirbal_training.data.corpora import read_corpus
from ghirbal_training.metrics import macro_f1
from ghirbal_training.scoring import moderate_posts, moderator_for

FOLDS = 5
_ANCHORS = 4000
_JUDGED_HEADS = ("offensive", "hate")
# A head with fewer posts than this on either side has a macro-F1 that is mostly luck.
_LEAST_FOR_F1 = 10
_MOST_FORGOTTEN = 3.0
GENERAL_F1 = "General posts: macro-F1"


@dataclass(frozen=True)
class CorrectedScorer:
    """Answers as the folder will that holds this model and this correction."""

    base: Scorer
    correction: Correction

    @property
    def manifest(self) -> Manifest:
        return self.base.manifest

    def score(self, texts: Sequence[str], languages: Sequence[str]) -> Answer:
        probabilities, manifest = self.base.score(texts, languages)
        return Answer(
            self.correction.apply(probabilities, texts, languages, manifest) if texts else probabilities,
            manifest,
        )


@dataclass
class Adapted:
    """`figures` has the columns `before` and `after`, in percent. With a `refusal`, the model is no better."""

    correction: Correction
    thresholds: dict[Language, dict[str, Thresholds]]
    figures: pd.DataFrame
    refusal: str | None


def adapt(base: Scorer, posts: pd.DataFrame, present: Correction | None = None) -> Adapted:
    """`base` has no correction, and is asked about each post several times. `present` is the one to beat.

    Each fifth of the posts is judged by a correction learnt from the rest. The last one learns from them all.
    """
    manifest, unadapted = base.manifest, moderator_for(base)
    learner, general = learner_for(base, posts), _written(manifest.heads).query("split == 'dev'")

    def judged(correction: Correction | None, rows: pd.DataFrame) -> pd.DataFrame:
        return moderate_posts(
            moderator_for(CorrectedScorer(base, correction)) if correction else unadapted, rows
        )

    # By key, so that near copies of a post are never on both sides.
    folds = np.array([zlib.crc32(key.encode()) % FOLDS for key in posts.key])
    after = pd.concat(
        [judged(learner.fit(without=folds == fold), posts[folds == fold]) for fold in np.unique(folds)]
    )
    before, correction = judged(present, posts), learner.fit()
    figures = pd.DataFrame(
        {
            "before": _figures(before, judged(present, general)),
            "after": _figures(after, judged(correction, general)),
        }
    ).dropna()
    return Adapted(correction, no_more_removed(manifest, before, after), figures, _refusal(figures))


def learner_for(base: Scorer, posts: pd.DataFrame) -> Learner:
    moderator = moderator_for(base)
    anchors = _written(base.manifest.heads).query("split == 'train'").sample(_ANCHORS, random_state=0)
    return Learner(moderate_posts(moderator, posts), moderate_posts(moderator, anchors), base.manifest)


@cache
def _written(heads: tuple[Head, ...]) -> pd.DataFrame:
    """The general posts: model-written, in every language, and part of the package."""
    return read_corpus("written", Path(), heads)


def f1_of(posts: pd.DataFrame, head: str) -> float:
    return macro_f1(posts[[head]].to_numpy(float), posts[[f"said_{head}"]].to_numpy() > 0.5)


def _figures(own: pd.DataFrame, general: pd.DataFrame) -> pd.Series:
    enough = [
        head for head in _JUDGED_HEADS if min((own[head] == 0).sum(), (own[head] == 1).sum()) >= _LEAST_FOR_F1
    ]
    actions = figures_of(own)
    shares = {
        "Flags that are right": actions.precision,
        "Abuse that is flagged": actions.recall,
        "Harmless posts that are flagged": actions.false_alarms,
    }
    return pd.Series(
        {f"Macro-F1, {head}": f1_of(own, head) for head in enough}
        | {name: np.nan if share is None else 100 * share for name, share in shares.items()}
        | {GENERAL_F1: f1_of(general, "offensive")}
        | {"General posts: harmless ones flagged": 100 * (figures_of(general).false_alarms or 0)}
    )


def _refusal(figures: pd.DataFrame) -> str | None:
    gains = figures.after - figures.before
    own = gains[gains.index.str.startswith("Macro-F1")]
    if own.empty:
        raise GhirbalError(
            f"The result cannot be tested. Label 'offensive' 1 for {_LEAST_FOR_F1} posts or more, and 0 for as many."
        )
    if own.mean() <= 0:
        return (
            "The adapted model is no better on your posts. Label more, above all those that the model gets "
            "wrong, and check that the labels agree with each other."
        )
    if gains[GENERAL_F1] < -_MOST_FORGOTTEN:
        return (
            f"The adapted model loses over {_MOST_FORGOTTEN:g} points on general posts, so these labels contradict "
            "much of what it knew. Check that 1 means abusive. To permit a kind of language, use a policy."
        )
    return None


def no_more_removed(
    manifest: Manifest, before: pd.DataFrame, after: pd.DataFrame
) -> dict[Language, dict[str, Thresholds]]:
    """Raises each `remove` until no more of the harmless posts that were kept aside reach it than did before."""
    thresholds = {language: dict(heads) for language, heads in manifest.thresholds.items()}
    for language, heads in thresholds.items():
        was, now = (posts[(abuse_of(posts) == 0) & (posts.language == language)] for posts in (before, after))
        for head, limits in heads.items():
            if limits.remove is None:
                continue
            others = np.sort(now[f"p_{head}"])[::-1][(was[f"p_{head}"] >= limits.remove).sum() :]
            if len(others) and others[0] >= limits.remove:
                remove = round(float(others[0]) + 1e-4, 4)
                heads[head] = limits.model_copy(update={"remove": remove if remove <= 1 else None})
    return thresholds
