"""`POST /v1/posts`: the way onto the posts topic for a platform with no Kafka client."""

import uuid

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from ghirbal.api.body import read_posts
from ghirbal.api.publishing import Publishing
from ghirbal.api.reference import posts_operation, refusals, sample
from ghirbal.broker.records import Record
from ghirbal.settings import Settings
from ghirbal.stream.publish import post_record


class Receipt(BaseModel):
    post_ids: list[str] = Field(description="Each post's id, in order. A post that had none is given one.")


def post_routes(publishing: Publishing, settings: Settings) -> APIRouter:
    routes = APIRouter()

    def records_in(body: bytes) -> list[Record]:
        posts, _ = read_posts(body, settings)
        for post in posts:
            # Without one, the caller could not tell which decision or verdict is this post's.
            if post.id is None:
                post.id = uuid.uuid4().hex
        return [post_record(post, settings) for post in posts]

    @routes.post(
        "/v1/posts",
        status_code=202,
        response_description="Kafka has every post.",
        responses={202: sample({"post_ids": ["42"]}), **refusals(settings, "post", "Kafka did not confirm")},
        openapi_extra=posts_operation(settings),
    )
    async def publish(request: Request) -> Receipt:
        """Puts one post, or an array of posts, on the posts topic, for the worker to judge and flag."""
        records = await publishing.run(request, records_in)
        return Receipt(post_ids=[record.key.decode() for record in records if record.key])

    return routes
