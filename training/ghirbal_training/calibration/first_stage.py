"""Teaches n-grams to imitate the whole model, and sets how sure they must be to answer in its place."""

from pathlib import Path

import numpy as np
import pandas as pd
import structlog
from scipy.special import logit

from ghirbal.models.format import folder as files
from ghirbal.models.format.manifest import Sieve
from ghirbal.models.local import LocalScorer
from ghirbal.schema import LANGUAGES
from ghirbal_training.linear import Features
from ghirbal_training.scoring import chunks, score_posts

# What may be lost of the true hate, of the true offence, and of the abuse buried in padding, that the whole
# model flags. The target is 1% of hate; the rest is room for posts unlike the development set.
_HATE_LOST, _OFFENCE_LOST, _BURIED_LOST = 0.004, 0.015, 0.015
_LEAST_MARGIN = 0.1
# With fewer flagged hateful posts than this, a script cannot show a loss of 1%, and shares the limits of all.
_THIN = 200
_ARABIC_SCRIPT = ("ar", "aeb")


def teach_sieve(folder: Path, teaching: pd.DataFrame) -> None:
    whole_model = LocalScorer(folder, "cpu")
    taught = score_posts(whole_model, teaching.drop_duplicates("text"))
    features = Features(taught.text.tolist(), bits=20)
    sieve = features.model(
        [
            features.imitate(logit(taught[f"p_{task}"].to_numpy().clip(2e-4, 0.95)))
            for task in ("offensive", "hate")
        ]
    )
    files.write_linear(folder / files.NGRAMS, whole_model.linear | {"sieve": sieve})


def set_sieve_limits(folder: Path, dev: pd.DataFrame) -> None:
    """`dev` includes posts buried in padding (kind `made`)."""
    whole_model = LocalScorer(folder, "cpu", sieve=False)
    dev = score_posts(whole_model, dev)
    guesses = np.vstack([whole_model.sift(part.text.tolist()) for part in chunks(dev)])
    reviews = {
        language: [logit(max(each[task].review, 1e-4)) for task in ("offensive", "hate")]
        for language, each in whole_model.manifest.thresholds.items()
    }
    limits = np.array([reviews[language] for language in dev.language])
    dev = dev.assign(
        flagged=(logit(dev[["p_offensive", "p_hate"]].to_numpy()) >= limits).any(1),
        margin=(limits - guesses[:, :2]).min(1),
        peak=guesses[:, 2],
    )
    sieves = {}
    for language in LANGUAGES:
        own = dev[dev.language == language]
        kin = dev[dev.language.isin(_ARABIC_SCRIPT) == (language in _ARABIC_SCRIPT)]
        margin, peak = _limits(kin if (kin.flagged & (kin.hate == 1)).sum() >= _THIN else dev)
        offensive, hate = (round(float(limit - margin), 3) for limit in reviews[language])
        sieves[language] = Sieve(offensive=offensive, hate=hate, peak=round(peak, 3))
        cleared = ((own.margin > margin) & (own.peak < peak))[own.kind == "ordinary"]
        structlog.get_logger().info(
            "sieve",
            language=language,
            margin=round(margin, 2),
            ordinary_cleared=round(float(cleared.mean()), 2),
        )
    files.update_manifest(folder, sieve=sieves)


def _limits(dev: pd.DataFrame) -> tuple[float, float]:
    """The margin under the review thresholds, and the peak, that clear the most without losing more than allowed."""
    caught = dev[dev.flagged & ((dev.offensive == 1) | (dev.hate == 1))]
    plain = caught[caught.kind != "made"]
    guarded = (
        (plain[plain.hate == 1], _HATE_LOST),
        (plain, _OFFENCE_LOST),
        (caught[caught.kind == "made"], _BURIED_LOST),
    )
    sieves = []
    # However much it would clear, the peak stays where it stops most abuse by itself, in any padding.
    for peak in np.nan_to_num(caught.peak.quantile([0.01, 0.02, 0.05, 0.1, 0.15])):
        margins = [
            rows.margin.where(rows.peak < peak, -99).quantile(1 - lost, "higher") for rows, lost in guarded
        ]
        sieves.append((float(np.nanmax([*margins, _LEAST_MARGIN])), float(peak)))
    ordinary = dev[dev.kind == "ordinary"] if (dev.kind == "ordinary").any() else dev
    return max(sieves, key=lambda limits: ((ordinary.margin > limits[0]) & (ordinary.peak < limits[1])).sum())
