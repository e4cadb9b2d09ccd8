"""Sends each window to its route's model, and finds the one at fault when a batch fails."""

import secrets
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from ghirbal.errors import ModelUnavailableError, ScoringError
from ghirbal.models.connect import connect_scorer, connect_translator
from ghirbal.models.format.manifest import Manifest
from ghirbal.models.scorer import Scorer
from ghirbal.pipeline.prepare import Window
from ghirbal.pipeline.reconcile import reconcile_scores
from ghirbal.schema import LANGUAGES, Language
from ghirbal.settings import Settings, Translation
from ghirbal.text.letters import as_written
from ghirbal.text.normalise import normalise
from ghirbal.text.windows import windows


class Prediction(NamedTuple):
    """What one model made of one window, or of its translation. `scores` are those of the binary heads."""

    scores: list[float]
    probabilities: list[float]
    manifest: Manifest
    language: Language
    translated: bool = False


# Rude enough to get past the sieve, which would otherwise answer for a broken encoder.
_PROBE = Window("good morning, you stupid idiot", "en")


class Router:
    def __init__(self, settings: Settings, scorers: Mapping[str, Scorer]) -> None:
        self._routes = {language: settings.routes.for_language(language) for language in LANGUAGES}
        translations = [route.translation for route in self._routes.values() if route.translation]
        models = [route.model for route in self._routes.values()] + [each.model for each in translations]
        self.scorers = {
            name: scorers.get(name) or connect_scorer(name, settings) for name in dict.fromkeys(models)
        }
        self._translators = {
            name: connect_translator(name, settings) for name in {each.translator for each in translations}
        }

    def manifest_for(self, language: Language) -> Manifest:
        return self.scorers[self._routes[language].model].manifest

    def wants_spellings(self) -> bool:
        return bool(self._translators) or any(map(_reads_spellings, self.scorers.values()))

    def costly_languages(self) -> set[Language]:
        """Those whose text would skip an encoder, and nothing else, if it were sent as `und`."""
        route, manifest = self._routes["und"], self.manifest_for("und")
        if route.translation or not manifest.encoder or "und" in manifest.encoder_languages:
            return set()
        return {language for language in manifest.encoder_languages if self._routes[language] == route}

    def check(self) -> None:
        """Raises ModelUnavailableError unless every model answers."""
        for model in self.scorers:
            _probe(partial(self._score, model))
        for translator in self._translators:
            _probe(partial(self._translate, translator))

    def predict(self, batch: Sequence[Window]) -> dict[Window, list[Prediction | None]]:
        """Every prediction of each window. None stands for one that failed because of the window itself."""
        by_model: dict[str, list[Window]] = defaultdict(list)
        by_translation: dict[Translation, list[Window]] = defaultdict(list)
        for window in batch:
            route = self._routes[window.language]
            by_model[route.model].append(window)
            if route.translation and route.translation.language != window.language:
                by_translation[route.translation].append(window)

        predictions: dict[Window, list[Prediction | None]] = {}
        for model, group in by_model.items():
            predictions.update(zip(group, ([each] for each in self._isolating(model, group)), strict=True))
        for translation, group in by_translation.items():
            for window, more in zip(group, self._predict_translated(translation, group), strict=True):
                predictions[window] += more
        return predictions

    def _predict_translated(
        self, translation: Translation, group: list[Window]
    ) -> list[list[Prediction | None]]:
        texts = _isolate(partial(self._translate, translation.translator), group)
        parts = [
            [
                Window(part, translation.language, as_written(part, text or ""))
                for part in windows(normalise(text or ""))
            ]
            for text in texts
        ]
        found = iter(self._isolating(translation.model, [part for each in parts for part in each]))
        predictions = [
            [(one := next(found)) and one._replace(translated=True) for _ in each] for each in parts
        ]
        return [[None] if text is None else each for text, each in zip(texts, predictions, strict=True)]

    def _isolating(self, model: str, group: list[Window]) -> list[Prediction | None]:
        return _isolate(partial(self._score, model), group)

    def _translate(self, translator: str, batch: Sequence[Window]) -> list[str]:
        return self._translators[translator].translate([window.written or window.text for window in batch])

    def _score(self, model: str, batch: Sequence[Window]) -> list[Prediction]:
        languages = [window.language for window in batch]
        scorer = self.scorers[model]
        spelt = _reads_spellings(scorer)
        texts = [(spelt and window.written) or window.text for window in batch]
        probabilities, manifest = scorer.score(texts, languages)
        if manifest.normalisation.arabic_as_written != spelt:
            raise ModelUnavailableError(f"{manifest.tag} has just replaced a model that reads other text.")
        return [
            Prediction(scores, row, manifest, language)
            for scores, row, language in zip(
                reconcile_scores(probabilities, manifest).tolist(),
                probabilities.tolist(),
                languages,
                strict=True,
            )
        ]


def _reads_spellings(scorer: Scorer) -> bool:
    return scorer.manifest.normalisation.arabic_as_written


def _isolate[Result](
    call: Callable[[Sequence[Window]], list[Result]], batch: Sequence[Window]
) -> list[Result | None]:
    """Halves a failing batch down to the windows at fault.

    One is blamed only if a known good text succeeds right after it and it then fails again: otherwise a
    broken model would send the whole stream to review.
    """
    try:
        return list(call(batch))
    except ScoringError:
        _probe(call)
    if len(batch) > 1:
        middle = len(batch) // 2
        return _isolate(call, batch[:middle]) + _isolate(call, batch[middle:])
    try:
        return list(call(batch))
    except ScoringError:
        _probe(call)
        return [None]


def _probe(call: Callable[[Sequence[Window]], object]) -> None:
    try:
        # A number makes the text new each time, so that no cache can answer for a broken model.
        call([_PROBE._replace(text=f"{_PROBE.text} {secrets.randbelow(10**9)}")])
    except ScoringError as error:
        raise ModelUnavailableError(f"The model fails on a known good text: {error}") from None
