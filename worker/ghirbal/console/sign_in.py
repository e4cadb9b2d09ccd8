"""Checks moderators' passwords, slows wrong guesses, and signs the cookie that a browser then carries."""

import hashlib
import hmac
import math
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Annotated
from urllib.parse import quote, unquote

from anyio import to_thread
from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import SecretStr
from redis import RedisError

from ghirbal.console.problem import Problem
from ghirbal.console.queue import Queue
from ghirbal.console.render import render, say

COOKIE = "ghirbal_session"
SESSION_SECONDS = 12 * 3600
FREE_GUESSES = 5
LONGEST_WAIT_SECONDS = 60
REMEMBERED_GUESSERS = 100_000


class Passwords:
    """For the event loop's thread alone. Consoles that share a queue hear of each other's sign-outs."""

    def __init__(self, moderators: Mapping[str, SecretStr], queue: Queue | None = None) -> None:
        self._queue = queue
        self._signed_out: dict[str, float] = {}
        self._passwords = {name: each.get_secret_value() for name, each in moderators.items()}
        self._wrong: dict[int, tuple[int, float]] = {}
        self._accepted: set[str] = set()

    def check(self, request: Request, name: str, password: str) -> bool:
        """Raises a Problem while this address must wait for this name, even with the right password."""
        right = _same(password, self._passwords.get(name, "")) and name in self._passwords
        return self._slowed(request, ("password", name), right)

    def _slowed(self, request: Request, guessed: tuple[str, str], right: bool) -> bool:
        guesser = hash((request.client and request.client.host, guessed))
        count, wait_until = self._wrong.get(guesser, (0, 0))
        if (wait := wait_until - time.monotonic()) > 0:
            raise Problem("too_many_guesses", 429, seconds=str(math.ceil(wait)))
        self._wrong.pop(guesser, None)
        if right:
            return True
        wait = min(2 ** min(count + 2 - FREE_GUESSES, 10), LONGEST_WAIT_SECONDS)
        self._wrong[guesser] = (count + 1, time.monotonic() + wait if count + 1 >= FREE_GUESSES else 0)
        if len(self._wrong) > REMEMBERED_GUESSERS:
            del self._wrong[next(iter(self._wrong))]
        return False

    def session(self, name: str, ends: float) -> str:
        """Any console with the same password accepts it, and a new password ends it."""
        # To the microsecond, so that signing out ends one sign-in and no other.
        signed = f"{ends:.6f}:{quote(name, safe='')}"
        return (
            f"{signed}:{hmac.new(_key(name, self._passwords[name]), signed.encode(), 'sha256').hexdigest()}"
        )

    def accept(self, session: str) -> str:
        """A session that was once found right is never made to wait for someone else's guesses."""
        if len(self._accepted) >= REMEMBERED_GUESSERS:
            self._accepted.clear()
        self._accepted.add(session)
        return session

    def moderator_of(self, request: Request, session: str) -> str | None:
        """A cookie can be made from a guessed password, so wrong ones are slowed too."""
        if session in self._signed_out:
            return None
        try:
            ends, quoted, _ = session.split(":")
            name = unquote(quoted)
            right = float(ends) > time.time() and _same(session, self.session(name, float(ends)))
            if not (right and session in self._accepted) and not self._slowed(
                request, ("cookie", name), right
            ):
                return None
        except (ValueError, KeyError, Problem):
            return None
        self.accept(session)
        return name

    async def sign_out(self, session: str) -> None:
        self._forget(session)
        if self._queue:
            with suppress(RedisError):
                await to_thread.run_sync(self._queue.sign_out, session, SESSION_SECONDS)

    async def hear_of_sign_out(self, session: str) -> None:
        if not self._queue:
            return
        with suppress(RedisError):
            if await to_thread.run_sync(self._queue.is_signed_out, session):
                self._forget(session)

    def _forget(self, session: str) -> None:
        now = time.time()
        self._signed_out = {each: ends for each, ends in self._signed_out.items() if ends > now}
        self._signed_out[session] = now + SESSION_SECONDS


def sign_in_routes(passwords: Passwords) -> APIRouter:
    routes = APIRouter(include_in_schema=False)

    @routes.get("/sign-in")
    async def form(request: Request) -> Response:
        return sign_in_page(request)

    @routes.post("/sign-in")
    async def sign_in(
        request: Request, name: Annotated[str, Form()] = "", password: Annotated[str, Form()] = ""
    ) -> Response:
        try:
            if not passwords.check(request, name, password):
                raise Problem("wrong_password", 401)
        except Problem as problem:
            return sign_in_page(request, problem)
        return _with_session(
            request, passwords.accept(passwords.session(name, time.time() + SESSION_SECONDS))
        )

    @routes.post("/sign-out")
    async def sign_out(request: Request) -> Response:
        if passwords.moderator_of(request, session := request.cookies.get(COOKIE, "")):
            await passwords.sign_out(session)
        # Not deleted: while it is there, a name and password that the browser remembers count for nothing.
        return _with_session(request, "signed-out")

    return routes


def sign_in_page(request: Request, problem: Problem | None = None) -> Response:
    status = problem.status if problem else 401
    return render(request, "sign_in.html", status, message=problem and say(request, problem))


def _with_session(request: Request, session: str) -> Response:
    response = RedirectResponse("/", 303)
    # Behind a proxy that ends TLS, only the browser knows the scheme.
    secure = request.headers.get("origin", "").startswith("https:")
    response.set_cookie(COOKIE, session, httponly=True, secure=secure)
    return response


@cache
def _key(name: str, password: str) -> bytes:
    """Slow, so that a cookie is of little help in guessing the password."""
    return hashlib.scrypt(password.encode(), salt=f"ghirbal {name}".encode(), n=2**14, r=8, p=1)


def _same(one: str, other: str) -> bool:
    return hmac.compare_digest(*(hashlib.sha256(it.encode(errors="replace")).digest() for it in (one, other)))
