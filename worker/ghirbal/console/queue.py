"""The review queue in Redis. Its rules are in the Lua files beside this one, so that each step is atomic."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import orjson
import redis

from ghirbal.console.cards import Card, Claim
from ghirbal.console.entries import Bucket, Input, entries, milliseconds
from ghirbal.console.problem import Problem
from ghirbal.console.records import KINDS, Item, Review, Summary, Verdict, digest, parsed
from ghirbal.errors import GhirbalError
from ghirbal.settings import Settings

FORMAT_VERSION = 4
BATCH = 1000
DAY = 86_400
HISTORY_HOURS = 7 * 24
LEASE_SECONDS = 15
# A raid outlasts its first verdict, but a mistake about a common text must not stand for ever.
VERDICT_COVERS_SECONDS = DAY
# For this long a dead letter may be replayed, and bring a deleted post back.
KEEP_DELETIONS_SECONDS = 14 * DAY
# For this long after a deletion, a report or an appeal may still be of the deleted post.
LATE_REPORT_SECONDS = 3600
_SCRIPTS = ("queue.lua", "feed.lua", "claims.lua")


class Progress(NamedTuple):
    """`ready` once the topics have been read to their ends since Redis was last empty."""

    ready: bool
    unread: int


class Queue:
    """A viewer is one open page of the console, and holds one card at most. Methods raise RedisError."""

    def __init__(self, url: str, settings: Settings) -> None:
        try:
            self._redis: Any = redis.Redis.from_url(
                url, decode_responses=True, socket_connect_timeout=3, socket_timeout=10
            )
        except ValueError:
            raise GhirbalError("queue_redis_url must be a redis://, rediss:// or unix:// address.") from None
        parts = [(files(__package__) / name).read_text("utf-8") for name in _SCRIPTS]
        self._script = self._redis.register_script("\n".join(parts))
        self._prefix = f"ghirbal:queue:{FORMAT_VERSION}:{settings.flags_topic}:"
        self._settings = settings
        self.keep_seconds = settings.queue_keep_days * DAY
        self.keep_reviews_seconds = max(self.keep_seconds, HISTORY_HOURS * 3600) + VERDICT_COVERS_SECONDS

    def refuse_eviction(self) -> None:
        memory = self._redis.info("memory")
        if memory.get("maxmemory") and memory.get("maxmemory_policy") != "noeviction":
            raise Problem("redis_evicts", policy=str(memory.get("maxmemory_policy")))

    def drop_older_formats(self) -> None:
        """An earlier release's queue would keep the text of posts that are deleted from this one."""
        for version in range(1, FORMAT_VERSION):
            prefix = f"ghirbal:queue:{version}:{self._settings.flags_topic}:"
            if self._redis.exists(prefix + "offsets") and not self._redis.exists(prefix + "lease"):
                for key in self._redis.scan_iter(prefix + "*", BATCH):
                    if key != prefix + "offsets":
                        self._redis.unlink(key)
                self._redis.unlink(prefix + "offsets")

    def add(self, records: Sequence[Input]) -> None:
        self._run("add", **entries(records, self._settings))

    def feed(
        self,
        lease: str,
        next_lease: str,
        records: Sequence[Input],
        offsets: Mapping[str, int],
        progress: Progress | None = None,
        only_deletions: bool = False,
    ) -> bool:
        """Adds the records with their offsets and drops what has expired, if Redis still has `lease`."""
        arguments = {
            "lease": lease,
            "next_lease": next_lease,
            "lease_time": LEASE_SECONDS * 1000,
            # Lua's numbers would round a large offset.
            "offsets": {partition: str(offset) for partition, offset in offsets.items()},
            "offsets_key": _offsets_key(only_deletions),
            "progress": {"unread": progress.unread} | ({"ready": 1} if progress.ready else {})
            if progress
            else {},
        }
        return bool(self._run("feed", **arguments, **entries(records, self._settings)))

    def resign(self, lease: str) -> None:
        self._run("resign", lease=lease)

    def offsets(self, only_deletions: bool = False) -> dict[str, int]:
        stored = self._redis.hgetall(self._prefix + _offsets_key(only_deletions))
        return {name: int(offset) for name, offset in stored.items()}

    def to_reread(self) -> dict[str, float]:
        """The times, by id, of reports and appeals that were wrongly taken to be of a deleted post."""
        found = self._redis.zrange(self._prefix + "reread", 0, -1, withscores=True)
        return {event_id: at / 1000 for event_id, at in found}

    def mark_reread(self, event_ids: Iterable[str]) -> None:
        self._redis.zrem(self._prefix + "reread", *event_ids)

    def progress(self) -> Progress:
        ready, unread = self._redis.hmget(self._prefix + "progress", "ready", "unread")
        return Progress(bool(ready), int(unread or 0))

    def has_work(self) -> bool:
        """Whether `pending` or `feed` has more to do without new records."""
        return bool(self._redis.exists(self._prefix + "pending", self._prefix + "erasing"))

    def pending(self) -> list[Review]:
        """Some of the reviews that copies are due from a verdict or an undo, until they are added."""
        verdict = cache(Verdict.model_validate_json)
        return [
            Review.of(Summary.model_validate_json(summary), verdict(given), was_removed)
            for summary, given, was_removed in orjson.loads(self._run("pending"))
        ]

    def next(self, viewer: str, buckets: Sequence[Bucket]) -> Card | None:
        """The card that the viewer holds, or else the first in `buckets` that nobody holds."""
        found = self._run("next", viewer=viewer, buckets=["|".join(bucket) for bucket in buckets])
        return Card.model_validate(orjson.loads(found)) if found else None

    def take(self, viewer: str, item_id: str, at_least_seconds: float = 0) -> Claim | None:
        """Claims an item's card, unless another viewer has it or it has expired."""
        claim = milliseconds(max(self._settings.queue_claim_seconds, at_least_seconds))
        found = self._run("take", viewer=viewer, id=item_id, claim=claim)
        return Claim.model_validate(orjson.loads(found)) if found else None

    def skip(self, viewer: str, item_id: str) -> None:
        self._run("skip", viewer=viewer, id=item_id)

    def release(self, viewer: str) -> None:
        self._run("release", viewer=viewer)

    def sign_out(self, session: str, seconds: int) -> None:
        self._run("sign_out", session=digest(session), seconds=seconds)

    def is_signed_out(self, session: str) -> bool:
        return bool(self._redis.exists(f"{self._prefix}signed-out:{digest(session)}"))

    def item(self, item_id: str) -> Item | None:
        """None once its post is edited, deleted or expired."""
        record = self._redis.hget(f"{self._prefix}item:{item_id}", "record")
        return parsed(record, Item) if record else None

    def backlog(self) -> dict[Bucket, int]:
        sizes = self._redis.hgetall(self._prefix + "sizes")
        return {Bucket(*name.split("|", 3)): int(size) for name, size in sorted(sizes.items())}

    def oldest(self) -> float | None:
        """The age in seconds of the oldest card that waits, audit samples aside."""
        first = self._redis.zrange(f"{self._prefix}waiting", 0, 0, withscores=True)
        return time.time() - first[0][1] / 1000 if first else None

    def expiring(self, within_seconds: float) -> int:
        flagged_before = time.time() + within_seconds - self.keep_seconds
        return self._redis.zcount(f"{self._prefix}waiting", "-inf", flagged_before * 1000)

    def history(self) -> dict[int, Counter[str]]:
        """Counts by the hour's start, oldest first: of each action, `expired` and `kind|language|verdict`."""
        this_hour = int(time.time() // 3600)
        hours = range(this_hour - HISTORY_HOURS + 1, this_hour + 1)
        pipeline = self._redis.pipeline(transaction=False)
        for hour in hours:
            pipeline.hgetall(f"{self._prefix}hour:{hour}")
        return {
            hour * 3600: Counter({name: int(count) for name, count in counts.items()})
            for hour, counts in zip(hours, pipeline.execute(), strict=True)
        }

    def _run(self, operation: str, **arguments: Any) -> Any:
        seconds = {
            "now": time.time(),
            "keep": self.keep_seconds,
            "keep_reviews": self.keep_reviews_seconds,
            "keep_deletions": max(self.keep_seconds, KEEP_DELETIONS_SECONDS),
            "late_reports": LATE_REPORT_SECONDS,
            "covers": VERDICT_COVERS_SECONDS,
            "history": HISTORY_HOURS * 3600,
            "claim": self._settings.queue_claim_seconds,
        }
        common = {name: milliseconds(each) for name, each in seconds.items()} | {
            "batch": BATCH,
            "kinds": KINDS,
        }
        return self._script(keys=[self._prefix], args=[operation, orjson.dumps(common | arguments)])


def _offsets_key(only_deletions: bool) -> str:
    return "offsets:deletions" if only_deletions else "offsets"
