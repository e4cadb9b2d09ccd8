import signal
from types import SimpleNamespace

import pytest
import redis
from prometheus_client import REGISTRY

from ghirbal import GhirbalError, Settings
from ghirbal.devstack import RedisServer, free_port
from ghirbal.models import cache
from ghirbal.models.cache import CachedScorer
from ghirbal.models.connect import connect_scorer
from tests.serving.conftest import assert_close

LANGUAGES = ["en", "en", "ar"]


class Watched:
    """The real model, remembering what it was asked."""

    def __init__(self, model):
        self.model, self.manifest, self.asked = model, model.manifest, []

    def score(self, texts, languages):
        self.asked += texts
        return self.model.score(texts, languages)


@pytest.fixture(scope="module")
def model():
    return connect_scorer("compact", Settings())


@pytest.fixture
def server(tmp_path):
    with RedisServer(tmp_path) as server:
        yield server


@pytest.fixture
def worker(model, texts):
    """Makes a function that scores `texts`, checks the scores, and returns those that reached the model."""

    def make(url, **settings):
        watched = Watched(model)
        scorer = CachedScorer(watched, Settings(**{"redis_url": url, "cache_timeout_seconds": 30} | settings))

        def score(count=3):
            watched.asked = []
            expected = model.score(texts[:count], LANGUAGES[:count]).probabilities
            assert_close(scorer.score(texts[:count], LANGUAGES[:count])[0], expected)
            return watched.asked

        return score

    return make


def lookups(result):
    return REGISTRY.get_sample_value("ghirbal_cache_lookups_total", {"result": result}) or 0


def test_a_text_is_scored_once_across_workers_and_counted(server, worker, texts):
    hits, misses = lookups("hit"), lookups("miss")
    assert worker(server.url)(2) == texts[:2]
    assert worker(server.url)(3) == texts[2:]
    assert (lookups("hit") - hits, lookups("miss") - misses) == (2, 3)


def test_entries_expire_and_hold_no_text(server, worker):
    worker(server.url, cache_seconds=900)()
    client = redis.from_url(server.url)
    assert [0 < client.ttl(key) <= 900 for key in client.scan_iter()] == [True] * 3
    assert not any(b"idiot" in key + client.get(key) for key in client.scan_iter())


def test_garbage_in_the_cache_is_a_miss_and_is_replaced(server, worker, texts):
    score, client = worker(server.url), redis.from_url(server.url)
    score()
    zeroed, short, retyped = client.keys()
    client.set(zeroed, bytes(client.strlen(zeroed)))
    client.set(short, "junk")
    client.pipeline().delete(retyped).rpush(retyped, "junk").execute()
    assert (score(), score()) == (texts, [])


def test_with_redis_down_scoring_goes_on_and_caching_resumes_when_it_is_back(
    server, worker, texts, monkeypatch
):
    monkeypatch.setattr(cache, "REST_SECONDS", 0)
    score = worker(server.url)
    score()
    server.kill()
    assert score() == texts
    server.start()
    assert (score(), score()) == (texts, [])


def test_a_hung_redis_is_waited_for_once_and_not_on_every_batch(server, worker, texts, monkeypatch, caplog):
    monkeypatch.setattr(cache, "REST_SECONDS", 3600)
    score, skipped = worker(server.url, cache_timeout_seconds=0.2), lookups("unavailable")
    server.process.send_signal(signal.SIGSTOP)
    assert [score() for _ in range(4)] == [texts] * 4
    assert [record.msg["cause"] for record in caplog.records] == ["TimeoutError"]
    assert lookups("unavailable") - skipped == 12


def test_a_full_redis_does_not_stop_scoring(server, worker, texts):
    redis.from_url(server.url).config_set("maxmemory", 1)
    assert worker(server.url)() == texts


def test_tls_and_a_password_work_and_a_wrong_one_is_not_logged(tmp_path, certificate, worker, texts, caplog):
    (cert, key), port = map(str, certificate), free_port()
    flags = ["--tls-port", str(port), "--tls-cert-file", cert, "--tls-key-file", key]
    with RedisServer(tmp_path, [*flags, "--tls-auth-clients", "no", "--requirepass", "open@sesame"]):
        score = worker(f"rediss://:open%40sesame@127.0.0.1:{port}?ssl_ca_certs={cert}")
        assert (score(), score()) == (texts, [])
        assert worker(f"rediss://:not-sesame@127.0.0.1:{port}?ssl_ca_certs={cert}")() == texts
        assert worker(f"rediss://:open%40sesame@127.0.0.1:{port}")() == texts
    assert [record.msg["cause"] for record in caplog.records] == ["AuthenticationError", "ConnectionError"]
    assert "sesame" not in caplog.text


@pytest.mark.parametrize(
    "url", ["127.0.0.1:1", "redis://user:sesame/@127.0.0.1:1", "redis://127.0.0.1:1?sesame=1"]
)
def test_a_malformed_url_stops_start_up_without_showing_it(worker, url):
    with pytest.raises(GhirbalError, match="redis_url is not valid") as stop:
        worker(url)
    assert "sesame" not in str(stop.value)


def test_a_cache_that_saves_nothing_is_left_alone_and_then_tried_again(server, worker, texts, monkeypatch):
    monkeypatch.setattr(cache, "TRIAL_TEXTS", 3)
    score, skipped = worker(server.url), lookups("skipped")
    assert score() == score() == texts[:3]
    assert lookups("skipped") - skipped == 3
    later = cache.time.monotonic() + cache.SKIP_SECONDS
    monkeypatch.setattr(cache, "time", SimpleNamespace(monotonic=lambda: later))
    assert score() == score() == []
