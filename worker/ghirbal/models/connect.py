"""Builds the scorer or translator that the settings ask for."""

from ghirbal.models.folder import find_model
from ghirbal.models.local import LocalScorer
from ghirbal.models.scorer import Scorer, Translator
from ghirbal.models.settings import ModelServerSettings


def connect_scorer(model: str, settings: ModelServerSettings) -> Scorer:
    return LocalScorer(find_model(model, settings.model_repository), settings.device, settings.threads)


def connect_translator(name: str, settings: ModelServerSettings) -> Translator:
    raise NotImplementedError
