"""Builds the scorer or translator that the settings ask for, importing only what it needs."""

from pathlib import Path

from ghirbal.models.format.folder import MANIFEST, find_model
from ghirbal.models.scorer import Scorer, Translator
from ghirbal.models.translation import TRANSLATOR, LocalTranslator, find_translator
from ghirbal.settings.models import ModelServerSettings


def connect_scorer(model: str, settings: ModelServerSettings) -> Scorer:
    """Opens no connection: a server that is down, or lacks the model, shows at the first call."""
    scorer: Scorer
    if settings.triton_url and not _is_folder(model, MANIFEST):
        from ghirbal.models.triton.client import TritonScorer

        scorer = TritonScorer(model, settings)
    else:
        from ghirbal.models.local import LocalScorer

        scorer = LocalScorer(find_model(model, settings.model_repository), settings.device, settings.threads)
    if settings.redis_url:
        from ghirbal.models.cache import CachedScorer

        scorer = CachedScorer(scorer, settings)
    return scorer


def connect_translator(name: str, settings: ModelServerSettings) -> Translator:
    if settings.triton_url and not _is_folder(name, TRANSLATOR):
        from ghirbal.models.triton.client import TritonTranslator

        return TritonTranslator(name, settings)
    folder = find_translator(name, settings.model_repository)
    return LocalTranslator(folder, device=settings.device, threads=settings.threads)


def _is_folder(model: str, marker: str) -> bool:
    """Triton knows models by name alone, so a folder of this machine's always runs in-process."""
    return Path(model).name != model or (model != "compact" and (Path(model) / marker).is_file())
