"""Runs a request's blocking work on a few threads, for only as long as somebody waits for it."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from starlette.requests import ClientDisconnect, Request

from ghirbal.api.refusal import RETRY, Refusal

# Most work ends sooner, and never pays for asking whether its caller is still there.
_WATCH_SECONDS = 0.05


class Pool:
    """First come, first served. `max_requests` counts those that run and those that wait."""

    def __init__(self, threads: int, max_requests: int, timeout_seconds: float) -> None:
        self._threads = ThreadPoolExecutor(threads, "api")
        # Requests wait here. The executor's own queue would keep a cancelled one, and its body, until its turn.
        self._free_threads = asyncio.Semaphore(threads)
        self._max_requests = max_requests
        self._timeout_seconds = timeout_seconds
        self._requests = 0

    async def run[Result](self, request: Request, work: Callable[[threading.Event], Result]) -> Result:
        """The event that `work` is given is set once its result is no longer wanted.

        The request's body must have been read.
        """
        if self._requests >= self._max_requests:
            raise Refusal(503, f"{self._max_requests} requests like this one are waiting. Try again.", RETRY)
        abandoned, deadline = threading.Event(), time.monotonic() + self._timeout_seconds
        result = asyncio.create_task(self._in_turn(work, abandoned))
        self._requests += 1
        try:
            while True:
                await asyncio.wait([result], timeout=_WATCH_SECONDS)
                if result.done():
                    return result.result()
                if await request.is_disconnected():
                    raise ClientDisconnect
                if time.monotonic() > deadline:
                    raise Refusal(503, f"Not done within {self._timeout_seconds:g} s. Try again.", RETRY)
        finally:
            self._requests -= 1
            abandoned.set()
            result.cancel()

    async def _in_turn[Result](
        self, work: Callable[[threading.Event], Result], abandoned: threading.Event
    ) -> Result:
        await self._free_threads.acquire()
        job = asyncio.get_running_loop().run_in_executor(self._threads, work, abandoned)
        job.add_done_callback(self._free_thread)
        # Unlike awaiting the job, this leaves it alone when cancelled: its thread is still busy.
        await asyncio.wait([job])
        return job.result()

    def _free_thread(self, job: asyncio.Future) -> None:
        self._free_threads.release()
        if not job.cancelled():
            job.exception()  # Or asyncio would log the error of a job that nobody waits for.

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
