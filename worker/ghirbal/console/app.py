"""Puts the console together and serves it."""

import os
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version

import uvicorn
from anyio import CapacityLimiter
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse
from fastapi.staticfiles import StaticFiles
from redis import RedisError
from starlette.exceptions import HTTPException

from ghirbal.api.app import Api
from ghirbal.api.refusal import as_response, for_programs
from ghirbal.console.access import Guard, refuse_exposure
from ghirbal.console.feed import Feed
from ghirbal.console.pages import model_routes, no_queue_routes, queue_routes
from ghirbal.console.problem import Problem
from ghirbal.console.queue import Queue
from ghirbal.console.render import render, say
from ghirbal.console.sign_in import Passwords, sign_in_routes
from ghirbal.console.verdicts import Verdicts
from ghirbal.errors import GhirbalError, ModelUnavailableError
from ghirbal.logs import get_logger
from ghirbal.pipeline.moderator import Moderator
from ghirbal.settings import Settings

log = get_logger(__name__)
# More than all the API's pools may hold together, and well under the usual limit of 1,024 open files.
MAX_CONNECTIONS = 800
MAX_MODEL_THREADS = 4


def create_app(settings: Settings, moderator: Moderator) -> FastAPI:
    api, queue, feed = Api(settings, moderator), None, None
    if settings.queue_redis_url:
        queue = Queue(settings.queue_redis_url.get_secret_value(), settings)
        verdicts = Verdicts(queue, settings)
        feed = Feed(queue, verdicts, moderator, settings)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        # The pages score on threads of their own, so that a slow model holds up no card or verdict.
        app.state.model_threads = CapacityLimiter(min(MAX_MODEL_THREADS, os.cpu_count() or 1))
        if feed:
            feed.start()
        yield
        api.close()
        if feed:
            feed.stop()
            verdicts.close()

    # FastAPI's own documentation pages load their scripts from the internet.
    app = FastAPI(
        title="Ghirbal",
        version=version("ghirbal"),
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
        # A trace would hold the keys that Perspective's clients put in the address.
        telemetry={"tracing": False, "logs": False},
    )
    api.add_to(app)
    app.include_router(model_routes(moderator))
    app.include_router(
        queue_routes(moderator, queue, verdicts, feed) if queue and feed else no_queue_routes()
    )
    app.mount("/static", StaticFiles(packages=[(__package__, "static")]))
    passwords = Passwords(settings.console_moderators, queue)
    if settings.console_moderators:
        app.include_router(sign_in_routes(passwords))
    for error in (Problem, RedisError, GhirbalError, RequestValidationError, HTTPException):
        app.add_exception_handler(error, _tell)
    app.add_middleware(Guard, settings=settings, passwords=passwords)
    return app


def create_server(settings: Settings, moderator: Moderator) -> uvicorn.Server:
    config = uvicorn.Config(
        create_app(settings, moderator),
        # The guard trusts a proxy by its true address, which X-Forwarded-For would replace.
        proxy_headers=False,
        limit_concurrency=MAX_CONNECTIONS,
        timeout_graceful_shutdown=10,
        # httptools, which uvicorn prefers where it is installed, puts no limit on the size of headers.
        http="h11",
        ws="none",
        server_header=False,
        log_config=None,
        # It would print the keys that Perspective's clients put in the address.
        access_log=False,
    )
    return uvicorn.Server(config)


def listen(settings: Settings) -> socket.socket:
    refuse_exposure(settings)
    host, port = settings.console_host, settings.console_port
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise GhirbalError(f"Cannot listen on {host} port {port}: {error.strerror}. Try --port.") from None
    # asyncio sets this only on sockets that it made; without it every answer waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(settings: Settings) -> None:
    with listen(settings) as listener:
        moderator = Moderator(settings)
        # A missing model stops start-up, but moderators can work while its server is down.
        with suppress(ModelUnavailableError):
            moderator.check_models()
        server = create_server(settings, moderator)
        host = settings.console_host.replace("0.0.0.0", "localhost")
        address = f"[{host}]" if ":" in host else host
        log.info("the console is open", url=f"http://{address}:{settings.console_port}/")
        server.run([listener])


def _tell(request: Request, error: Exception) -> Response:
    path = request.scope["path"]
    if isinstance(error, HTTPException) and (for_programs(path) or path == "/healthz"):
        return as_response(error, path)
    problem = _problem_of(error)
    if path.startswith("/queue/") and request.method == "POST":
        return PlainTextResponse(say(request, problem), problem.status)
    return render(request, "problem.html", problem.status, message=say(request, problem))


def _problem_of(error: Exception) -> Problem:
    match error:
        case Problem():
            return error
        case HTTPException():
            return Problem(
                "not_found" if error.status_code in (404, 405) else "bad_request", error.status_code
            )
        case RequestValidationError():
            return Problem("bad_request", 422)
    return Problem("redis_down" if isinstance(error, RedisError) else "model_down")
