"""The review queue in Redis. Its rules are in queue.lua, so that each step is atomic."""

import hashlib
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from importlib.resources import files
from typing import Any, NamedTuple

import orjson
import redis

from ghirbal.console.problem import Problem
from ghirbal.console.records import Review, Verdict
from ghirbal.errors import GhirbalError
from ghirbal.schema import DecisionSummary, Flag, Kind
from ghirbal.settings import Settings
from ghirbal.text.normalise import normalise

FORMAT_VERSION = 2
BATCH = 500
HISTORY_HOURS = 7 * 24
LEASE_SECONDS = 15


class Bucket(NamedTuple):
    kind: str
    language: str
    category: str
    action: str


class Card(NamedTuple):
    """The newest flag with some text, and how many flags have that text."""

    flag: Flag
    copies: int


class Claim(NamedTuple):
    waiting: bool
    verdict: Verdict | None
    newest_copies: list[DecisionSummary]


class Queue:
    """A viewer is one open page of the console, and holds one card at most. Methods raise RedisError."""

    def __init__(self, url: str, settings: Settings) -> None:
        try:
            self._redis: Any = redis.Redis.from_url(
                url, decode_responses=True, socket_connect_timeout=3, socket_timeout=10
            )
        except ValueError:
            raise GhirbalError("queue_redis_url must be a redis://, rediss:// or unix:// address.") from None
        self._script = self._redis.register_script((files(__package__) / "queue.lua").read_text("utf-8"))
        self._prefix = f"ghirbal:queue:{FORMAT_VERSION}:{settings.flags_topic}:"
        self._claim_seconds = settings.queue_claim_seconds
        self.keep_seconds = settings.queue_keep_days * 86_400

    def refuse_eviction(self) -> None:
        memory = self._redis.info("memory")
        if memory.get("maxmemory") and memory.get("maxmemory_policy") != "noeviction":
            raise Problem("redis_evicts", policy=str(memory.get("maxmemory_policy")))

    def add(self, records: Sequence[Flag | Review]) -> None:
        self._run("add", **_entries(records))

    def feed(
        self, lease: str, next_lease: str, records: Sequence[Flag | Review], offsets: Mapping[str, int]
    ) -> bool:
        """Adds the records with their offsets and drops what has expired, if Redis still has `lease`."""
        leases = {"lease": lease, "next_lease": next_lease, "lease_time": LEASE_SECONDS * 1000}
        # Lua's numbers would round a large offset.
        as_text = {partition: str(offset) for partition, offset in offsets.items()}
        return bool(self._run("feed", offsets=as_text, **leases, **_entries(records)))

    def resign(self, lease: str) -> None:
        self._run("resign", lease=lease)

    def offsets(self) -> dict[str, int]:
        return {name: int(offset) for name, offset in self._redis.hgetall(self._prefix + "offsets").items()}

    def next(self, viewer: str, buckets: Sequence[Bucket]) -> Card | None:
        """The card that the viewer holds, or else the first in `buckets` that nobody holds."""
        found = self._run("next", viewer=viewer, buckets=["|".join(bucket) for bucket in buckets])
        return Card(Flag.model_validate_json(found[0]), found[1]) if found else None

    def take(self, viewer: str, decision_id: str, at_least_seconds: float = 0) -> Claim | None:
        """Claims a decision's card, unless another viewer has it or it has expired."""
        claim = round(1000 * max(self._claim_seconds, at_least_seconds))
        if not (found := self._run("take", viewer=viewer, id=decision_id, claim=claim)):
            return None
        waiting, verdict, summaries = found
        return Claim(
            bool(waiting),
            Verdict.model_validate_json(verdict) if verdict else None,
            [DecisionSummary.model_validate_json(summary) for summary in summaries],
        )

    def skip(self, viewer: str, decision_id: str) -> None:
        self._run("skip", viewer=viewer, id=decision_id)

    def release(self, viewer: str) -> None:
        self._run("release", viewer=viewer)

    def flag(self, decision_id: str) -> Flag | None:
        record = self._redis.hget(f"{self._prefix}flag:{decision_id}", "record")
        return Flag.model_validate_json(record) if record else None

    def pending(self) -> list[Review]:
        """Some of the reviews that copies are due from their card's verdict, until they are added."""
        return [
            Review.of(DecisionSummary.model_validate_json(summary), Verdict.model_validate_json(verdict))
            for summary, verdict in self._run("pending")
        ]

    def backlog(self) -> dict[Bucket, int]:
        names = sorted(self._redis.smembers(self._prefix + "buckets"))
        pipeline = self._redis.pipeline(transaction=False)
        for name in names:
            pipeline.zcard(f"{self._prefix}bucket:{name}")
        sizes = zip(names, pipeline.execute(), strict=True)
        return {Bucket(*name.split("|")): size for name, size in sizes if size}

    def oldest(self, kind: Kind) -> float | None:
        """The age in seconds of the oldest flag that waits."""
        first = self._redis.zrange(f"{self._prefix}waiting:{kind}", 0, 0, withscores=True)
        return time.time() - first[0][1] / 1000 if first else None

    def expiring(self, within_seconds: float) -> int:
        flagged_before = time.time() + within_seconds - self.keep_seconds
        return self._redis.zcount(f"{self._prefix}waiting:flags", "-inf", flagged_before * 1000)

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
        common = {
            "now": round(time.time() * 1000),
            "keep": round(self.keep_seconds * 1000),
            "history": HISTORY_HOURS * 3_600_000,
            "claim": self._claim_seconds * 1000,
            "batch": BATCH,
        }
        return self._script(keys=[self._prefix], args=[operation, orjson.dumps(common | arguments)])


def _entries(records: Sequence[Flag | Review]) -> dict[str, list[dict[str, Any]]]:
    return {
        "flags": [_flag_entry(each) for each in records if isinstance(each, Flag)],
        "reviews": [_review_entry(each) for each in records if isinstance(each, Review)],
    }


def _flag_entry(flag: Flag) -> dict[str, Any]:
    source = flag.source
    return {
        "id": flag.decision_id,
        "at": _milliseconds(flag.decided_at),
        "kind": flag.kind,
        "post": flag.post_id,
        "action": flag.action,
        "card": _card_id(flag),
        "bucket": "|".join(Bucket(flag.kind, flag.language, flag.category or "none", flag.action)),
        # Labelling the highest scores first would bias a sample that is only partly labelled.
        "priority": round(flag.priority * 10_000) if flag.kind == "flags" else 0,
        "version": {
            "partition": f"{source.topic}:{source.partition}" if source else "",
            "offset": source.offset if source else 0,
            "sent": (source and source.timestamp) or "",
        },
        "summary": flag.model_dump_json(include=set(DecisionSummary.model_fields)),
        "record": flag.model_dump_json(),
    }


def _review_entry(review: Review) -> dict[str, Any]:
    return {
        "id": review.decision_id,
        "at": _milliseconds(review.reviewed_at),
        "flagged_at": _milliseconds(review.decided_at),
        "verdict": review.verdict,
        "tally": f"{review.kind}|{review.language}|{review.verdict}",
        "record": review.model_dump_json(include=set(Verdict.model_fields)),
    }


def _card_id(flag: Flag) -> str:
    """Posts that the model read as one text share a card. Those it did not read must match exactly."""
    if flag.truncated or not flag.text:
        return flag.decision_id
    text = (flag.scores and normalise(flag.text)) or flag.text
    return hashlib.blake2b(f"{flag.kind} {text}".encode(), digest_size=16).hexdigest()


def _milliseconds(at: datetime) -> int:
    return round(at.timestamp() * 1000)
