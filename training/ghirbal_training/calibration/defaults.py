"""Makes an exported model ready to serve: its fusion, its sieve and its default thresholds.

All three are fitted on development posts, through the same code that will serve.
"""

import random
from pathlib import Path

import numpy as np
import pandas as pd

from ghirbal.logs import get_logger
from ghirbal.models.format import folder as files
from ghirbal.models.format.manifest import ROOT, Manifest
from ghirbal.models.local import LocalScorer
from ghirbal.schema import Language
from ghirbal_training.calibration.false_alarms import (
    CURVE_RATES,
    EVERYDAY,
    LEAST_HARMLESS,
    point_at,
    removal_threshold,
    thresholds_at,
)
from ghirbal_training.calibration.first_stage import set_sieve
from ghirbal_training.calibration.fusion import fit_category_ngrams, fit_fusion
from ghirbal_training.calibration.thresholds import derive
from ghirbal_training.data.augment import padded
from ghirbal_training.recipe import Targets
from ghirbal_training.scoring import moderate_posts, moderator_for, score_posts, texts_for

_PADDED_SHARE = 0.1

log = get_logger(__name__)


def set_defaults(
    folder: Path, dev: pd.DataFrame, targets: dict[Language, Targets], sieve: bool = False
) -> None:
    dev = _where_judged(dev, files.read_manifest(folder))
    buried = padded(dev, int(_PADDED_SHARE * len(dev)), random.Random(0)).assign(kind="made")
    mixed = pd.concat([dev, buried], ignore_index=True)
    _set_fusion(folder, mixed)
    _set_thresholds(folder, dev, targets)
    if sieve:
        scorer = LocalScorer(folder, "cpu")
        read = mixed[mixed.language.isin(scorer.manifest.encoder_languages)]
        set_sieve(folder, read, score_posts(scorer, read))
        # Again, so that what the first stage misses counts against the targets.
        _set_thresholds(folder, dev, targets)


def _where_judged(dev: pd.DataFrame, manifest: Manifest) -> pd.DataFrame:
    """A corpus that never names a harm says only that its harmless posts lack it, which would skew that head."""
    unjudged = {head: dev.groupby("corpus")[head].transform("max") == 0 for head in manifest.binary_heads[2:]}
    return dev.assign(**{head: dev[head].mask(rows) for head, rows in unjudged.items()})


def _set_fusion(folder: Path, dev: pd.DataFrame) -> None:
    scorer = LocalScorer(folder, "cpu")
    manifest = scorer.manifest
    dev = dev.assign(text=scorer.respell(texts_for(manifest.normalisation, dev)))
    first = scorer.first_evidence(dev.text.tolist())
    changes: dict[str, object] = {}
    if manifest.words or manifest.ngrams:
        changes["first_stage"] = fit_fusion(first, dev, manifest)
    if manifest.encoder:
        rows = np.flatnonzero(dev.language.isin(manifest.encoder_languages))
        read = dev.iloc[rows]
        whole = scorer.with_encoder(first.take(rows), read.text.tolist(), read.language.tolist())
        changes["calibration"] = fit_fusion(whole, read, manifest)
    if manifest.ngrams:
        evidence, posts = (first, dev) if manifest.words else (whole, read)
        changes["category_ngrams"] = fit_category_ngrams(evidence, posts, scorer)
    files.update_manifest(folder, **changes)


def _set_thresholds(folder: Path, dev: pd.DataFrame, targets: dict[Language, Targets]) -> None:
    scorer = LocalScorer(folder, "cpu")
    scored = moderate_posts(moderator_for(scorer), dev)
    outcomes = derive(scored.assign(kind=scored.kind.replace("random", "labelled")), targets)
    # Other harmless posts were picked for looking offensive, so they serve only where there are no random ones.
    harmless = all_harmless = scored[scored[ROOT] == 0]
    if (everyday := harmless.kind.isin(EVERYDAY)).sum() >= LEAST_HARMLESS:
        harmless = harmless[everyday]

    thresholds, curve = {}, {}
    for language, outcome in outcomes.items():
        thresholds[language] = outcome.thresholds
        if len(harmless):
            own = harmless[harmless.language == language]
            own = own if len(own) >= LEAST_HARMLESS and language != "und" else harmless
            labels = {head: each.label for head, each in outcome.thresholds.items()}
            curve[language] = tuple(point_at(rate, own, labels, scorer.manifest) for rate in CURVE_RATES)
            if rate := targets[language].false_alarms:
                judged = all_harmless[(all_harmless.language == language) & (language != "und")]
                remove = removal_threshold(judged, targets[language].wrongly_removed)
                thresholds[language] = thresholds_at(
                    point_at(rate, own, labels, scorer.manifest), labels, remove
                )
        log.info("thresholds", language=language, **dict(thresholds[language][ROOT]))
    files.update_manifest(folder, thresholds=thresholds, curve=curve)
