"""Makes an exported model ready to serve: its fusion, its sieve and its default thresholds.

All three are fitted through the same scorer that will serve, on development posts.
"""

import random
from pathlib import Path

import numpy as np
import pandas as pd
import structlog
from sklearn.linear_model import LogisticRegression

from ghirbal.models import folder as files
from ghirbal.models.local import LocalScorer
from ghirbal.models.manifest import CATEGORY, Calibration
from ghirbal.schema import CATEGORIES, LANGUAGES, TASKS, Language, Task
from ghirbal_training.augment import padded
from ghirbal_training.scoring import score_posts
from ghirbal_training.sieve import add_sieve
from ghirbal_training.thresholds import Promise, derive

_PADDED_SHARE = 0.15
# How far one language's fusion may stray from the fusion of all: its features are scaled by this.
_OWN_FREEDOM = 0.3

log = structlog.get_logger()


def calibrate(
    folder: Path, dev: pd.DataFrame, promises: dict[Language, Promise], teaching: pd.DataFrame | None = None
) -> None:
    """With `teaching` posts, whose labels are not used, the model also gets a sieve."""
    buried = padded(dev, int(_PADDED_SHARE * len(dev)), random.Random(0)).assign(kind="made")
    _fit_fusion(folder, pd.concat([dev, buried], ignore_index=True))
    _set_thresholds(folder, dev, promises)
    if teaching is not None:
        add_sieve(folder, teaching, pd.concat([dev, buried], ignore_index=True))
        # Again, so that what the sieve misses counts against the promise.
        _set_thresholds(folder, dev, promises)


def _fit_fusion(folder: Path, dev: pd.DataFrame) -> None:
    scorer = LocalScorer(folder, "cpu")
    evidence = scorer.evidence(dev.text.tolist(), dev.language.tolist())
    own = np.stack([dev.language == language for language in LANGUAGES], 1) * _OWN_FREEDOM
    calibration: dict[Language, dict[Task, Calibration]] = {language: {} for language in LANGUAGES}
    for column, task in enumerate(TASKS):
        terms, known = evidence.terms[:, column].copy(), dev[task].notna().to_numpy()
        if dev[task].nunique() < 2 or terms[:, 1].std() == 0:
            continue
        spread = np.where(terms.std(0) > 0, terms.std(0), 1)
        features = np.hstack(
            [terms / spread, (own[:, :, None] * (terms / spread)[:, None]).reshape(len(terms), -1)]
        )
        fitted = LogisticRegression(C=0.3, fit_intercept=False, max_iter=500).fit(
            features[known], dev[task][known], dev.weight[known]
        )
        shared, *each = fitted.coef_.reshape(-1, terms.shape[1]) / spread
        for language, weights in zip(LANGUAGES, each, strict=True):
            values = np.round(shared + _OWN_FREEDOM * weights, 5).tolist()
            calibration[language][task] = Calibration(
                **dict(zip(Calibration.model_fields, values, strict=True))
            )

    named = dev.category.isin(CATEGORIES).to_numpy()
    truth = dev.category[named].map(CATEGORIES.index).to_numpy()

    def right(share: float) -> int:
        return int(
            (
                (evidence.logits[:, CATEGORY][:, 1:] + share * evidence.categories)[named].argmax(1) == truth
            ).sum()
        )

    files.update_manifest(
        folder, calibration=calibration, category_ngrams=max((0.0, 0.5, 1.0, 2.0), key=right)
    )


def _set_thresholds(folder: Path, dev: pd.DataFrame, promises: dict[Language, Promise]) -> None:
    outcomes = derive(score_posts(LocalScorer(folder, "cpu"), dev), promises)
    for language, outcome in outcomes.items():
        figures = {
            name: round(float(value), 3) for name, value in outcome._asdict().items() if name != "thresholds"
        }
        log.info("thresholds", language=language, **figures)
    files.update_manifest(
        folder, thresholds={language: outcome.thresholds for language, outcome in outcomes.items()}
    )
