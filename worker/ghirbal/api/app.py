"""Puts the endpoints for programs together."""

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from ghirbal.api.body import BodyLimit
from ghirbal.api.check import check_routes
from ghirbal.api.events import event_routes
from ghirbal.api.perspective.routes import perspective_routes
from ghirbal.api.posts import post_routes
from ghirbal.api.publishing import Publishing
from ghirbal.api.reference import complete
from ghirbal.api.refusal import as_response
from ghirbal.api.scoring import Scoring
from ghirbal.pipeline.moderator import Moderator
from ghirbal.settings import Settings


class Api:
    """The server that it is added to must put `Keys.admit` in front of the paths that are `for_programs`."""

    def __init__(self, settings: Settings, moderator: Moderator) -> None:
        self._settings = settings
        self._scoring = Scoring(moderator, settings)
        self._publishing = Publishing(settings)
        self._routers = [
            check_routes(moderator, self._scoring, settings),
            perspective_routes(moderator, self._scoring, settings),
            post_routes(self._publishing, settings),
            event_routes(self._publishing, settings),
        ]

    def add_to(self, app: FastAPI) -> None:
        for router in self._routers:
            app.include_router(router)
        app.exception_handler(HTTPException)(_refuse)
        app.exception_handler(ClientDisconnect)(_answer_nobody)
        app.add_middleware(BodyLimit, max_bytes=self._settings.check_max_bytes)
        describe = app.openapi
        app.openapi = lambda: complete(describe())  # type: ignore[method-assign]

    def close(self) -> None:
        self._scoring.close()
        self._publishing.close()


async def _refuse(request: Request, refusal: HTTPException) -> Response:
    return as_response(refusal, request.scope["path"])


async def _answer_nobody(request: Request, error: ClientDisconnect) -> Response:
    return Response(status_code=400)
