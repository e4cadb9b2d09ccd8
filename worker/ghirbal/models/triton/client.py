"""Scores and translates through Triton, over gRPC."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import orjson
import tritonclient.grpc as triton
from pydantic import ValidationError

from ghirbal.errors import GhirbalError, ModelUnavailableError, ScoringError, describe_invalid
from ghirbal.models.format.folder import missing_model
from ghirbal.models.format.manifest import Manifest
from ghirbal.models.scorer import Answer
from ghirbal.models.translation import missing_translator
from ghirbal.models.triton.entry import ANSWER, MODEL_FAILED, NOT_BUILT, PROBABILITIES, REQUEST
from ghirbal.settings.models import ModelServerSettings

MIN_REQUEST_CHARS, MAX_REQUEST_CHARS = 2**8, 2**18
CHANNEL = [
    ("grpc.max_send_message_length", triton.MAX_GRPC_MESSAGE_SIZE),
    ("grpc.max_receive_message_length", triton.MAX_GRPC_MESSAGE_SIZE),
    # By default gRPC comes to wait two minutes between tries, long after the server is back.
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 2000),
    # Drops a connection whose host has vanished. Triton refuses pings that come more often.
    ("grpc.keepalive_time_ms", 300_000),
]


class TritonScorer:
    def __init__(self, model: str, settings: ModelServerSettings) -> None:
        self._endpoint = _Endpoint(model, settings, missing_model(model, settings.model_repository))
        self._manifest: Manifest | None = None

    @property
    def manifest(self) -> Manifest:
        return self._manifest or self.score([], []).manifest

    def score(self, texts: Sequence[str], languages: Sequence[str]) -> Answer:
        for _ in range(3):
            answers = [self._ask(texts[part], languages[part]) for part in self._endpoint.parts(texts)]
            if len({answer.manifest.fingerprint for answer in answers}) == 1:
                return Answer(
                    np.concatenate([answer.probabilities for answer in answers]), answers[0].manifest
                )
        raise ModelUnavailableError(f"{self._endpoint} keeps changing in the middle of a batch.")

    def _ask(self, texts: Sequence[str], languages: Sequence[str]) -> Answer:
        manifest = self._manifest
        fingerprint = manifest.fingerprint if manifest else ""
        result, answer = self._endpoint.call(
            texts=list(texts), languages=list(languages), fingerprint=fingerprint
        )
        # A new manifest comes with the scores themselves, so no swap can fall between the two.
        if manifest is None or answer["fingerprint"] != fingerprint:
            try:
                manifest = self._manifest = Manifest.model_validate(answer["manifest"])
            except ValidationError as error:
                raise GhirbalError(
                    f"{self._endpoint} has a bad manifest: {describe_invalid(error)}"
                ) from None
        return Answer(result.as_numpy(PROBABILITIES).reshape(len(texts), manifest.width), manifest)


class TritonTranslator:
    def __init__(self, name: str, settings: ModelServerSettings) -> None:
        self._endpoint = _Endpoint(name, settings, missing_translator(name, settings.model_repository))

    def translate(self, texts: Sequence[str]) -> list[str]:
        answers = [self._endpoint.call(texts=list(texts[part]))[1] for part in self._endpoint.parts(texts)]
        return [translation for answer in answers for translation in answer["translations"]]


class _Endpoint:
    """One model of one server. A request's size follows the model's speed, so that it fits the deadline."""

    def __init__(self, model: str, settings: ModelServerSettings, missing: GhirbalError) -> None:
        self._model = model
        self._url = settings.triton_url
        self._timeout = settings.triton_timeout_seconds
        self._missing: GhirbalError | None = missing
        self._request_chars = 2**12
        if bool(settings.triton_key_file) != bool(settings.triton_cert_file):
            raise GhirbalError("Set both triton_cert_file and triton_key_file, or neither.")
        self._client = triton.InferenceServerClient(
            self._url,
            ssl=settings.triton_tls or bool(settings.triton_ca_file or settings.triton_cert_file),
            root_certificates=settings.triton_ca_file,
            private_key=settings.triton_key_file,
            certificate_chain=settings.triton_cert_file,
            channel_args=CHANNEL,
        )

    def __str__(self) -> str:
        return f"'{self._model}' on Triton at {self._url}"

    def parts(self, texts: Sequence[str]) -> Iterator[slice]:
        """At least one, since a request with no texts still tells which model is there."""
        start = chars = 0
        for end, text in enumerate(texts):
            if chars >= self._request_chars:
                yield slice(start, end)
                start, chars = end, 0
            chars += len(text) + 1
        yield slice(start, None)

    def call(self, **fields: Any) -> tuple[triton.InferResult, dict[str, Any]]:
        try:
            document = orjson.dumps(fields)
        except orjson.JSONEncodeError:
            raise ScoringError("A text is not valid Unicode.") from None
        request = triton.InferInput(REQUEST, [1, 1], "BYTES")
        request.set_data_from_numpy(np.array([[document]], dtype=object))
        started = time.monotonic()
        try:
            result = self._client.infer(self._model, [request], client_timeout=self._timeout)
        except triton.InferenceServerException as error:
            raise self._explain(error) from None
        self._missing = None
        self._resize(len(document), time.monotonic() - started)
        return result, orjson.loads(result.as_numpy(ANSWER).item())

    def _resize(self, size: int, seconds: float) -> None:
        if seconds > self._timeout / 4:
            self._request_chars = max(self._request_chars // 2, MIN_REQUEST_CHARS)
        elif seconds < self._timeout / 16 and size >= self._request_chars:
            self._request_chars = min(self._request_chars * 2, MAX_REQUEST_CHARS)

    def _explain(self, error: triton.InferenceServerException) -> GhirbalError:
        message = error.message() or error.status()
        if MODEL_FAILED in message:
            return ScoringError(f"{self}: {message}")
        if self._missing and f"{NOT_BUILT}: " in message:
            return GhirbalError(f"{self} could not start: {message.partition(f'{NOT_BUILT}: ')[2]}")
        # A model that has answered before is more likely being reloaded than gone.
        if self._missing and (NOT_BUILT in message or "unknown model" in message):
            return GhirbalError(f"{self._missing}\nThen have Triton at {self._url} load it.")
        if error.status() == "StatusCode.DEADLINE_EXCEEDED":
            self._request_chars = MIN_REQUEST_CHARS
        return ModelUnavailableError(f"{self} is unavailable: {message}")
