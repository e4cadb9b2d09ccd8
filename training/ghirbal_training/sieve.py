"""Teaches n-grams to imitate the whole model, and sets how sure they must be to answer in its place."""

from pathlib import Path

import numpy as np
import pandas as pd
import structlog
from scipy.special import logit

from ghirbal.models import folder as files
from ghirbal.models.local import LocalScorer
from ghirbal.models.manifest import Sieve
from ghirbal.schema import LANGUAGES, TASKS
from ghirbal_training.linear import Features
from ghirbal_training.scoring import chunks, score_posts

# Of the true hate, and of the true offence, that the whole model flags. The promise is 1% of hate; the rest
# is room for posts unlike the development set.
_HATE_LOST = 0.004
_OFFENCE_LOST = 0.015
_LEAST_MARGIN = 0.1
_THIN = 100


def add_sieve(folder: Path, teaching: pd.DataFrame, dev: pd.DataFrame) -> None:
    """`dev` includes posts buried in padding (kind `made`): those set the limit on the peak."""
    whole_model = LocalScorer(folder, "cpu")
    taught = score_posts(whole_model, teaching.drop_duplicates("text"))
    features = Features(taught.text.tolist(), bits=20)
    sieve = features.model(
        [features.imitate(logit(taught[f"p_{task}"].to_numpy().clip(2e-4, 0.95))) for task in TASKS]
    )
    files.write_linear(folder / files.NGRAMS, whole_model.linear | {"sieve": sieve})

    dev = score_posts(whole_model, dev)
    whole_model.linear["sieve"] = sieve
    guesses = np.vstack([whole_model.sift(part.text.tolist()) for part in chunks(dev)])
    reviews = {
        language: [logit(max(each[task].review, 1e-4)) for task in TASKS]
        for language, each in whole_model.manifest.thresholds.items()
    }
    limits = np.array([reviews[language] for language in dev.language])
    dev = dev.assign(
        flagged=(logit(dev[["p_offensive", "p_hate"]].to_numpy()) >= limits).any(1),
        margin=(limits - guesses[:, :2]).min(1),
        peak=guesses[:, 2],
    )
    meshes = {}
    for language in LANGUAGES:
        own = dev[dev.language == language]
        margin, peak = _mesh(own if (own.flagged & (own.offensive == 1)).sum() >= _THIN else dev)
        offensive, hate = (round(float(limit - margin), 3) for limit in reviews[language])
        meshes[language] = Sieve(offensive=offensive, hate=hate, peak=round(peak, 3))
        cleared = ((own.margin > margin) & (own.peak < peak))[own.kind == "ordinary"]
        structlog.get_logger().info(
            "sieve", language=language, margin=round(margin, 2), ordinary_cleared=cleared.mean()
        )
    files.update_manifest(folder, sieve=meshes)


def _mesh(dev: pd.DataFrame) -> tuple[float, float]:
    """The least margin under the review thresholds, then the highest peak, that lose no more than is allowed."""
    caught = dev[dev.flagged & ((dev.offensive == 1) | (dev.hate == 1))]
    plain, buried = caught[caught.kind != "made"], caught[caught.kind == "made"]
    margins = plain.margin[plain.hate == 1].quantile(1 - _HATE_LOST), plain.margin.quantile(1 - _OFFENCE_LOST)
    margin = float(np.nanmax([*margins, _LEAST_MARGIN]))
    # The peak must stop buried abuse by itself, whatever the padding does to the score of the whole.
    peak = buried.peak.quantile(0.2) if len(buried) else plain.peak.quantile(0.2)
    return margin, float(np.nan_to_num(peak))
