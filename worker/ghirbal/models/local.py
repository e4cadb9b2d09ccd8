"""Scores with a model folder in this process.

The first stage, a word network and n-grams, reads every text. The encoder reads only what that cannot settle.
A model may lack any of these parts.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import compress
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from ghirbal.errors import GhirbalError, ScoringError
from ghirbal.models.correction import Correction
from ghirbal.models.engines.encoding import TextEncoder
from ghirbal.models.engines.words import WordEngine
from ghirbal.models.format import folder as files
from ghirbal.models.format.manifest import Calibration, Calibrations, Manifest, Sieve
from ghirbal.models.scorer import Answer
from ghirbal.schema import LANGUAGES, Language
from ghirbal.text.letters import fold_letters
from ghirbal.text.ngrams import Ngrams, chunks

_LANGUAGE_ROWS: dict[str, int] = {language: row for row, language in enumerate(LANGUAGES)}
TERMS = {name: place for place, name in enumerate(Calibration.model_fields)}

# No text below this is labelled offensive, so its category is not worth refining.
_SUSPECT_LOG_ODDS = -2.5
EncoderUse = Literal["unsettled", "always", "never"]


class Evidence(NamedTuple):
    """For each text, the networks' logits, and each binary head's terms of a `Calibration`."""

    logits: np.ndarray
    terms: np.ndarray

    def take(self, rows: np.ndarray) -> "Evidence":
        return Evidence(self.logits[rows], self.terms[rows])


class LocalScorer:
    """`encoder` is for measuring the stages apart: it can read every text of its languages, or none."""

    def __init__(
        self, folder: Path, device: str = "auto", threads: int = 1, encoder: EncoderUse = "unsettled"
    ) -> None:
        self.manifest = manifest = files.open_manifest(folder)
        try:
            # The other parts load while the word vectors are unzipped.
            with ThreadPoolExecutor(1) as background:
                words = background.submit(WordEngine, folder) if manifest.words else None
                self._encoder = TextEncoder(folder, manifest, device, threads) if manifest.encoder else None
                self._linear = files.read_linear(folder / files.NGRAMS) if manifest.ngrams else {}
            self._words = words.result() if words else None
            correction = folder / files.CORRECTION
            self.correction = Correction.read(correction) if correction.exists() else None
        except GhirbalError:
            raise
        except Exception as error:  # tokenizers and ONNX Runtime raise bare Exceptions
            raise GhirbalError(f"The model in {folder} is damaged or incomplete: {error}") from None
        self._binary, self._width = manifest.binary_columns, manifest.width
        self._category = manifest.columns["category"]
        single = [head.name for head in manifest.heads if head.kind == "choice"]
        single += [name for name, aspect in manifest.aspects.items() if not aspect.multi_label]
        self._choices = [manifest.columns[name] for name in single]
        self._first_weights = _weights(manifest, manifest.first_stage)
        self._full_weights = _weights(manifest, manifest.calibration)
        self._limits = np.array([_sieve_limits(manifest, language, encoder) for language in LANGUAGES])

    def score(self, texts: Sequence[str], languages: Sequence[str]) -> Answer:
        try:
            probabilities = self._score(texts, languages) if len(texts) else np.zeros((0, self._width))
            if self.correction and len(texts):
                probabilities = self.correction.apply(probabilities, texts, languages, self.manifest)
        except Exception as error:
            # A library's message may quote the text, so only its kind is passed on.
            raise ScoringError(f"{self.manifest.tag} failed with {type(error).__name__}") from None
        if not np.isfinite(probabilities).all():
            raise ScoringError(f"{self.manifest.tag} gave a score that is not a number")
        return Answer(probabilities.astype(np.float32), self.manifest)

    def respell(self, texts: Sequence[str]) -> Sequence[str]:
        return list(map(self._words.speller.respell, texts)) if self._words else texts

    def first_evidence(self, texts: Sequence[str]) -> Evidence:
        parts = [self._first_evidence(self._folded(chunk)) for chunk in chunks(texts)]
        return Evidence(*map(np.concatenate, zip(*parts, strict=True)))

    def with_encoder(self, evidence: Evidence, texts: Sequence[str], languages: Sequence[str]) -> Evidence:
        assert self._encoder
        logits, terms = self._encoder.logits(texts, languages).astype(np.float64), evidence.terms.copy()
        terms[..., TERMS["encoder"]] = logits[:, self._binary]
        return Evidence((logits + evidence.logits) / 2 if self._words else logits, terms)

    def category_ngrams(self, texts: Sequence[str]) -> np.ndarray:
        return self._linear["categories"].whole(Ngrams(self._folded(texts)))

    def _folded(self, texts: Sequence[str]) -> Sequence[str]:
        return list(map(fold_letters, texts)) if self.manifest.normalisation.arabic_as_written else texts

    def _first_evidence(self, texts: Sequence[str]) -> Evidence:
        logits, terms = (
            np.zeros((len(texts), self._width)),
            np.zeros((len(texts), len(self._binary), len(TERMS))),
        )
        terms[..., TERMS["bias"]] = 1
        if self._words:
            logits[:], strongest = self._words.run(texts)
            terms[..., TERMS["words"]] = logits[:, self._binary]
            terms[..., TERMS["lexicon"]] = strongest[:, None]
        if self._linear:
            terms[..., TERMS["ngrams"]], terms[..., TERMS["peak"]] = self._linear["tasks"].whole_and_peak(
                Ngrams(texts)
            )
        return Evidence(logits, terms)

    def _score(self, texts: Sequence[str], languages: Sequence[str]) -> np.ndarray:
        texts, language_rows = self.respell(texts), np.array([_LANGUAGE_ROWS[each] for each in languages])
        logits, terms = evidence = self.first_evidence(texts)
        log_odds, peak = (terms * self._first_weights[language_rows]).sum(2), terms[:, 0, TERMS["peak"]]
        if "sieve" in self._linear:
            # In version 1, n-grams of their own imitate the whole model.
            log_odds, peaks = self._linear["sieve"].whole_and_peak(Ngrams(texts))
            peak = peaks[:, 0]
        signs = np.column_stack([log_odds[:, 0], log_odds[:, 1], log_odds.max(1), peak])
        unsettled = (signs >= self._limits[language_rows]).any(1)
        if unsettled.any():
            whole = self.with_encoder(evidence.take(unsettled), *_where(unsettled, texts, languages))
            logits[unsettled] = whole.logits
            log_odds[unsettled] = (whole.terms * self._full_weights[language_rows[unsettled]]).sum(2)

        probabilities = sigmoid(logits)
        for columns in self._choices:
            probabilities[:, columns] = softmax(logits[:, columns])
        if not self._words:
            # Only a network knows the choices and aspects.
            probabilities[~unsettled] = np.eye(self._width)[self._category.start]
        probabilities[:, self._binary] = sigmoid(log_odds)
        suspect = unsettled | (log_odds.max(1) > _SUSPECT_LOG_ODDS if self._words else False)
        if self._linear and suspect.any():
            # The n-grams choose among the categories, and leave the share of "none" as the networks have it.
            named = slice(self._category.start + 1, self._category.stop)
            ngrams = self.manifest.category_ngrams * self.category_ngrams(*_where(suspect, texts))
            hateful = 1 - probabilities[suspect, self._category.start, None]
            probabilities[suspect, named] = softmax(logits[suspect, named] + ngrams) * hateful
        return probabilities


def _where(chosen: np.ndarray, *columns: Sequence[str]) -> list[list[str]]:
    return [list(compress(column, chosen.tolist())) for column in columns]


def _weights(manifest: Manifest, calibrations: Calibrations) -> np.ndarray:
    """By language, binary head and term."""
    return np.array(
        [
            [
                list(dict(calibrations.get(language, {}).get(head, Calibration())).values())
                for head in manifest.binary_heads
            ]
            for language in LANGUAGES
        ]
    )


def _sieve_limits(manifest: Manifest, language: Language, encoder: EncoderUse) -> list[float]:
    if encoder == "never" or not manifest.encoder or language not in manifest.encoder_languages:
        return [np.inf] * len(Sieve.model_fields)
    if encoder == "always" or language not in manifest.sieve:
        return [-np.inf] * len(Sieve.model_fields)
    return [np.inf if limit is None else limit for _, limit in manifest.sieve[language]]


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(1, keepdims=True))
    return weights / weights.sum(1, keepdims=True)
