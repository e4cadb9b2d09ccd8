"""Liveness, readiness and metrics over HTTP."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import ThreadingHTTPServer
from threading import Thread
from typing import Literal, get_args

from prometheus_client import MetricsHandler

from ghirbal.errors import GhirbalError
from ghirbal.stream import metrics

Dependency = Literal["kafka", "group", "model", "registry"]


class Health:
    """Alive while the loop goes round, even if only to wait. Ready when it could also judge a post."""

    def __init__(self, stuck_seconds: float) -> None:
        self._stuck_seconds = stuck_seconds
        self.beat("kafka")
        metrics.LOOP_AGE.set_function(lambda: time.monotonic() - self._beat_at)

    def beat(self, waiting_on: Dependency | None) -> None:
        self._beat_at = time.monotonic()
        self.waiting_on = waiting_on
        for dependency in get_args(Dependency):
            metrics.WAITING.labels(dependency).set(dependency == waiting_on)

    def why_not_alive(self) -> str | None:
        return "the loop is stuck" if time.monotonic() - self._beat_at > self._stuck_seconds else None

    def why_not_ready(self) -> str | None:
        return self.why_not_alive() or (f"waiting on {self.waiting_on}" if self.waiting_on else None)


@contextmanager
def serving_health(health: Health, host: str, port: int) -> Iterator[None]:
    probes = {"/healthz": health.why_not_alive, "/readyz": health.why_not_ready}

    class Handler(MetricsHandler):
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/metrics":
                super().do_GET()
            elif path in probes:
                problem = probes[path]()
                self.send_response(HTTPStatus.SERVICE_UNAVAILABLE if problem else HTTPStatus.OK)
                self.send_header("Content-Type", "text/plain")
                self.end_headers()
                self.wfile.write(f"{problem or 'ok'}\n".encode())
            else:
                self.send_error(HTTPStatus.NOT_FOUND)

    try:
        server = ThreadingHTTPServer((host, port), Handler)
    except OSError as error:
        raise GhirbalError(f"Cannot serve metrics on {host}:{port}: {error}") from None
    with server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
