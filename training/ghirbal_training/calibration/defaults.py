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
from ghirbal.models.format.manifest import Calibration
from ghirbal.models.local import LocalScorer
from ghirbal.schema import CATEGORIES, LANGUAGES, Language
from ghirbal_training.calibration.first_stage import set_sieve_limits, teach_sieve
from ghirbal_training.calibration.thresholds import derive
from ghirbal_training.data.augment import padded
from ghirbal_training.recipe import Targets
from ghirbal_training.scoring import moderate_posts, moderator_for

_PADDED_SHARE = 0.15
# How strongly one language's fusion is drawn toward the fusion of all.
_PULL_TO_SHARED = 15

log = structlog.get_logger()


def set_defaults(
    folder: Path, dev: pd.DataFrame, targets: dict[Language, Targets], teaching: pd.DataFrame | None = None
) -> None:
    """With `teaching` posts, whose labels are not used, the model also gets a sieve."""
    buried = padded(dev, int(_PADDED_SHARE * len(dev)), random.Random(0)).assign(kind="made")
    _fit_fusion(folder, pd.concat([dev, buried], ignore_index=True))
    _set_thresholds(folder, dev, targets)
    if teaching is not None:
        teach_sieve(folder, teaching)
        set_sieve_limits(folder, pd.concat([dev, buried], ignore_index=True))
        # Again, so that what the sieve misses counts against the target.
        _set_thresholds(folder, dev, targets)


def _fit_fusion(folder: Path, dev: pd.DataFrame) -> None:
    scorer = LocalScorer(folder, "cpu")
    evidence = scorer.evidence(dev.text.tolist(), dev.language.tolist())
    calibration: dict[Language, dict[str, Calibration]] = {language: {} for language in LANGUAGES}
    for column, head in enumerate(scorer.manifest.binary_heads):
        terms, known = evidence.terms[:, column], dev[head].notna().to_numpy()
        if dev[head].nunique() < 2 or terms[:, 1].std() == 0:
            continue
        spread = np.where(terms.std(0) > 0, terms.std(0), 1)
        shared = _weigh(terms[known] / spread, dev[known], head, np.array([0, spread[1], 0, 0]), 1)
        for language in LANGUAGES:
            rows = known & (dev.language == language).to_numpy()
            values = np.round(
                _weigh(terms[rows] / spread, dev[rows], head, shared, _PULL_TO_SHARED) / spread, 5
            ).tolist()
            calibration[language][head] = Calibration(
                **dict(zip(Calibration.model_fields, values, strict=True))
            )

    named = dev.category.isin(CATEGORIES).to_numpy()
    truth = dev.category[named].map(CATEGORIES.index).to_numpy()
    logits = evidence.logits[:, scorer.manifest.columns["category"]][:, 1:]

    def right(share: float) -> int:
        return int(((logits + share * evidence.categories)[named].argmax(1) == truth).sum())

    files.update_manifest(
        folder, calibration=calibration, category_ngrams=max((0.0, 0.5, 1.0, 2.0), key=right)
    )


def _weigh(terms: np.ndarray, posts: pd.DataFrame, head: str, start: np.ndarray, pull: float) -> np.ndarray:
    """Logistic regression drawn toward `start`, in which more evidence of abuse can never lower a score."""
    signs, weights = 2 * posts[head].to_numpy() - 1, posts.weight.to_numpy()

    def loss(values: np.ndarray) -> float:
        return weights @ np.logaddexp(0, -signs * (terms @ values)) + pull / 2 * ((values - start) ** 2).sum()

    return minimize(loss, start, bounds=[(None, None)] + [(0, None)] * (len(start) - 1)).x


def _set_thresholds(folder: Path, dev: pd.DataFrame, targets: dict[Language, Targets]) -> None:
    outcomes = derive(moderate_posts(moderator_for(LocalScorer(folder, "cpu")), dev), targets)
    for language, outcome in outcomes.items():
        figures = {
            name: round(float(value), 3) for name, value in outcome._asdict().items() if name != "thresholds"
        }
        log.info("thresholds", language=language, **figures)
    files.update_manifest(
        folder, thresholds={language: outcome.thresholds for language, outcome in outcomes.items()}
    )
