"""Makes an exported model ready to serve: its fusion, its sieve and its default thresholds.

All three are fitted through the same scorer that will serve, on development posts.
"""

import random
from pathlib import Path

import numpy as np
import pandas as pd
import structlog
from scipy.optimize import minimize

from ghirbal.models.format import folder as files
from ghirbal.models.format.manifest import CATEGORY, Calibration
from ghirbal.models.local import LocalScorer
from ghirbal.schema import CATEGORIES, LANGUAGES, TASKS, Language, Task
from ghirbal_training.calibration.first_stage import set_mesh, teach_sieve
from ghirbal_training.calibration.scoring import score_posts
from ghirbal_training.calibration.thresholds import Promise, derive
from ghirbal_training.data.augment import padded

_PADDED_SHARE = 0.15
# How strongly one language's fusion is drawn toward the fusion of all.
_PULL_TO_SHARED = 15

log = structlog.get_logger()


def calibrate(
    folder: Path, dev: pd.DataFrame, promises: dict[Language, Promise], teaching: pd.DataFrame | None = None
) -> None:
    """With `teaching` posts, whose labels are not used, the model also gets a sieve."""
    buried = padded(dev, int(_PADDED_SHARE * len(dev)), random.Random(0)).assign(kind="made")
    _fit_fusion(folder, pd.concat([dev, buried], ignore_index=True))
    _set_thresholds(folder, dev, promises)
    if teaching is not None:
        teach_sieve(folder, teaching)
        set_mesh(folder, pd.concat([dev, buried], ignore_index=True))
        # Again, so that what the sieve misses counts against the promise.
        _set_thresholds(folder, dev, promises)


def _fit_fusion(folder: Path, dev: pd.DataFrame) -> None:
    scorer = LocalScorer(folder, "cpu")
    evidence = scorer.evidence(dev.text.tolist(), dev.language.tolist())
    calibration: dict[Language, dict[Task, Calibration]] = {language: {} for language in LANGUAGES}
    for column, task in enumerate(TASKS):
        terms, known = evidence.terms[:, column], dev[task].notna().to_numpy()
        if dev[task].nunique() < 2 or terms[:, 1].std() == 0:
            continue
        spread = np.where(terms.std(0) > 0, terms.std(0), 1)
        shared = _weigh(terms[known] / spread, dev[known], task, np.array([0, spread[1], 0, 0]), 1)
        for language in LANGUAGES:
            rows = known & (dev.language == language).to_numpy()
            values = np.round(
                _weigh(terms[rows] / spread, dev[rows], task, shared, _PULL_TO_SHARED) / spread, 5
            ).tolist()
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


def _weigh(terms: np.ndarray, posts: pd.DataFrame, task: Task, start: np.ndarray, pull: float) -> np.ndarray:
    """Logistic regression drawn toward `start`, in which more evidence of abuse can never lower a score."""
    signs, weights = 2 * posts[task].to_numpy() - 1, posts.weight.to_numpy()

    def loss(values: np.ndarray) -> float:
        return weights @ np.logaddexp(0, -signs * (terms @ values)) + pull / 2 * ((values - start) ** 2).sum()

    return minimize(loss, start, bounds=[(None, None)] + [(0, None)] * (len(start) - 1)).x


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
