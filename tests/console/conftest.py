import threading
from contextlib import ExitStack, contextmanager

import httpx
import pytest
from pydantic import SecretStr

from ghirbal import Moderator, Settings
from ghirbal.console.app import create_server, listen
from ghirbal.console.queue import Queue
from ghirbal.devstack import free_port
from tests.console.samples import WordListScorer


@contextmanager
def serving(settings, moderator):
    with listen(settings) as listener:
        server = create_server(settings, moderator)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        address = f"http://127.0.0.1:{settings.console_port}"
        try:
            with httpx.Client(base_url=address, timeout=90, trust_env=False) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def start_console():
    """Returns a function that serves a console on a real port and gives a client for it."""
    with ExitStack() as stack:

        def start(settings=None, scorer=None, moderator=None, **changes):
            values = dict(settings or {}) | changes | {"console_port": free_port()}
            settings = Settings(**values)
            moderator = moderator or Moderator(settings, scorers={"compact": scorer or WordListScorer()})
            return stack.enter_context(serving(settings, moderator))

        yield start


@pytest.fixture
def settings(stream_settings, redis_server):
    return stream_settings.model_copy(update={"queue_redis_url": SecretStr(redis_server.url)})


@pytest.fixture
def queue(settings, redis_server):
    return Queue(redis_server.url, settings)
