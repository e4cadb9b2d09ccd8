"""Sets how sure the first stage must be that a text is harmless, to answer without the encoder."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import logit

from ghirbal.logs import get_logger
from ghirbal.models.format import folder as files
from ghirbal.models.format.manifest import Sieve
from ghirbal.models.local import LocalScorer
from ghirbal_training.calibration.false_alarms import EVERYDAY
from ghirbal_training.scoring import score_posts

# What may be lost of the true offence, and of the true hate, that the whole model flags.
OFFENCE_LOST, _HATE_LOST = 0.015, 0.01
# A language with fewer such posts cannot show so small a loss, and shares the limits of all.
_THIN = 200

log = get_logger(__name__)


def set_sieve(folder: Path, dev: pd.DataFrame, whole: pd.DataFrame) -> None:
    """`whole` is `dev` as the whole model scored it."""
    scorer = LocalScorer(folder, "cpu", encoder="never")
    manifest, first = scorer.manifest, score_posts(scorer, dev)
    reviews = {
        language: {head: each.review for head, each in heads.items()}
        for language, heads in manifest.thresholds.items()
    }
    limits = pd.DataFrame([reviews[language] for language in dev.language], dev.index).add_prefix("p_")
    flagged = (whole[limits.columns] >= limits).any(axis=1)
    caught = first[flagged & ((dev.offensive == 1) | (dev.hate == 1))]

    sieves = {}
    for language in manifest.encoder_languages:
        own = caught[caught.language == language]
        own = own if len(own) >= _THIN else caught
        # The first stage flags nothing by itself.
        ceiling = min(reviews[language].values())
        offensive = min(ceiling, own.p_offensive.quantile(OFFENCE_LOST))
        hateful = own[own.hate == 1]
        hate = min(ceiling, hateful.p_hate.where(hateful.p_offensive < offensive, 1).quantile(_HATE_LOST))
        any_head, hate = logit(np.clip([offensive, hate], 1e-4, 1 - 1e-4)).round(3).tolist()
        sieves[language] = Sieve(any_head=any_head, hate=hate)
        everyday = first[(first.language == language) & first.kind.isin(EVERYDAY)]
        sent_on = (logit(everyday.p_offensive) >= any_head) | (logit(everyday.p_hate) >= hate)
        log.info("sieve", language=language, sent_to_encoder=round(float(sent_on.mean()), 2))
    files.update_manifest(folder, sieve=sieves)
