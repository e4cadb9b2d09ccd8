"""`POST /v1/check` and `GET /healthz`."""

import orjson
from fastapi import APIRouter, Request, Response

from ghirbal.api.body import read_posts
from ghirbal.api.reference import errors, posts_operation, refusals, sample
from ghirbal.api.refusal import Refusal
from ghirbal.api.scoring import Moderate, Scoring
from ghirbal.errors import GhirbalError
from ghirbal.pipeline.moderator import Moderator
from ghirbal.schema import Decision
from ghirbal.settings import Settings

_SAMPLE = {
    "schema_version": 1,
    "decision_id": "9b1c0e5a7d3f4c21a8e6b0d2f4c7a913",
    "post_id": "42",
    "action": "allow",
    "reasons": [],
    "language": "en",
    "labels": {"offensive": False, "hate": False, "category": None},
    "scores": {"offensive": 0.0123, "hate": 0.0008},
    "model": "compact@3f9a1c",
    "policy": "default@77b0e2",
    "decided_at": "2027-01-02T10:00:00.000Z",
    "source": None,
    "thresholds": None,
    "aspects": None,
}


def check_routes(moderator: Moderator, scoring: Scoring, settings: Settings) -> APIRouter:
    routes = APIRouter()

    def judge(body: bytes, moderate: Moderate) -> bytes:
        posts, is_batch = read_posts(body, settings)
        decisions = moderate(posts)
        return orjson.dumps(decisions if is_batch else decisions[0])

    @routes.post(
        "/v1/check",
        response_model=Decision | list[Decision],
        response_description="The decision, or for a batch the decisions in the same order.",
        responses={200: sample(_SAMPLE), **refusals(settings, "post", "The model is not answering")},
        openapi_extra=posts_operation(settings),
    )
    async def check(request: Request) -> Response:
        """Judges one post, or an array of posts. Nothing is published or stored."""
        return Response(await scoring.run(request, judge), media_type="application/json")

    @routes.get(
        "/healthz",
        response_description="Every route's model answers.",
        responses={200: sample({"status": "ok"}), **errors({503: "The model is not answering."})},
    )
    def health() -> dict[str, str]:
        """Scores a known text on every route. It needs no key, and does not depend on the queue."""
        try:
            moderator.check_models()
        except GhirbalError:
            raise Refusal(503, "The model is not answering.") from None
        return {"status": "ok"}

    return routes
