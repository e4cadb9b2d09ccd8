"""Runs a model folder or a translator inside Triton's Python backend."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import triton_python_backend_utils as backend
from pydantic import BaseModel, ValidationError

from ghirbal.errors import GhirbalError, ModelUnavailableError
from ghirbal.models.format.folder import BUNDLED, MANIFEST
from ghirbal.models.scorer import Scorer, Translator
from ghirbal.models.translation import TRANSLATOR, LocalTranslator
from ghirbal.models.triton.entry import ANSWER, MODEL_FAILED, NOT_BUILT, PROBABILITIES, REQUEST
from ghirbal.settings import Settings

WARM_UP = ["good morning", "صباح الخير يا جماعة", "you are an idiot " * 12, "يا حمار يا كلب " * 4]


class Request(BaseModel, extra="forbid"):
    """`fingerprint` is that of the manifest which the client already holds."""

    texts: list[str]
    languages: list[str] = []
    fingerprint: str = ""


Tensors = list[Any]


class ServedModel:
    _answer: Callable[[list[Request]], list[Tensors]] | None = None
    _why_not = NOT_BUILT

    def initialize(self, args: dict[str, str]) -> None:
        """Triton reports READY once this returns, so the first slow calls happen here."""
        settings = Settings.load()
        folder = Path(args["model_repository"], args["model_version"])
        if args["model_name"] == "compact" and not (folder / MANIFEST).exists():
            folder = BUNDLED / "compact"
        if (folder / TRANSLATOR).exists():
            self._start_translator(args["model_name"], folder, settings)
        elif (folder / MANIFEST).exists():
            from ghirbal.models.local import LocalScorer

            scorer = LocalScorer(folder, settings.device, settings.threads)
            scorer.score(WARM_UP, ["en", "ar"] * 2)
            self._answer = lambda requests: _score(scorer, requests)
        else:
            # Failing here would stop the whole server, and with it the models that are built.
            backend.Logger.log_info(f"{args['model_name']} is not built, and will refuse every request.")
        if self._answer:
            backend.Logger.log_info(f"{args['model_name']} runs on {_device_in_use(settings.threads)}.")

    def _start_translator(self, name: str, folder: Path, settings: Settings) -> None:
        """A second opinion that cannot start must not stop the server."""
        try:
            translator = LocalTranslator(folder, device=settings.device, threads=settings.threads)
            translator.translate(WARM_UP[:1])
        except (GhirbalError, OSError) as error:
            self._why_not = f"{NOT_BUILT}: {error}"
            backend.Logger.log_error(f"{name} cannot start, and will refuse every request. {error}")
        else:
            self._answer = lambda requests: _translate(translator, requests)

    def execute(self, requests: list[Any]) -> list[Any]:
        try:
            return self._respond([_read(request) for request in requests])
        except Exception as error:
            if len(requests) > 1:
                # One client's bad text must not fail the others whose requests were merged with it.
                return [self.execute([request])[0] for request in requests]
            return [_refusal(_describe(error))]

    def _respond(self, requests: list[Request]) -> list[Any]:
        if self._answer is None:
            return [_refusal(self._why_not) for _ in requests]
        return [backend.InferenceResponse(tensors) for tensors in self._answer(requests)]


def _device_in_use(threads: int) -> str:
    """Each model has a process of its own, so any GPU that this one has opened is the model's."""
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        return f"the GPU, {torch.cuda.get_device_name()}"
    return f"the CPU (threads: {threads})"


def _read(request: Any) -> Request:
    return Request.model_validate_json(backend.get_input_tensor_by_name(request, REQUEST).as_numpy().item())


def _score(scorer: Scorer, requests: list[Request]) -> list[Tensors]:
    if any(len(request.texts) != len(request.languages) for request in requests):
        raise ModelUnavailableError(f"{NOT_BUILT} to translate. To score, give a language for each text.")
    probabilities, manifest = scorer.score(
        [text for request in requests for text in request.texts],
        [language for request in requests for language in request.languages],
    )
    ends = np.cumsum([len(request.texts) for request in requests])
    return [
        [
            _document(
                fingerprint=manifest.fingerprint,
                manifest=None if request.fingerprint == manifest.fingerprint else manifest.model_dump(),
            ),
            backend.Tensor(PROBABILITIES, np.ascontiguousarray(rows[None])),
        ]
        for request, rows in zip(requests, np.split(probabilities, ends[:-1]), strict=True)
    ]


def _translate(translator: Translator, requests: list[Request]) -> list[Tensors]:
    if any("languages" in request.model_fields_set for request in requests):
        raise ModelUnavailableError(f"{NOT_BUILT} to score.")
    translations = iter(translator.translate([text for request in requests for text in request.texts]))
    return [[_document(translations=[next(translations) for _ in request.texts])] for request in requests]


def _document(**fields: object) -> Any:
    return backend.Tensor(ANSWER, np.array([[orjson.dumps(fields)]], dtype=object))


def _describe(error: Exception) -> str:
    """Another library's message may quote the text, so it gives only its type."""
    if isinstance(error, ModelUnavailableError):
        return str(error)
    if isinstance(error, ValidationError):
        return f"{REQUEST} is not a JSON object with the fields {', '.join(Request.model_fields)}."
    return f"{MODEL_FAILED} ({type(error).__name__})."


def _refusal(message: str) -> Any:
    return backend.InferenceResponse(error=backend.TritonError(message))
