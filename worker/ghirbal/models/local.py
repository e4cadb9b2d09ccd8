"""Scores with a model folder in this process: the sieve, then the encoder and the n-grams, fused."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ghirbal.errors import GhirbalError, ScoringError
from ghirbal.models.engines.encoding import TextEncoder
from ghirbal.models.format import folder as files
from ghirbal.models.format.manifest import Calibration, Manifest
from ghirbal.models.scorer import Answer
from ghirbal.schema import LANGUAGES
from ghirbal.text.ngrams import Ngrams

_LANGUAGE_ROWS: dict[str, int] = {language: row for row, language in enumerate(LANGUAGES)}


class Evidence(NamedTuple):
    """The encoder's logits; for each text and binary head, the terms that a `Calibration` weighs; category logits."""

    logits: np.ndarray
    terms: np.ndarray
    categories: np.ndarray | float


class LocalScorer:
    def __init__(self, folder: Path, device: str = "auto", threads: int = 1, sieve: bool = True) -> None:
        self.manifest = manifest = files.open_manifest(folder)
        self._binary = manifest.binary_columns
        self._sifts = sieve and bool(manifest.sieve)
        try:
            self._encoder = TextEncoder(folder, manifest, device, threads)
            self.linear = files.read_linear(folder / files.NGRAMS) if manifest.ngrams else {}
        except GhirbalError:
            raise
        except Exception as error:  # tokenizers and ONNX Runtime raise bare Exceptions
            raise GhirbalError(f"The model in {folder} is damaged or incomplete: {error}") from None
        self._weights = np.array(
            [
                [
                    list(
                        manifest.calibration.get(language, {}).get(head, Calibration()).model_dump().values()
                    )
                    for head in manifest.binary_heads
                ]
                for language in LANGUAGES
            ]
        )
        sieves = [manifest.sieve.get(language) for language in LANGUAGES]
        self._sieve_limits = np.array(
            [[each.offensive, each.hate, each.peak] if each else [-np.inf] * 3 for each in sieves]
        )

    def score(self, texts: Sequence[str], languages: Sequence[str]) -> Answer:
        try:
            probabilities = self._score(texts, np.array([_LANGUAGE_ROWS[each] for each in languages], int))
        except Exception as error:
            # A library's message may quote the text, so only its kind is passed on.
            raise ScoringError(f"{self.manifest.tag} failed with {type(error).__name__}") from None
        if not np.isfinite(probabilities).all():
            raise ScoringError(f"{self.manifest.tag} gave a score that is not a number")
        return Answer(probabilities, self.manifest)

    def sift(self, texts: Sequence[str]) -> np.ndarray:
        """The sieve's guess at each text's offensive and hate log-odds, and its peak of offence."""
        whole, peak = self.linear["sieve"].whole_and_peak(Ngrams(texts))
        return np.column_stack([whole, peak[:, 0]])

    def evidence(self, texts: Sequence[str], languages: Sequence[str]) -> Evidence:
        logits = self._encoder.logits(texts, languages)
        terms = np.zeros((len(texts), len(self._binary), len(Calibration.model_fields)))
        terms[..., 0], terms[..., 1] = 1, logits[:, self._binary]
        if not self.linear:
            return Evidence(logits, terms, 0.0)
        ngrams = Ngrams(texts)
        terms[..., 2], terms[..., 3] = self.linear["tasks"].whole_and_peak(ngrams)
        return Evidence(logits, terms, self.linear["categories"].whole(ngrams))

    def _score(self, texts: Sequence[str], languages: np.ndarray) -> np.ndarray:
        probabilities = np.zeros((len(texts), self.manifest.width), np.float32)
        rest = np.arange(len(texts))
        if self._sifts and len(texts):
            guesses = self.sift(texts)
            probabilities[:, self._binary[:2]] = sigmoid(guesses[:, :2])
            probabilities[:, self.manifest.columns["category"].start] = 1
            rest = np.flatnonzero((guesses >= self._sieve_limits[languages]).any(1))
        if len(rest):
            evidence = self.evidence(
                [texts[row] for row in rest.tolist()], [LANGUAGES[each] for each in languages[rest]]
            )
            probabilities[rest] = fuse(evidence, self._weights[languages[rest]], self.manifest)
        return probabilities


def fuse(evidence: Evidence, weights: np.ndarray, manifest: Manifest) -> np.ndarray:
    logits, columns = evidence.logits.astype(np.float64), manifest.columns
    probabilities = sigmoid(logits)
    probabilities[:, manifest.binary_columns] = sigmoid((evidence.terms * weights).sum(2))
    choices = [head.name for head in manifest.heads if head.kind == "choice"]
    for name in choices + [name for name, aspect in manifest.aspects.items() if not aspect.multi_label]:
        probabilities[:, columns[name]] = softmax(logits[:, columns[name]])
    # The n-grams choose among the categories, and leave the share of "none" as the encoder has it.
    category = probabilities[:, columns["category"]]
    named = logits[:, columns["category"]][:, 1:] + manifest.category_ngrams * evidence.categories
    category[:, 1:] = softmax(named) * (1 - category[:, :1])
    return probabilities


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(1, keepdims=True))
    return weights / weights.sum(1, keepdims=True)
