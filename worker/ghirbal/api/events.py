"""`POST /v1/events`: reports, appeals and deletions, for a platform with no Kafka client."""

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field, ValidationError

from ghirbal.api.body import read_items
from ghirbal.api.publishing import Publishing
from ghirbal.api.reference import refusals, sample
from ghirbal.broker.records import Record
from ghirbal.errors import BadRecordError, describe_invalid
from ghirbal.schema import Event
from ghirbal.settings import Settings

_EXAMPLE = {"type": "report", "post_id": "42", "text": "See you soon", "note": "He knows where I live."}


class Accepted(BaseModel):
    accepted: int = Field(description="The number of events.")


def event_routes(publishing: Publishing, settings: Settings) -> APIRouter:
    routes = APIRouter()

    def record_of(value: object) -> Record:
        try:
            event = Event.model_validate(value)
            return Record(settings.events_topic, event.key, event.to_json())
        except ValidationError as error:
            raise BadRecordError("not_an_event", describe_invalid(error)) from None
        except ValueError:
            raise BadRecordError("not_an_event", "it has half of a surrogate pair") from None

    def records_in(body: bytes) -> list[Record]:
        return read_items(body, record_of, "valid event", settings)[0]

    schema = Event.model_json_schema()
    # Only the worker knows a post's place on `posts`.
    del schema["$defs"], schema["properties"]["source"]
    content = {
        "schema": {
            "oneOf": [schema, {"type": "array", "items": schema, "maxItems": settings.check_max_posts}]
        },
        "example": _EXAMPLE,
    }

    @routes.post(
        "/v1/events",
        status_code=202,
        response_description="Kafka has every event.",
        responses={
            202: sample({"accepted": 1}),
            **refusals(settings, "valid event", "Kafka did not confirm"),
        },
        openapi_extra={"requestBody": {"required": True, "content": {"application/json": content}}},
    )
    async def publish(request: Request) -> Accepted:
        """Reports or appeals a post, deletes it from the console, or erases an author. Takes an array too."""
        return Accepted(accepted=len(await publishing.run(request, records_in)))

    return routes
