"""The discovery document, from which Google's client libraries build their methods."""

from functools import cache
from typing import Any

from pydantic.json_schema import models_json_schema

from ghirbal.api.perspective.messages import AnalyzeCommentRequest, AnalyzeCommentResponse

VERSION = "v1alpha1"
# The libraries refuse a parameter that is not listed. Only `key` has an effect.
_PARAMETERS = {
    "key": "string",
    "alt": "string",
    "fields": "string",
    "quotaUser": "string",
    "prettyPrint": "boolean",
}


def document(root_url: str) -> dict[str, Any]:
    return {
        "kind": "discovery#restDescription",
        "discoveryVersion": "v1",
        "id": f"commentanalyzer:{VERSION}",
        "name": "commentanalyzer",
        "version": VERSION,
        "title": "Ghirbal, in the protocol of the Perspective API",
        "protocol": "rest",
        "rootUrl": root_url,
        "baseUrl": root_url,
        "servicePath": "",
        "basePath": "",
        "parameters": {name: {"type": kind, "location": "query"} for name, kind in _PARAMETERS.items()},
        "schemas": _schemas(),
        "resources": {"comments": {"methods": {name: _method(name) for name in ("analyze", "suggestscore")}}},
    }


def _method(name: str) -> dict[str, Any]:
    """`suggestscore` is listed so that a client that calls it gets the server's reason for refusing."""
    return {
        "id": f"commentanalyzer.comments.{name}",
        "path": f"{VERSION}/comments:{name}",
        "httpMethod": "POST",
        "parameters": {},
        "parameterOrder": [],
        "request": {"$ref": AnalyzeCommentRequest.__name__},
        "response": {"$ref": AnalyzeCommentResponse.__name__},
    }


@cache
def _schemas() -> dict[str, Any]:
    _, found = models_json_schema(
        [(AnalyzeCommentRequest, "validation"), (AnalyzeCommentResponse, "validation")],
        ref_template="{model}",
    )
    return {name: {"id": name} | _plain(schema) for name, schema in found["$defs"].items()}


def _plain(schema: dict[str, Any]) -> dict[str, Any]:
    """Discovery's JSON Schema has no `anyOf`, which pydantic uses for a field that may be null."""
    schema = schema.get("anyOf", [{}])[0] | schema
    plain = {word: schema[word] for word in ("$ref", "type", "description", "enum") if word in schema}
    plain |= {word: _plain(schema[word]) for word in ("items", "additionalProperties") if word in schema}
    if "properties" in schema:
        plain["properties"] = {name: _plain(field) for name, field in schema["properties"].items()}
    return plain
