"""How long a moderator waits for the next card behind a large backlog, on real Kafka and Redis.

Run it as `python benchmarks/next_card.py [--flags N] [--cards N]`.
"""

import os
import random
import re
import sys
import tempfile
import time
from collections.abc import Iterator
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


class Console(Server):
    name = "The console"

    def __init__(self, folder: Path, brokers: str, redis_url: str) -> None:
        super().__init__(folder)
        self._settings = {"GHIRBAL_KAFKA_BROKERS": brokers, "GHIRBAL_QUEUE_REDIS_URL": redis_url}

    def command(self) -> list[str]:
        return [sys.executable, "-c", "from ghirbal.cli import main; main()", "serve", f"--port={self.port}"]

    def environment(self) -> dict[str, str]:
        return os.environ | self._settings


def flags_of_every_kind(count: int) -> Iterator[bytes]:
    """Distinct texts, spread over every language, category and action so that every bucket is searched."""
    draw, now = random.Random(0), timestamp(time.time())
    actions: list[Action] = ["review", "remove"]
    for number in range(count):
        category, score = draw.choice([None, *CATEGORIES]), round(draw.random(), 4)
        decision = Decision(
            schema_version=1,
            decision_id=f"{number:032x}",
            post_id=str(number),
            action=draw.choice(actions),
            reasons=["offensive_above_review"],
            language=draw.choice(LANGUAGES),
            labels=Labels(offensive=True, hate=bool(category), category=category),
            scores=Scores(offensive=score, hate=score),
            model="compact@000000",
            policy="default@000000",
            decided_at=now,
            source=Source("posts", 0, number, now),
            thresholds={"offensive": Limits(0.4, 0.95), "hate": Limits(0.2, 0.95)},
        )
        yield Flag.of(decision, Post("هذا منشور عادي الطول للقياس فقط " * 4 + str(number))).to_json()


def work(client: httpx.Client, cards: int) -> dict[str, list[float]]:
    for other in range(OTHER_MODERATORS):
        client.post("/queue/next", data={"viewer": f"other{other}"}).raise_for_status()
    times: dict[str, list[float]] = {"Next card": [], "Verdict, confirmed by Kafka": []}
    for _ in range(cards):
        page = client.post("/queue/next", data={"viewer": "timed"}).raise_for_status()
        [decision] = re.findall(r'data-decision="(\w+)"', page.text)
        fields = {"viewer": "timed", "decision": decision, "label": "offensive"}
        verdict = client.post("/queue/verdict", data=fields).raise_for_status()
        for seconds, response in zip(times.values(), (page, verdict), strict=True):
            seconds.append(response.elapsed.total_seconds())
    return times


def main(flags: int = 100_000, cards: int = 500) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        KafkaServer(Path(folder, "kafka")) as kafka,
        RedisServer(Path(folder, "redis")) as store,
    ):
        settings = Settings(kafka_brokers=kafka.address)
        create_topics(settings)
        with connect_producer(settings, linger_ms=50) as producer:
            for send in [producer.send(settings.flags_topic, flag) for flag in flags_of_every_kind(flags)]:
                send.get()

        queue = Queue(store.url, settings)
        with Console(Path(folder, "console"), kafka.address, store.url) as console:
            started = time.monotonic()
            while sum(queue.backlog().values()) < flags:
                if not console.running:
                    sys.exit(console.log.read_text(encoding="utf-8"))
                time.sleep(0.2)
            seconds = time.monotonic() - started
            memory = redis.Redis.from_url(store.url).info("memory")["used_memory"]
            print(f"{flags:,} flags: read from Kafka in {seconds:.1f} s, {memory / 1e6:.0f} MB of Redis")
            with httpx.Client(base_url=f"http://{console.address}", trust_env=False, timeout=60) as client:
                for name, times in work(client, cards).items():
                    p50, p99, worst = 1000 * np.percentile(times, [50, 99, 100])
                    print(f"{name}: p50 {p50:.1f} ms, p99 {p99:.1f} ms, worst {worst:.1f} ms")


if __name__ == "__main__":
    typer.run(main)
