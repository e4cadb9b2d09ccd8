import threading
from contextlib import ExitStack

import pytest

from ghirbal import Moderator, Settings
from ghirbal.devstack.stack import in_background
from ghirbal.errors import ModelUnavailableError
from ghirbal.stream.worker import Worker
from tests.stream.peers import PATIENCE_SECONDS, backlog, eventually


class Running:
    """A real worker in a thread, with a real moderator that a test can hold up or take away."""

    def __init__(self, settings, moderator, stack, before_judging=lambda posts: None):
        self.settings = settings
        self.model_down = False
        self.batches = []
        self._moderator = moderator
        self._before_judging = before_judging
        self.worker = Worker(settings, lambda _: self)
        self.outcome = stack.enter_context(in_background(self.worker))

    def check_models(self):
        if self.model_down:
            raise ModelUnavailableError("the test took the model away")

    def moderate(self, posts):
        self.check_models()
        self.batches.append(posts)
        self._before_judging(posts)
        return self._moderator.moderate(posts)

    def until(self, condition):
        """Gives up at once, with the worker's own error, if the worker has ended."""
        return eventually(lambda: (self.outcome.done() and self.outcome.result()) or condition())

    def until_ready(self):
        self.until(lambda: not self.worker.health.why_not_ready())
        return self

    def catch_up(self):
        self.until(lambda: backlog(self.settings) == 0)
        return self

    def stop(self):
        self.worker.stop()
        self.outcome.result(PATIENCE_SECONDS)

    def failure(self):
        return str(self.outcome.exception(PATIENCE_SECONDS))


@pytest.fixture(scope="session")
def moderator():
    return Moderator(Settings())


@pytest.fixture
def start_worker(stream_settings, moderator):
    """Keyword arguments change the settings."""
    with ExitStack() as stack:

        def start(before_judging=lambda posts: None, settings=stream_settings, **changes):
            return Running(settings.model_copy(update=changes), moderator, stack, before_judging)

        yield start


@pytest.fixture
def gate(start_worker):
    """For holding a worker inside a batch. It opens before the workers are stopped."""
    opened = threading.Event()
    yield opened
    opened.set()


@pytest.fixture(params=["at-least-once", "exactly-once"])
def delivery(request):
    return request.param
