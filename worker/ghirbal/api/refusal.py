"""Says no to a program in JSON: in Google's shape on Perspective's paths, and as `detail` on our own."""

from collections.abc import Mapping
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

RETRY = {"Retry-After": "1"}

_GOOGLE_PATHS = ("/v1alpha1/", "/$discovery/")
_PROGRAM_PATHS = ("/v1/", "/openapi.json", *_GOOGLE_PATHS)
_GOOGLE_STATUSES = {
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    500: "INTERNAL",
    501: "UNIMPLEMENTED",
    503: "UNAVAILABLE",
}


class Refusal(HTTPException):
    """Raise it in an endpoint. `details` are for Google's shape alone."""

    def __init__(
        self,
        status: int,
        message: str,
        headers: Mapping[str, str] | None = None,
        details: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(status, message, headers)
        self.details = details


def for_programs(path: str) -> bool:
    return path.startswith(_PROGRAM_PATHS)


def speaks_google(path: str) -> bool:
    return path.startswith(_GOOGLE_PATHS)


def as_response(refusal: HTTPException, path: str) -> JSONResponse:
    status = refusal.status_code
    if not speaks_google(path):
        return JSONResponse({"detail": refusal.detail}, status, refusal.headers)
    error = {
        "code": status,
        "message": refusal.detail,
        "status": _GOOGLE_STATUSES.get(status, "INVALID_ARGUMENT"),
    }
    if isinstance(refusal, Refusal) and refusal.details:
        error["details"] = [refusal.details]
    return JSONResponse({"error": error}, status, refusal.headers)
