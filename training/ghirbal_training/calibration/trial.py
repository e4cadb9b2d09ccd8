"""Judges the same posts many times over, while the models read each of them once."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from ghirbal import Moderator, Settings
from ghirbal.models.connect import connect_scorer
from ghirbal.models.format.manifest import Manifest
from ghirbal.models.scorer import Answer, Scorer
from ghirbal.schema import LANGUAGES


class RememberingScorer:
    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer
        self._rows: dict[tuple[str, str], np.ndarray] = {}

    @property
    def manifest(self) -> Manifest:
        return self._scorer.manifest

    def score(self, texts: Sequence[str], languages: Sequence[str]) -> Answer:
        windows = list(zip(texts, languages, strict=True))
        if new := [window for window in windows if window not in self._rows]:
            answer = self._scorer.score([text for text, _ in new], [language for _, language in new])
            self._rows.update(zip(new, answer.probabilities, strict=True))
        rows = np.array([self._rows[window] for window in windows], np.float32)
        return Answer(rows.reshape(-1, self.manifest.width), self.manifest)


class Trial:
    """The settings' models, under any policy. `scorers` is as for a `Moderator`."""

    def __init__(self, settings: Settings, scorers: Mapping[str, Scorer] | None = None) -> None:
        # A trial must not push the workers' scores out of the cache that they share.
        self._settings = settings.model_copy(update={"redis_url": None})
        names = {settings.routes.for_language(language).model for language in LANGUAGES}
        self._scorers = {
            name: RememberingScorer((scorers or {}).get(name) or connect_scorer(name, self._settings))
            for name in names
        }
        self.present = Moderator(self._settings, scorers=self._scorers)

    def under(self, policy: str) -> Moderator:
        """`policy` is the text of a policy file."""
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "trial.toml")).write_text(policy, encoding="utf-8")
            return Moderator(self._settings.model_copy(update={"policy": path}), scorers=self._scorers)
