"""Perspective's request, answer and errors."""

import json
from contextlib import suppress
from typing import Annotated, Any, Literal

import pyjson5
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from ghirbal.api.refusal import Refusal
from ghirbal.errors import BadRecordError, describe_invalid
from ghirbal.pipeline.parse import load_record

ErrorType = Literal[
    "INVALID_REQUEST",
    "COMMENT_EMPTY",
    "COMMENT_TOO_LONG",
    "NO_REQUESTED_ATTRIBUTES",
    "LANGUAGE_DETECTION_FAILED",
    "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE",
]


class Message(BaseModel):
    """As in any Google API, a field may be spelt `clientToken` or `client_token`, and null is the same as absent."""

    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, coerce_numbers_to_str=True)


class TextEntry(Message):
    text: str | None = None
    type: Literal["TEXT_TYPE_UNSPECIFIED", "PLAIN_TEXT", "HTML"] | None = None


class AttributeParameters(Message):
    score_type: Literal["SCORE_TYPE_UNSPECIFIED", "PROBABILITY"] | None = None
    score_threshold: float | None = Field(None, description="Scores below it are left out.")


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


class AnalyzeCommentRequest(Message):
    comment: TextEntry | None = Field(None, description="Required: the text to score.")
    requested_attributes: dict[str, AttributeParameters | None] | None = Field(
        None, max_length=64, description="Required: the attributes to score, such as TOXICITY."
    )
    languages: Annotated[list[str] | None, BeforeValidator(_as_list)] = Field(
        None, max_length=64, description="One must be supported. The text is read in whichever it is written."
    )
    span_annotations: bool | None = Field(None, description="Also score each sentence.")
    drop_unsupported_attributes: bool | None = Field(
        None, description="Leave out an attribute that cannot be scored in this language, instead of failing."
    )
    do_not_store: bool | None = Field(None, description="No comment is stored, whatever this says.")
    client_token: str | None = Field(None, description="Comes back in the answer.")


class Score(Message):
    value: float
    type: Literal["PROBABILITY"]


class SpanScore(Message):
    begin: int = Field(description="In UTF-16 code units, as JavaScript counts.")
    end: int = Field(description="The first unit after the span.")
    score: Score


class AttributeScores(Message):
    summary_score: Score | None = None
    span_scores: list[SpanScore] = []


class AnalyzeCommentResponse(Message):
    attribute_scores: dict[str, AttributeScores]
    languages: list[str] = Field(description="Those of the request, or else the one detected.")
    detected_languages: list[str]
    client_token: str | None = None


class Status(Message):
    code: int
    message: str
    status: str
    details: list[dict[str, Any]] = Field([], description="The first has `errorType`, such as COMMENT_EMPTY.")


class GoogleError(Message):
    error: Status


def read_request(body: bytes) -> AnalyzeCommentRequest:
    with suppress(ValidationError):
        return AnalyzeCommentRequest.model_validate_json(body)
    try:
        # Half an emoji, where a client has cut a comment short, becomes one "?" and moves no span.
        strict = json.dumps(_load_leniently(body), ensure_ascii=False).encode(errors="replace")
        return AnalyzeCommentRequest.model_validate_json(strict)
    except BadRecordError as error:
        raise invalid(f"Invalid JSON payload received: {error}.") from None
    except ValidationError as error:
        raise invalid(f"Invalid request: {describe_invalid(error)}.") from None


def invalid(message: str, error_type: ErrorType = "INVALID_REQUEST", **more: object) -> Refusal:
    details = {"@type": "type.googleapis.com/google.commentanalyzer.v1alpha1.Error", "errorType": error_type}
    return Refusal(400, message, details=details | more)


def _load_leniently(body: bytes) -> object:
    try:
        return load_record(body)
    except BadRecordError as error:
        # Google takes keys without quotes, and Perspective's own first example has them.
        try:
            return pyjson5.decode_utf8(body)
        except (pyjson5.Json5Exception, ValueError):
            raise error from None
