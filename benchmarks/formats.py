"""What the worker spends on a post, Kafka to Kafka, in each format, and its memory on hostile records.

python -m benchmarks.formats [--posts 50000] [--no-model]

Run it on Linux. With --no-model the decisions are made beforehand, which leaves the cost of reading,
parsing, encoding and producing. The schema registry is the tests' stand-in.
"""

import gc
import json
import re
import tempfile
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import typer

from benchmarks.interfaces import running
from ghirbal import Decision, Moderator, Post, Settings
from ghirbal.cli.publish import SAMPLES
from ghirbal.devstack import KafkaServer
from ghirbal.devstack.stack import in_background
from ghirbal.files import read_posts
from ghirbal.stream.topics import create_topics
from ghirbal.stream.worker import Worker
from tests.stream import peers
from tests.stream.services import Registry

AVRO = {
    "type": "record",
    "name": "Post",
    "fields": [{"name": "id", "type": "long"}, {"name": "text", "type": "string"}],
}
ONE_ZSTD_BATCH = {
    "compression.type": "zstd",
    "batch.size": 10**9,
    "message.max.bytes": 10**9,
    "linger.ms": 30_000,
    "queue.buffering.max.kbytes": 2 * 2**20,
}


class Judge:
    """Counts posts. Given `ready` decisions, it hands those out in place of the model's."""

    def __init__(self, moderator: Moderator, ready: Sequence[Decision] | None) -> None:
        self._moderator, self._ready = moderator, ready
        self.posts, self.began = 0, 0.0

    def check_models(self) -> None:
        pass

    def moderate(self, posts: list[Post]) -> list[Decision]:
        self.began = self.began or time.process_time()
        self.posts += len(posts)
        return (
            [self._ready[int(post.id)] for post in posts] if self._ready else self._moderator.moderate(posts)
        )


def new_topics(kafka: KafkaServer, **more: object) -> Settings:
    group = uuid.uuid4().hex[:8]
    settings = Settings(kafka_brokers=kafka.address, kafka_group=group, posts_topic=f"{group}.posts", **more)
    create_topics(settings, partitions=6)
    return settings


def microseconds_a_post(settings: Settings, values: list[bytes], judge: Judge) -> float:
    peers.send(settings, values)
    with in_background(Worker(settings, lambda _: judge)) as worker:
        peers.eventually(lambda: (worker.done() and worker.result()) or judge.posts == len(values), 3600)
    return 1e6 * (time.process_time() - judge.began) / len(values)


def peak_megabytes(settings: Settings, values: Sequence[bytes]) -> float:
    peers.send(settings, values, partition=0, options=ONE_ZSTD_BATCH)
    with running("run", env=peers.environment(settings)) as worker:
        peers.eventually(lambda: not peers.backlog(settings), 3600)
        return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{worker.pid}/status").read_text())[0]) / 1024


def main(posts: int = 50_000, model: bool = True, memory: bool = True) -> None:
    gc.set_threshold(50_000)  # As `ghirbal run` does.
    moderator = Moderator(Settings())
    samples = [post.text for _, post in read_posts(SAMPLES, Settings()) if post.text]
    judged = list(zip(samples, moderator.moderate(samples), strict=True))
    kind, rude = (
        [each for each in judged if (each[1].action == "allow") == allowed] for allowed in (True, False)
    )
    # One post in ten is flagged.
    drawn = [(pool := kind if number % 10 else rude)[number // 10 % len(pool)] for number in range(posts)]
    rows = [{"id": number, "text": f"{text} {number}"} for number, (text, _) in enumerate(drawn)]
    ready = None if model else [replace(it, post_id=str(number)) for number, (_, it) in enumerate(drawn)]

    with tempfile.TemporaryDirectory() as folder, KafkaServer(Path(folder)) as kafka, Registry() as registry:
        formats: dict[str, tuple[Callable[[dict], bytes], dict[str, str]]] = {
            "JSON": (lambda row: json.dumps(row, ensure_ascii=False).encode(), {}),
            "Debezium": (
                lambda row: peers.change("c", None, row, wrapped=True),
                {"posts_envelope": "debezium"},
            ),
            "Avro": (registry.serialiser(AVRO), {"schema_registry_url": registry.url}),
        }
        for name, (encode, more) in formats.items():
            cost = microseconds_a_post(
                new_topics(kafka, **more), list(map(encode, rows)), Judge(moderator, ready)
            )
            print(f"{name:10} {cost:6.1f} CPU-µs a post, {1e6 / cost:8,.0f} posts a CPU-second", flush=True)

        hostile: dict[str, Callable[[], list[bytes]]] = {
            "one plain post": lambda: [peers.post(0)],
            "1,000 posts padded to 900 KB": lambda: [peers.post(0, padding=" " * 900_000)] * 1000,
            "1,000 texts of 900 KB": lambda: [peers.post(0, "a " * 450_000)] * 1000,
            "10 texts of 30 MB with an emoji": lambda: [peers.post(0, "😀" + "a " * 15_000_000)] * 10,
            "one record of 500 MB": lambda: [peers.post(0, padding=" " * 500_000_000)],
            "10 records of 7 million lists": lambda: [peers.post(0, padding=[[]] * 7_000_000)] * 10,
        }
        for name, values in hostile.items() if memory else ():
            print(f"Peak memory on {name}: {peak_megabytes(new_topics(kafka), values()):.0f} MB", flush=True)


if __name__ == "__main__":
    typer.run(main)
