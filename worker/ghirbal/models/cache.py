"""Scores shared between workers through Redis, so that a copy-paste raid is scored once."""

import hashlib
import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import redis
from prometheus_client import Counter
from redis.backoff import NoBackoff
from redis.retry import Retry

from ghirbal.errors import GhirbalError
from ghirbal.logs import get_logger
from ghirbal.models.format.manifest import Manifest
from ghirbal.models.scorer import Answer, Scorer
from ghirbal.settings.models import ModelServerSettings

# The number is the version of the entry's layout: little-endian float32 probabilities, then a CRC-32.
KEY_PREFIX = "ghirbal:score:1:"
REST_SECONDS = 15
# A cache that has cost more than it saved over so many texts is left alone for a while, and then tried again.
TRIAL_TEXTS, SKIP_SECONDS = 5000, 45
# One command for a batch. A pipeline of SETs costs the client several times as much.
STORE = "for i, key in ipairs(KEYS) do redis.call('SET', key, ARGV[i + 1], 'EX', ARGV[1]) end"

LOOKUPS = Counter("ghirbal_cache_lookups_total", "Texts looked up in the score cache.", ["result"])

log = get_logger(__name__)


@dataclass
class _Trial:
    texts: int = 0
    misses: int = 0
    seconds: float = 0
    model_seconds: float = 0

    def pays(self) -> bool:
        saved = (self.texts - self.misses) * self.model_seconds / max(self.misses, 1)
        return saved >= self.seconds - self.model_seconds


class CachedScorer:
    def __init__(self, scorer: Scorer, settings: ModelServerSettings) -> None:
        self._scorer = scorer
        self._redis = _connect(settings)
        self._lifetime = settings.cache_seconds
        self._rest_until = self._skip_until = 0.0
        self._trial = _Trial()

    @property
    def manifest(self) -> Manifest:
        return self._scorer.manifest

    def score(self, texts: Sequence[str], languages: Sequence[str]) -> Answer:
        began, trial = time.monotonic(), self._trial
        if began < self._skip_until:
            LOOKUPS.labels("skipped").inc(len(texts))
            return self._scorer.score(texts, languages)
        answer = self._score(texts, languages, trial)
        trial.texts += len(texts)
        trial.seconds += time.monotonic() - began
        if trial.texts >= TRIAL_TEXTS:
            # While Redis is down nothing can be told, and its alert must go on.
            if not trial.pays() and began >= self._rest_until:
                self._skip_until = time.monotonic() + SKIP_SECONDS
            self._trial = _Trial()
        return answer

    def _score(self, texts: Sequence[str], languages: Sequence[str], trial: _Trial) -> Answer:
        expected = self.manifest
        keys = _keys(expected, texts, languages)
        found = self._look_up(keys, expected.width)
        misses = [place for place, row in enumerate(found) if row is None]
        began = time.monotonic()
        # Asked even when nothing is missing: only the model can say that it has not been swapped.
        fresh = self._scorer.score([texts[it] for it in misses], [languages[it] for it in misses])
        trial.misses += len(misses)
        trial.model_seconds += time.monotonic() - began
        if fresh.manifest.fingerprint != expected.fingerprint:
            return fresh if len(misses) == len(texts) else self._scorer.score(texts, languages)
        self._store([keys[it] for it in misses], fresh.probabilities)
        blank = bytes(4 * expected.width)
        rows = np.frombuffer(b"".join([row or blank for row in found]), "<f4").astype(np.float32)
        probabilities = rows.reshape(len(texts), expected.width)
        probabilities[misses] = fresh.probabilities
        return Answer(probabilities, fresh.manifest)

    def _look_up(self, keys: list[str], width: int) -> list[bytes | None]:
        entries = self._command("MGET", *keys) if keys else []
        if entries is None:
            LOOKUPS.labels("unavailable").inc(len(keys))
            return [None] * len(keys)
        size = 4 * width
        found = [
            entry[:size] if entry and len(entry) > size and entry == _entry(key, entry[:size]) else None
            for key, entry in zip(keys, entries, strict=True)
        ]
        misses = found.count(None)
        LOOKUPS.labels("miss").inc(misses)
        LOOKUPS.labels("hit").inc(len(keys) - misses)
        return found

    def _store(self, keys: list[str], probabilities: np.ndarray) -> None:
        if keys:
            entries = [
                _entry(key, row.tobytes()) for key, row in zip(keys, probabilities.astype("<f4"), strict=True)
            ]
            self._command("EVAL", STORE, len(keys), *keys, self._lifetime, *entries)

    def _command(self, *words: object) -> Any:
        """None when Redis fails. It is then left alone for a while, or each batch would wait for it."""
        if time.monotonic() < self._rest_until:
            return None
        try:
            return self._redis.execute_command(*words)
        except (redis.RedisError, OSError) as error:
            self._rest_until = time.monotonic() + REST_SECONDS
            log.warning("score_cache_unavailable", cause=type(error).__name__, retry_in_seconds=REST_SECONDS)
            return None


def _keys(manifest: Manifest, texts: Sequence[str], languages: Sequence[str]) -> list[str]:
    fingerprint = manifest.fingerprint
    named = (f"{fingerprint} {language} {text}" for text, language in zip(texts, languages, strict=True))
    return [
        KEY_PREFIX + hashlib.blake2b(each.encode("utf-8", "surrogatepass"), digest_size=16).hexdigest()
        for each in named
    ]


def _entry(key: str, row: bytes) -> bytes:
    """The checksum makes anything else under the key a miss, even if it has the right length."""
    return row + zlib.crc32(key.encode() + row).to_bytes(4)


def _connect(settings: ModelServerSettings) -> redis.Redis:
    timeout = settings.cache_timeout_seconds
    try:
        client = redis.Redis.from_url(
            settings.redis_url.get_secret_value() if settings.redis_url else "",
            socket_timeout=timeout,
            socket_connect_timeout=timeout,
            retry=Retry(NoBackoff(), 0),
        )
        # Opens no socket, but refuses a misspelt option now and not in the first batch.
        client.connection_pool.make_connection()
    except (ValueError, TypeError, redis.RedisError):
        # redis-py's message may quote part of the password.
        raise GhirbalError(
            "redis_url is not valid. Write redis://[USER:PASSWORD@]HOST:PORT, or rediss:// for TLS, "
            "and percent-encode the password."
        ) from None
    return client
