"""Large and abandoned requests do not hold up the others."""

import asyncio
import gc
import http.client
import json
import threading
import weakref
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait

import pytest
from starlette.requests import ClientDisconnect

from ghirbal import Moderator, Settings
from ghirbal.api import publishing, scoring
from ghirbal.api.pool import Pool
from ghirbal.console.app import MAX_CONNECTIONS
from tests.console.samples import WordListScorer

SMALL = {"text": "good morning"}


def large(name, posts=15):
    return [{"text": f"{name} " + "word " * 12_900} for _ in range(posts)]


class Held(Moderator):
    """Notes the first word of each long post, and holds it until `release` is set."""

    def __init__(self):
        super().__init__(Settings(), scorers={"compact": WordListScorer()})
        self.entered, self.release, self.seen = threading.Event(), threading.Event(), []

    def moderate(self, posts):
        if long := [post.text.split()[0] for post in posts if len(post.text) > 10_000]:
            self.seen += long
            self.entered.set()
            self.release.wait(120)
        return super().moderate(posts)


@pytest.fixture
def held():
    yield (moderator := Held())
    moderator.release.set()


def test_small_requests_pass_large_ones_and_abandoned_work_is_dropped(start_console, held):
    server = start_console(moderator=held)
    callers = [http.client.HTTPConnection("127.0.0.1", server.base_url.port, timeout=60) for _ in range(4)]
    for number, caller in enumerate(callers):
        caller.request("POST", "/v1/check", json.dumps(large(f"caller{number}")))
        assert held.entered.wait(60)
    assert server.post("/v1/check", json=SMALL).json()["action"] == "allow"
    assert len(server.post("/v1/check", json=[{"text": "good morning " * 8}] * 100).json()) == 100

    for caller in callers:
        caller.close()
    # The server looks for the callers of waiting requests by the clock, so wait on one that does the same.
    impatient = start_console(moderator=held, api_timeout_seconds=1)
    assert impatient.post("/v1/check", json=large("late", 3)).status_code == 503
    held.release.set()
    assert server.post("/v1/check", json=large("patient", 3)).status_code == 200
    assert held.seen == ["caller0", "late", "patient", "patient", "patient"]


def test_past_the_limit_of_waiting_requests_the_refusal_is_at_once(start_console, held):
    server = start_console(moderator=held)
    body = json.dumps(large("many", 1)) + " " * 2**17
    with ThreadPoolExecutor(33) as pool:
        requests = [pool.submit(server.post, "/v1/check", content=body) for _ in range(33)]
        (first,), _ = wait(requests, 60, FIRST_COMPLETED)
        held.release.set()
    assert first.result().headers["Retry-After"] == "1" and "waiting" in first.result().json()["detail"]
    assert sorted(each.result().status_code for each in requests) == [200] * 32 + [503]


def test_full_pools_leave_connections_for_the_pages():
    assert sum(most for *_, most in scoring._SIZES) + publishing._MAX_REQUESTS <= MAX_CONNECTIONS - 100


def test_a_request_that_is_given_up_is_not_kept_behind_a_busy_thread():
    release, kept = threading.Event(), weakref.WeakSet()

    class Gone:
        async def is_disconnected(self):
            return True

        def work(self, abandoned):
            release.wait(120)

    async def give_up(pool):
        kept.add(request := Gone())
        with pytest.raises(ClientDisconnect):
            await pool.run(request, request.work)

    async def count_kept():
        pool = Pool(threads=1, max_requests=2, timeout_seconds=120)
        for _ in range(5):
            await give_up(pool)
        await asyncio.sleep(0.01)
        gc.collect()
        count = len(kept)
        release.set()
        pool.close()
        return count

    assert asyncio.run(count_kept()) == 1


def test_a_batch_scored_in_steps_gets_the_decisions_of_one_call(start_console):
    moderator = Moderator(Settings(), scorers={"compact": WordListScorer()})
    texts = ["good morning " * 700, "you idiot " * 900] * 4
    answers = start_console(moderator=moderator).post("/v1/check", json=[{"text": text} for text in texts])
    expected = [(each.post_id, each.decision_id, each.action) for each in moderator.moderate(texts)]
    assert [(each["post_id"], each["decision_id"], each["action"]) for each in answers.json()] == expected
