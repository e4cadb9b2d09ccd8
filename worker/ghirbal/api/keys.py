"""Which programs are let in. A key opens the endpoints for programs, and none of the console's pages."""

import hashlib
from collections.abc import Callable

from starlette.requests import Request
from starlette.responses import Response

from ghirbal.api.refusal import Refusal, as_response, speaks_google
from ghirbal.settings import Settings

# Google's clients fetch it before they are given a key, and it holds nothing of this deployment's.
_PUBLIC = "/$discovery/rest"
# Programs written before there were keys sign in as moderators.
_MODERATORS_TOO = ("/v1/check", "/openapi.json")
_BAD_KEY = {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "API_KEY_INVALID"}


class Keys:
    def __init__(self, settings: Settings) -> None:
        # By digest, so that the time of a look-up says nothing about a key.
        self._programs = {_digest(key.get_secret_value()): name for name, key in settings.api_keys.items()}
        self._sign_in = bool(settings.console_moderators or settings.console_identity_header)

    def admit(
        self, request: Request, admit_moderator: Callable[[Request], Response | None]
    ) -> Response | None:
        """Returns a refusal, or names the key in `request.state.program`, which is None without one."""
        path, key = request.scope["path"], _key_in(request)
        request.state.program = self._programs.get(_digest(key))
        if request.state.program is not None or path == _PUBLIC:
            return None
        refusal = _wrong_key(key, path)
        nothing_set = not (self._sign_in or self._programs)
        if nothing_set or (self._sign_in and path in _MODERATORS_TOO):
            if not (refused := admit_moderator(request)):
                return None
            if refused.status_code == 429:
                refusal = Refusal(
                    429, bytes(refused.body).decode(), {"Retry-After": refused.headers["Retry-After"]}
                )
            elif challenge := refused.headers.get("WWW-Authenticate"):
                refusal.headers = {"WWW-Authenticate": f"{challenge}, Bearer"}
            elif nothing_set or not key:
                advice = "A program needs a key from GHIRBAL_API_KEYS."
                refusal = Refusal(refused.status_code, f"{bytes(refused.body).decode()} {advice}")
        return as_response(refusal, path)


def _key_in(request: Request) -> str:
    if speaks_google(request.scope["path"]) and (
        key := request.query_params.get("key") or request.headers.get("x-goog-api-key")
    ):
        return key
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    return key.strip() if scheme.lower() == "bearer" else ""


def _wrong_key(key: str, path: str) -> Refusal:
    if not speaks_google(path):
        message = "The API key is not valid." if key else "Send an API key: 'Authorization: Bearer KEY'."
        return Refusal(401, message, {"WWW-Authenticate": "Bearer"})
    if key:
        return Refusal(400, "API key not valid. Please pass a valid API key.", details=_BAD_KEY)
    return Refusal(403, "The request is missing a valid API key.")


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()
