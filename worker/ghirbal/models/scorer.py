"""What the moderator asks of a model, wherever it runs."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from ghirbal.models.format.manifest import Manifest


class Answer(NamedTuple):
    """One float32 row of probabilities for each text, and the manifest of the model that gave them."""

    probabilities: np.ndarray
    manifest: Manifest


class Scorer(Protocol):
    @property
    def manifest(self) -> Manifest:
        """The manifest of the model that answered last."""

    def score(self, texts: Sequence[str], languages: Sequence[str]) -> Answer:
        """Scores normalised windows; there may be none. Raises ScoringError or ModelUnavailableError."""


class Translator(Protocol):
    def translate(self, texts: Sequence[str]) -> list[str]:
        """Raises ScoringError or ModelUnavailableError."""
