"""Who may use the console, and what a browser may do with its pages."""

import base64
import re
from contextlib import suppress
from ipaddress import ip_address

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ghirbal.api.keys import Keys
from ghirbal.api.refusal import for_programs
from ghirbal.console.problem import Problem
from ghirbal.console.render import say
from ghirbal.console.sign_in import COOKIE, Passwords, sign_in_page
from ghirbal.errors import GhirbalError
from ghirbal.settings import Settings

LOCAL_MODERATOR = "local"
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    # With no-referrer, browsers would send "Origin: null" from the console's own forms.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def refuse_exposure(settings: Settings) -> None:
    if not (
        _is_loopback(settings.console_host)
        or settings.console_moderators
        or settings.console_identity_header
        or settings.api_keys
        or settings.console_published_on_loopback
    ):
        raise GhirbalError(
            f"Listening on {settings.console_host} would let anyone read posts and give verdicts. "
            "Set GHIRBAL_CONSOLE_MODERATORS or GHIRBAL_CONSOLE_IDENTITY_HEADER (or, to serve programs alone, "
            "GHIRBAL_API_KEYS), or listen on 127.0.0.1."
        )


class Guard:
    """Refuses a request before its body is read, or names its moderator in `request.state.moderator`."""

    def __init__(self, app: ASGIApp, settings: Settings, passwords: Passwords) -> None:
        self._app = app
        self._settings = settings
        self._keys = Keys(settings)
        self._passwords = passwords

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        guarded = scope["type"] == "http" and scope["path"] != "/healthz"
        if guarded and (session := Request(scope).cookies.get(COOKIE)):
            await self._passwords.hear_of_sign_out(session)
        refusal = self._admit(Request(scope)) if guarded else None
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _admit(self, request: Request) -> Response | None:
        request.state.moderator, request.state.signed_in = "", False
        if for_programs(request.scope["path"]):
            return self._keys.admit(request, self._admit_moderator)
        return self._admit_moderator(request)

    def _admit_moderator(self, request: Request) -> Response | None:
        if request.method not in ("GET", "HEAD") and _from_another_site(request):
            return PlainTextResponse("Requests from other sites are refused.", 403)
        path, passwords = request.scope["path"], bool(self._settings.console_moderators)
        if passwords and (path in ("/sign-in", "/sign-out") or path.startswith("/static/")):
            return None
        if passwords or self._settings.console_identity_header:
            try:
                moderator = self._from_proxy(request) or self._from_password(request)
            except Problem as wait:
                return PlainTextResponse(say(request, wait), 429, {"Retry-After": wait.values["seconds"]})
            if not moderator and passwords:
                return _ask_to_sign_in(request)
            if not moderator:
                return PlainTextResponse("Open the console through its trusted proxy.", 403)
        # A server that has keys is reached by other machines, and they may send any Host.
        elif self._settings.api_keys:
            return PlainTextResponse("With API keys set, pages need GHIRBAL_CONSOLE_MODERATORS too.", 403)
        # Another site can point its own name at 127.0.0.1, and then reads the console as its own.
        elif _is_loopback(re.sub(r":\d+$", "", request.headers.get("host", "")).strip("[]")):
            moderator = LOCAL_MODERATOR
        else:
            return PlainTextResponse("Without sign-in, the console answers only at localhost.", 403)
        request.state.moderator = moderator
        return None

    def _from_proxy(self, request: Request) -> str | None:
        if not (self._settings.console_identity_header and request.client):
            return None
        peer = ip_address(request.client.host)
        names = request.headers.getlist(self._settings.console_identity_header)
        # Two values mean that the proxy added to the client's own header instead of replacing it.
        if len(names) == 1 and any(peer in network for network in self._settings.console_trusted_proxies):
            return names[0].encode("latin-1").decode("utf-8", "replace")
        return None

    def _from_password(self, request: Request) -> str | None:
        if COOKIE in request.cookies:
            moderator = self._passwords.moderator_of(request, request.cookies[COOKIE])
        else:
            moderator = self._from_basic(request)
        request.state.signed_in = bool(moderator)
        return moderator

    def _from_basic(self, request: Request) -> str | None:
        scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "basic":
            with suppress(ValueError):
                given = base64.b64decode(encoded).decode()
                # A name may have a colon of its own.
                known = (name for name in self._settings.console_moderators if given.startswith(f"{name}:"))
                name = max(known, key=len, default=given.partition(":")[0])
                return name if self._passwords.check(request, name, given[len(name) + 1 :]) else None
        return None


def _ask_to_sign_in(request: Request) -> Response:
    """Only programs are asked for HTTP Basic: a browser would show its own prompt, which has no sign-out."""
    message = "Sign in with a moderator's name and password."
    if for_programs(request.scope["path"]):
        return PlainTextResponse(message, 401, {"WWW-Authenticate": 'Basic realm="Ghirbal", charset="UTF-8"'})
    return (
        PlainTextResponse(message, 401)
        if request.scope["path"].startswith("/queue/")
        else sign_in_page(request)
    )


def _from_another_site(request: Request) -> bool:
    """Browsers name the origin of every POST. A client that names none is not a browser."""
    if site := request.headers.get("sec-fetch-site"):
        return site != "same-origin"
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
