"""The endpoints for programs: `POST /v1/check` and `GET /healthz`."""

from typing import Any

import orjson
from anyio import to_thread
from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import BaseModel

from ghirbal.errors import BadRecordError, GhirbalError
from ghirbal.pipeline.moderator import Moderator
from ghirbal.pipeline.parse import load_record, post_from_object
from ghirbal.schema import Decision, Post
from ghirbal.settings import Settings


class Refusal(BaseModel):
    detail: str


def api_routes(moderator: Moderator, settings: Settings) -> APIRouter:
    routes = APIRouter()
    refusals: dict[int | str, dict[str, Any]] = {
        413: {"description": f"Over {settings.check_max_bytes:,} bytes or {settings.check_max_posts} posts."},
        422: {"model": Refusal, "description": "The body, or one item of the batch, is not a post."},
        503: {"model": Refusal, "description": "The model is not answering. Try again."},
    }

    def judge(body: bytes) -> bytes:
        try:
            value = load_record(body, exact=True)
            if not isinstance(value, list):
                return moderator.moderate([post_from_object(value, settings)])[0].to_json()
            return orjson.dumps(moderator.moderate(_batch(value, settings)))
        except BadRecordError as error:
            raise HTTPException(422, f"Not a post: {error}.") from None
        except GhirbalError as error:
            raise HTTPException(503, str(error), {"Retry-After": "1"}) from None

    @routes.post(
        "/v1/check",
        response_model=Decision | list[Decision],
        response_description="The decision, or for a batch the decisions in the same order.",
        responses=refusals,
        openapi_extra={"requestBody": _request_body(settings)},
    )
    async def check(request: Request) -> Response:
        """Judges one post, or an array of posts. Nothing is published or stored."""
        body = await request.body()
        decisions = await to_thread.run_sync(judge, body, limiter=request.app.state.model_threads)
        return Response(decisions, media_type="application/json")

    @routes.get(
        "/healthz", response_description="Every route's model answers.", responses={503: refusals[503]}
    )
    def health() -> dict[str, str]:
        """Scores a known text on every route. It needs no sign-in, and does not depend on the queue."""
        try:
            moderator.check_models()
        except GhirbalError:
            raise HTTPException(503, "The model is not answering.") from None
        return {"status": "ok"}

    return routes


def _batch(values: list[object], settings: Settings) -> list[Post]:
    if len(values) > settings.check_max_posts:
        raise HTTPException(413, f"A batch may have {settings.check_max_posts} posts, not {len(values):,}.")
    posts = []
    for number, value in enumerate(values, 1):
        try:
            posts.append(post_from_object(value, settings))
        except BadRecordError as error:
            raise HTTPException(422, f"Item {number} is not a post: {error}.") from None
    return posts


def _request_body(settings: Settings) -> dict[str, Any]:
    """Written out because the body is read as a record of `posts` is, by the settings' field names."""
    post = {
        "type": "object",
        "required": [settings.text_field],
        "properties": {
            settings.text_field: {"type": ["string", "null"]},
            settings.id_field: {"type": ["string", "integer"]},
        },
    }
    batch = {"type": "array", "items": post, "maxItems": settings.check_max_posts}
    example = {settings.id_field: "42", settings.text_field: "Good morning"}
    return {
        "required": True,
        "content": {"application/json": {"schema": {"oneOf": [post, batch]}, "example": example}},
    }
