"""Shares the model between requests. Every endpoint that scores goes through here."""

import math
import os
import threading
from collections.abc import Callable, Sequence
from functools import partial

from starlette.requests import ClientDisconnect, Request

from ghirbal.api.pool import Pool
from ghirbal.api.refusal import RETRY, Refusal
from ghirbal.errors import GhirbalError
from ghirbal.pipeline.batches import batches
from ghirbal.pipeline.moderator import Moderator
from ghirbal.schema import Decision, Post
from ghirbal.settings import Settings

_THREADS = min(4, os.cpu_count() or 1)
# A request waits only behind others of its size: the largest body in bytes, the threads, the most requests.
_SIZES = ((4 * 2**10, _THREADS, 400), (128 * 2**10, _THREADS, 128), (math.inf, 1, 32))
# Work that nobody waits for stops after about this much more text, or after the post that is in hand.
_STEP_CHARS = 20_000

Moderate = Callable[[Sequence[Post]], list[Decision]]


class Scoring:
    def __init__(self, moderator: Moderator, settings: Settings) -> None:
        self._moderator = moderator
        self._pools = {
            max_bytes: Pool(threads, max_requests, settings.api_timeout_seconds)
            for max_bytes, threads, max_requests in _SIZES
        }

    async def run[Result](self, request: Request, answer: Callable[[bytes, Moderate], Result]) -> Result:
        """Calls `answer` on a thread, with the body and a way to moderate posts."""
        body = await request.body()
        pool = next(pool for max_bytes, pool in self._pools.items() if len(body) <= max_bytes)
        try:
            return await pool.run(request, lambda abandoned: answer(body, partial(self._moderate, abandoned)))
        except GhirbalError as error:
            raise Refusal(503, str(error), RETRY) from None

    def close(self) -> None:
        for pool in self._pools.values():
            pool.close()

    def _moderate(self, abandoned: threading.Event, posts: Sequence[Post]) -> list[Decision]:
        # The moderator would number them anew in each step.
        for number, post in enumerate(posts, 1):
            if post.id is None:
                post.id = number
        decisions: list[Decision] = []
        for step in batches(posts, lambda post: len(post.text or ""), _STEP_CHARS):
            if abandoned.is_set():
                raise ClientDisconnect
            decisions += self._moderator.moderate(step)
        return decisions
