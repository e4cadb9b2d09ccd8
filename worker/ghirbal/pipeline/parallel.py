"""Moderates batches in several processes, and gives their decisions back in order."""

import gc
import os
import signal
import threading
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cached_property
from multiprocessing import get_context, parent_process
from typing import NamedTuple

from ghirbal.errors import GhirbalError
from ghirbal.pipeline.moderator import Moderator
from ghirbal.schema import Post
from ghirbal.settings import Routes, Settings

# Each process holds its own copy of the model, and one reader cannot feed many more.
_MOST_DEFAULT_JOBS = 16
# Starting the processes costs as much as moderating this many posts, so a small file never does.
POSTS_BEFORE_STARTING = 12_000

_moderator: Moderator


class Lines(NamedTuple):
    """A batch's decisions as JSON Lines, which cross between processes far more cheaply than objects."""

    text: bytes
    actions: Counter[str]


class ParallelModerator:
    def __init__(self, settings: Settings, jobs: int | None) -> None:
        self._moderator, self._given_jobs = Moderator(settings), jobs
        self._pool: ProcessPoolExecutor | None = None
        self._pending: deque[Future[Lines]] = deque()
        self._posts = 0

    @cached_property
    def _jobs(self) -> int:
        return self._given_jobs or default_jobs(self._moderator.settings)

    def submit(self, posts: list[Post]) -> Iterator[Lines]:
        """Yields earlier batches, if need be, so that only a few are ever in memory."""
        if self._posts < POSTS_BEFORE_STARTING or self._jobs == 1:
            self._posts += len(posts)
            yield _lines(self._moderator, posts)
            return
        self._pool = self._pool or ProcessPoolExecutor(
            self._jobs, get_context("spawn"), _start, (self._moderator.settings,)
        )
        self._pending.append(self._pool.submit(_moderate, posts))
        yield from self.finish(but=2 * self._jobs)

    def finish(self, but: int = 0) -> Iterator[Lines]:
        try:
            while len(self._pending) > but:
                yield self._pending[0].result()
                self._pending.popleft()
        except BrokenProcessPool:
            raise GhirbalError(
                "A scoring process died, perhaps for lack of memory. Try fewer --jobs."
            ) from None

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)


def default_jobs(settings: Settings) -> int:
    """Any model but the bundled one may be too large to copy, or on a GPU."""
    if settings.routes != Routes() or settings.threads > 1:
        return 1
    # It heeds a container's CPU quota as well as affinity. Only a large file pays for the import.
    from joblib import cpu_count

    return min(cpu_count(), _MOST_DEFAULT_JOBS)


def _start(settings: Settings) -> None:
    global _moderator
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _moderator = Moderator(settings)
    gc.freeze()


def _end_with_parent() -> None:
    """A pool's processes would wait for ever for one that was killed."""
    if parent := parent_process():
        parent.join()
        os._exit(1)


def _moderate(posts: list[Post]) -> Lines:
    return _lines(_moderator, posts)


def _lines(moderator: Moderator, posts: list[Post]) -> Lines:
    decisions = moderator.moderate(posts)
    return Lines(
        b"\n".join([each.to_json() for each in decisions]) + b"\n",
        Counter([each.action for each in decisions]),
    )
