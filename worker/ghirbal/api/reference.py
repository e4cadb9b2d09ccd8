"""What the endpoints share in the OpenAPI document. They read their own bodies, so FastAPI cannot work it out."""

from typing import Any

import orjson
from pydantic import BaseModel, Field

from ghirbal.settings import Settings

Responses = dict[int | str, dict[str, Any]]

_DECISION_FIELDS = {
    "decision_id": "The same whenever the same post meets the same model and policy.",
    "post_id": "Your id for the post, or else its place in the request, from 1.",
    "action": "What to do with the post.",
    "reasons": "The grounds for the action, such as offensive_above_review.",
    "language": "ar, aeb (Tunisian), ar-Latn (Arabizi), en, fr, another code, or und.",
    "labels": "The best guess of each head of the model. Null where nothing was scored.",
    "scores": "The probability of each head, from 0 to 1. Null where nothing was scored.",
    "model": "The name and fingerprint of the model.",
    "policy": "The name and fingerprint of the policy.",
    "decided_at": "RFC 3339, in UTC.",
    "source": "Where a post was on Kafka. Null here.",
    "thresholds": "The thresholds that a flagged post was held to.",
    "aspects": "Further labels, from a model that has them.",
}
_SECURITY_SCHEMES = {
    "key": {"type": "http", "scheme": "bearer", "description": "A key from `api_keys`."},
    "googleKey": {"type": "apiKey", "in": "query", "name": "key", "description": "A key from `api_keys`."},
}


class Error(BaseModel):
    detail: str = Field(description="What was wrong, without the text of any post.")


def errors(descriptions: dict[int, str], model: type[BaseModel] = Error) -> Responses:
    return {status: {"model": model, "description": text} for status, text in sorted(descriptions.items())}


def refusals(settings: Settings, name: str, unavailable: str) -> Responses:
    """Those of an endpoint that takes one `name`, or an array of them."""
    return errors(
        {
            401: "The API key is missing or wrong.",
            403: "No key was sent, and the request is from another site or machine.",
            413: f"Over {settings.check_max_bytes:,} bytes or {settings.check_max_posts} {name}s.",
            422: f"The body, or the item that the answer names, is not a {name}.",
            503: f"{unavailable}, or too many requests are waiting. Try again.",
        }
    )


def sample(answer: object) -> dict[str, Any]:
    """As text until `complete`, because FastAPI drops every null from the document."""
    return {"content": {"application/json": {"example": orjson.dumps(answer).decode()}}}


def complete(document: dict[str, Any]) -> dict[str, Any]:
    """Adds what FastAPI cannot know to its document, which it may have been given before."""
    document["components"]["securitySchemes"] = _SECURITY_SCHEMES
    fields = document["components"]["schemas"]["Decision"]["properties"]
    for name in [name for name in fields if name.startswith("_")]:
        del fields[name]
    for name, description in _DECISION_FIELDS.items():
        fields[name]["description"] = description
    operations = [each for methods in document["paths"].values() for each in methods.values()]
    for each in operations:
        for message in (each.get("requestBody", {}), *each["responses"].values()):
            body = message.get("content", {}).get("application/json", {})
            document["components"]["schemas"] |= body.get("schema", {}).pop("$defs", {})
            if isinstance(body.get("example"), str):
                body["example"] = orjson.loads(body["example"])
    return document


def operation(schema: dict[str, Any], example: object, security: str = "key") -> dict[str, Any]:
    """For a route's `openapi_extra`."""
    content = {"application/json": {"schema": schema, "example": example}}
    return {"requestBody": {"required": True, "content": content}, "security": [{security: []}]}


def schema_of(model: type[BaseModel]) -> dict[str, Any]:
    return model.model_json_schema(ref_template="#/components/schemas/{model}")


def one_or_many(item: dict[str, Any], settings: Settings) -> dict[str, Any]:
    return {"oneOf": [item, {"type": "array", "items": item, "maxItems": settings.check_max_posts}]}


def posts_operation(settings: Settings) -> dict[str, Any]:
    """A post is read as a record of `posts` is, by the settings' field names."""
    text_or_number = ["string", "integer"]
    fields = {
        settings.text_field: {"type": ["string", "null"], "description": "The text to judge."},
        settings.id_field: {
            "type": text_or_number,
            "description": "Your id for it. Comes back as `post_id`.",
        },
        settings.author_field: {"type": text_or_number, "description": "Your id for its author."},
        "created_at": {"type": "string", "description": "When it was written."},
    }
    post = {"type": "object", "required": [settings.text_field], "properties": fields}
    example = {settings.id_field: "42", settings.text_field: "Good morning"}
    return operation(one_or_many(post, settings), example)
