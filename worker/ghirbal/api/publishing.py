"""Writes what a request carries to Kafka. Every endpoint that publishes goes through here."""

import threading
from collections.abc import Callable

from starlette.requests import Request

from ghirbal.api.pool import Pool
from ghirbal.api.refusal import RETRY, Refusal
from ghirbal.broker.errors import TooLargeError
from ghirbal.broker.records import Record
from ghirbal.broker.shared import SharedWriter
from ghirbal.errors import GhirbalError
from ghirbal.logs import get_logger
from ghirbal.settings import Settings

log = get_logger(__name__)
# The threads mostly wait for Kafka. While it is away, the requests that wait leave connections for the rest.
_THREADS = 16
_MAX_REQUESTS = 128


class Publishing:
    def __init__(self, settings: Settings) -> None:
        self._writer = SharedWriter(settings)
        self._pool = Pool(_THREADS, _MAX_REQUESTS, settings.api_timeout_seconds)

    async def run(self, request: Request, records_in: Callable[[bytes], list[Record]]) -> list[Record]:
        """Calls `records_in` on a thread with the body, and returns its records once Kafka has them all."""
        body = await request.body()

        def publish(abandoned: threading.Event) -> list[Record]:
            if records := records_in(body):
                self._write(records)
            return records

        return await self._pool.run(request, publish)

    def close(self) -> None:
        self._pool.close()
        self._writer.close()

    def _write(self, records: list[Record]) -> None:
        try:
            self._writer.write(records)
        except TooLargeError as error:
            raise Refusal(413, f"A record of {error}. The request's others may have arrived.") from None
        except GhirbalError as error:
            topic = records[0].topic
            log.warning("Kafka did not confirm a request's records", topic=topic, error=str(error))
            message = f"Kafka did not confirm the records for '{topic}'. Send them again."
            raise Refusal(503, message, RETRY) from None
