"""Perspective's three addresses."""

from typing import Any

import orjson
from fastapi import APIRouter, Request, Response

from ghirbal.api.perspective.analyze import analyze
from ghirbal.api.perspective.discovery import VERSION, document
from ghirbal.api.perspective.messages import (
    AnalyzeCommentRequest,
    AnalyzeCommentResponse,
    GoogleError,
    read_request,
)
from ghirbal.api.reference import errors, operation, sample, schema_of
from ghirbal.api.refusal import Refusal
from ghirbal.api.scoring import Moderate, Scoring
from ghirbal.pipeline.moderator import Moderator
from ghirbal.settings import Settings

_EXAMPLE = {"comment": {"text": "Good morning"}, "requestedAttributes": {"TOXICITY": {}}}
_SCORE = {"value": 0.0123, "type": "PROBABILITY"}
_SAMPLE = {
    "attributeScores": {
        "TOXICITY": {"spanScores": [{"begin": 0, "end": 12, "score": _SCORE}], "summaryScore": _SCORE}
    },
    "languages": ["en"],
    "detectedLanguages": ["en"],
}


def perspective_routes(moderator: Moderator, scoring: Scoring, settings: Settings) -> APIRouter:
    routes = APIRouter()
    refusals = {
        400: "The key is wrong, the request is not valid, or an attribute cannot be scored for this comment.",
        403: "The key is missing.",
        413: f"Over {settings.check_max_bytes:,} bytes.",
        500: "The model failed on this comment.",
        503: "The model is not answering, or too many requests are waiting. Try again.",
    }

    def answer(body: bytes, moderate: Moderate) -> bytes:
        return orjson.dumps(analyze(read_request(body), moderator, moderate))

    @routes.post(
        f"/{VERSION}/comments:analyze",
        response_model=AnalyzeCommentResponse,
        response_description="A score from 0 to 1 for each attribute.",
        responses={200: sample(_SAMPLE), **errors(refusals, GoogleError)},
        openapi_extra=operation(schema_of(AnalyzeCommentRequest), _EXAMPLE, "googleKey"),
    )
    async def analyze_comment(request: Request) -> Response:
        """Scores a comment in the protocol of Google's Perspective API. Nothing is published or stored."""
        return Response(await scoring.run(request, answer), media_type="application/json")

    @routes.post(f"/{VERSION}/comments:suggestscore", include_in_schema=False)
    async def suggest_score() -> None:
        raise Refusal(501, "Ghirbal keeps no suggested scores. Turn off the client's feedback.")

    @routes.get("/$discovery/rest", include_in_schema=False)
    async def discovery(request: Request, version: str = VERSION) -> dict[str, Any]:
        if version != VERSION:
            raise Refusal(404, f"The only version is {VERSION}.")
        # Behind a proxy that ends TLS, a client told "http" would send its key in the clear.
        secure = request.headers.get("x-forwarded-proto", "").startswith("https")
        return document(str(request.base_url.replace(scheme="https") if secure else request.base_url))

    return routes
