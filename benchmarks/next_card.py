"""How long the next card takes behind a large backlog, and a raid's verdict and events, on real Kafka and Redis.

Run it as `python benchmarks/next_card.py [--flags N] [--cards N] [--raid N] [--events N]`.
"""

import os
import random
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import httpx
import numpy as np
import redis
import typer

from ghirbal.broker.clients import connect_producer
from ghirbal.console.queue import Queue
from ghirbal.devstack import KafkaServer, RedisServer, Server
from ghirbal.schema import (
    CATEGORIES,
    LANGUAGES,
    Action,
    Decision,
    Flag,
    Labels,
    Limits,
    Post,
    Scores,
    Source,
    timestamp,
)
from ghirbal.settings import Settings
from ghirbal.stream.topics import create_topics

OTHER_MODERATORS = 50
RAID_LANGUAGE = "de"


class Console(Server):
    name = "The console"

    def __init__(self, folder: Path, brokers: str, redis_url: str) -> None:
        super().__init__(folder)
        self._settings = {"GHIRBAL_KAFKA_BROKERS": brokers, "GHIRBAL_QUEUE_REDIS_URL": redis_url}

    def command(self) -> list[str]:
        return [sys.executable, "-c", "from ghirbal.cli import main; main()", "serve", f"--port={self.port}"]

    def environment(self) -> dict[str, str]:
        return os.environ | self._settings


def flags_of_every_kind(count: int, raid: int) -> Iterator[bytes]:
    """Distinct texts, spread over every language, category and action so that every bucket is searched.

    The `raid` that follows them is copies of one text, in a language of its own.
    """
    draw, now = random.Random(0), timestamp(time.time())
    actions: list[Action] = ["review", "remove"]
    for number in range(count + raid):
        category, score = draw.choice([None, *CATEGORIES]), round(draw.random(), 4)
        decision = Decision(
            schema_version=1,
            decision_id=f"{number:032x}",
            post_id=str(number),
            action=draw.choice(actions),
            reasons=["offensive_above_review"],
            language=draw.choice(LANGUAGES) if number < count else RAID_LANGUAGE,
            labels=Labels(offensive=True, hate=bool(category), category=category),
            scores=Scores(offensive=score, hate=score),
            model="compact@000000",
            policy="default@000000",
            decided_at=now,
            source=Source("posts", 0, number, now),
            thresholds={"offensive": Limits(0.4, 0.95), "hate": Limits(0.2, 0.95)},
            _priority=score + 2 * bool(category),
        )
        yield Flag.of(
            decision, Post("هذا منشور عادي الطول للقياس فقط " * 4 + str(min(number, count)))
        ).to_json()


def work(client: httpx.Client, cards: int) -> dict[str, list[float]]:
    for other in range(OTHER_MODERATORS):
        client.post("/queue/next", data={"viewer": f"other{other}"}).raise_for_status()
    times: dict[str, list[float]] = {"Next card": [], "Verdict, confirmed by Kafka": []}
    for _ in range(cards):
        page = client.post("/queue/next", data={"viewer": "timed"}).raise_for_status()
        [item] = re.findall(r'data-item="(\w+)"', page.text)
        fields = {"viewer": "timed", "item": item, "label": "offensive"}
        verdict = client.post("/queue/verdict", data=fields).raise_for_status()
        for seconds, response in zip(times.values(), (page, verdict), strict=True):
            seconds.append(response.elapsed.total_seconds())
    return times


def seconds_until(done: Callable[[], object], started: float) -> float:
    while not done():
        time.sleep(0.05)
    return time.monotonic() - started


def judge_raid(client: httpx.Client, queue: Queue, copies: int) -> None:
    page = client.post("/queue/next", params={"language": RAID_LANGUAGE}, data={"viewer": "raid"})
    [item] = re.findall(r'data-item="(\w+)"', page.text)
    for step in ("verdict", "withdraw"):
        started = time.monotonic()
        client.post(
            f"/queue/{step}", data={"viewer": "raid", "item": item, "label": "race"}
        ).raise_for_status()
        seconds = seconds_until(lambda: not queue.has_work(), started)
        print(f"A raid of {copies:,}, {step}: every copy on reviews in {seconds:.1f} s")


def send_events(client: httpx.Client, queue: Queue, count: int) -> None:
    for kind, waiting in (("report", count), ("delete", 0)):
        events = [{"type": kind, "post_id": f"r{n}", "text": f"تعليق عادي {n}"} for n in range(count)]
        started = time.monotonic()
        for start in range(0, count, 100):
            client.post("/v1/events", json=events[start : start + 100]).raise_for_status()
        seconds = seconds_until(lambda: reports(queue) == waiting, started)  # noqa: B023
        print(f"Events, {kind}: {count / seconds:,.0f} a second from POST /v1/events to the queue")


def reports(queue: Queue) -> int:
    return sum(size for it, size in queue.backlog().items() if it.kind == "report" and not it.harm)


def main(flags: int = 100_000, cards: int = 500, raid: int = 100_000, events: int = 2000) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        KafkaServer(Path(folder, "kafka")) as kafka,
        RedisServer(Path(folder, "redis")) as store,
    ):
        settings = Settings(kafka_brokers=kafka.address)
        create_topics(settings)
        with connect_producer(settings, linger_ms=50) as producer:
            for send in [
                producer.send(settings.flags_topic, flag) for flag in flags_of_every_kind(flags, raid)
            ]:
                send.get()

        queue = Queue(store.url, settings)
        with Console(Path(folder, "console"), kafka.address, store.url) as console:
            started = time.monotonic()
            while not queue.progress().ready:
                if not console.running:
                    sys.exit(console.log.read_text(encoding="utf-8"))
                time.sleep(0.2)
            seconds = time.monotonic() - started
            memory = redis.Redis.from_url(store.url).info("memory")["used_memory"]
            print(
                f"{flags + raid:,} flags: read from Kafka in {seconds:.1f} s, {memory / 1e6:.0f} MB of Redis"
            )
            with httpx.Client(base_url=f"http://{console.address}", trust_env=False, timeout=60) as client:
                if raid:
                    judge_raid(client, queue, raid)
                send_events(client, queue, events)
                for name, times in work(client, cards).items():
                    p50, p99, worst = 1000 * np.percentile(times, [50, 99, 100])
                    print(f"{name}: p50 {p50:.1f} ms, p99 {p99:.1f} ms, worst {worst:.1f} ms")


if __name__ == "__main__":
    typer.run(main)
