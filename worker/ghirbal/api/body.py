"""Bounds a request's body, and reads the records in it."""

from collections.abc import Callable

from starlette.datastructures import Headers
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ghirbal.api.refusal import Refusal, for_programs
from ghirbal.errors import BadRecordError
from ghirbal.pipeline.parse import load_record, post_from_object
from ghirbal.schema import Post
from ghirbal.settings import Settings


class BodyLimit:
    """Starlette's own limit answers in plain text, so it is left to guard the pages."""

    def __init__(self, app: ASGIApp, max_bytes: int) -> None:
        self._app = app
        self._pages = RequestBodyLimitMiddleware(app, max_bytes)
        self._max_bytes = max_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not for_programs(scope.get("path", "")):
            await self._pages(scope, receive, send)
            return
        declared, received = int(Headers(scope=scope).get("content-length", 0)), 0

        async def receive_within_limit() -> Message:
            nonlocal received
            if declared <= self._max_bytes:
                message = await receive()
                received += len(message.get("body", b""))
                if received <= self._max_bytes:
                    return message
            raise Refusal(413, f"A body may have {self._max_bytes:,} bytes.")

        await self._app(scope, receive_within_limit, send)


def read_items[Item](
    body: bytes, read: Callable[[object], Item], name: str, settings: Settings
) -> tuple[list[Item], bool]:
    """One JSON value or an array of them, and whether it was an array. `read` may raise BadRecordError."""
    try:
        values = load_record(body, exact=True)
        if not isinstance(values, list):
            return [read(values)], False
    except BadRecordError as error:
        raise Refusal(422, f"Not a {name}: {error}.") from None
    if len(values) > settings.check_max_posts:
        raise Refusal(413, f"A batch may have {settings.check_max_posts} {name}s, not {len(values):,}.")
    items: list[Item] = []
    try:
        for value in values:
            items.append(read(value))
    except BadRecordError as error:
        raise Refusal(422, f"Item {len(items) + 1} is not a {name}: {error}.") from None
    return items, True


def read_posts(body: bytes, settings: Settings) -> tuple[list[Post], bool]:
    return read_items(body, lambda value: post_from_object(value, settings), "post", settings)
