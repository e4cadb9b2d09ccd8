"""Ghirbal's cost through each interface. CPU time is summed over every Ghirbal and Triton process."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import httpx
import numpy as np
import psutil
from confluent_kafka import Consumer, TopicPartition

from ghirbal import Moderator, Settings
from ghirbal.devstack import free_port
from tests.stream import peers

GHIRBAL = [sys.executable, "-m", "ghirbal"]
# A child's peak memory starts at its parent's, so a small process stands between this one and the command.
_MEASURE = (
    "import resource, subprocess, sys;"
    "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True);"
    "used = resource.getrusage(resource.RUSAGE_CHILDREN);"
    "print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)"
)


def cpu_seconds(pids: list[int]) -> float:
    parents = [psutil.Process(pid) for pid in pids]
    return sum(sum(each.cpu_times()[:2]) for parent in parents for each in (parent, *parent.children(True)))


def percentiles(seconds: list[float]) -> dict[str, float]:
    return {"p50 ms": 1000 * np.percentile(seconds, 50), "p99 ms": 1000 * np.percentile(seconds, 99)}


def one_at_a_time(call: Callable[[str], object], texts: list[str]) -> dict[str, float]:
    seconds = []
    for text in texts:
        began = time.perf_counter()
        call(text)
        seconds.append(time.perf_counter() - began)
    return percentiles(seconds)


def python(moderator: Moderator, texts: list[str], servers: list[int]) -> dict[str, float]:
    began = time.process_time() + cpu_seconds(servers)
    moderator.moderate(texts)
    return {"posts/CPU-s": len(texts) / (time.process_time() + cpu_seconds(servers) - began)}


def command(*arguments: str, posts: int = 1) -> dict[str, float]:
    """From cold: start-up is counted."""
    began = time.perf_counter()
    cpu, peak = map(
        float, subprocess.check_output([sys.executable, "-c", _MEASURE, *GHIRBAL, *arguments]).split()
    )
    return {"posts/CPU-s": posts / cpu, "seconds": time.perf_counter() - began, "MB": peak}


def score_file(texts: list[str], folder: Path, jobs: int = 1) -> dict[str, float]:
    path = folder / "posts.jsonl"
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    return command("score", str(path), "--jobs", str(jobs), posts=len(texts))


@contextmanager
def running(*arguments: str, env: dict[str, str] | None = None) -> Iterator[subprocess.Popen]:
    with subprocess.Popen(
        [*GHIRBAL, *arguments], env=env or os.environ, stderr=subprocess.DEVNULL
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


class Http:
    """A running `ghirbal serve`. The client is the standard library's, which adds the least to a time."""

    KEY = "benchmark-key-0123456789"
    PERSPECTIVE = f"/v1alpha1/comments:analyze?key={KEY}"

    def __init__(self, port: int, server: int) -> None:
        self._port, self._server = port, server
        self._connection = HTTPConnection("127.0.0.1", port, timeout=120)

    def post(self, path: str, body: object, connection: HTTPConnection | None = None) -> None:
        """On another connection than its own, it does not wait for the answer."""
        content = json.dumps(body, ensure_ascii=False).encode()
        (connection or self._connection).request(
            "POST", path, content, {"Authorization": f"Bearer {self.KEY}"}
        )
        if not connection:
            answer = self._connection.getresponse()
            assert answer.read() and answer.status < 300, answer.status

    def singly(self, path: str, texts: list[str]) -> dict[str, float]:
        def call(text: str) -> None:
            # A text with no words, or in a language that no model knows, would be an error.
            analyze = {"requestedAttributes": {"TOXICITY": {}}, "dropUnsupportedAttributes": True}
            comment = {"comment": {"text": f"{text} ."}}
            self.post(path, analyze | comment if path == self.PERSPECTIVE else {"text": text})

        call("hello")
        return one_at_a_time(call, texts)

    def in_hundreds(self, path: str, texts: list[str]) -> dict[str, float]:
        began = cpu_seconds([self._server])
        for start in range(0, len(texts), 100):
            self.post(path, [{"text": text} for text in texts[start : start + 100]])
        return {"posts/CPU-s": len(texts) / (cpu_seconds([self._server]) - began)}

    def beside_large_requests(self, texts: list[str]) -> dict[str, float]:
        """Single checks, sent while four requests of nearly a megabyte are waiting or being scored."""
        text = (" ".join(texts).encode() * 100)[:60_000].decode(errors="ignore")
        with ExitStack() as stack:
            for caller in range(4):
                connection = stack.enter_context(closing(HTTPConnection("127.0.0.1", self._port)))
                self.post("/v1/check", [{"text": f"{caller} {at} {text}"} for at in range(16)], connection)
            return self.singly("/v1/check", texts)


@contextmanager
def http(settings: Settings) -> Iterator[Http]:
    port, keys = free_port(), {"GHIRBAL_API_KEYS": json.dumps({"benchmark": Http.KEY})}
    with running("serve", "--port", str(port), env=peers.environment(settings) | keys) as server:
        with httpx.Client(transport=httpx.HTTPTransport(retries=8), timeout=60) as client:
            client.get(f"http://127.0.0.1:{port}/healthz").raise_for_status()
        yield Http(port, server.pid)


class Stream:
    """A running worker, measured from the `posts` topic to its outputs."""

    def __init__(self, settings: Settings, worker: int, servers: list[int]) -> None:
        self._settings, self._worker, self._pids = settings, psutil.Process(worker), [worker, *servers]
        self.drain(["hello"])

    def drain(self, texts: list[str]) -> dict[str, float]:
        """The worker is held while the posts are published, so that it meets a backlog."""
        self._worker.suspend()
        for start in range(0, len(texts), 50_000):
            peers.send(
                self._settings,
                [peers.post(at, text) for at, text in enumerate(texts[start : start + 50_000], start)],
            )
        cpu, began = cpu_seconds(self._pids), time.perf_counter()
        self._worker.resume()
        peers.eventually(lambda: not peers.backlog(self._settings), 3600)
        return {
            "posts/CPU-s": len(texts) / (cpu_seconds(self._pids) - cpu),
            "seconds": time.perf_counter() - began,
            "MB": self._worker.memory_info().rss / 2**20,
        }

    def at_rate(self, texts: list[str], rate: float) -> dict[str, float]:
        """From the moment that a post is produced to the moment that a consumer has its flag."""
        producer, seconds = peers.producer(self._settings), []
        consumer = self._tail_flags()
        sent: list[float] = []
        began = time.perf_counter()
        while (now := time.perf_counter()) < began + len(texts) / rate + 2:
            for at in range(len(sent), min(len(texts), int((now - began) * rate))):
                sent.append(now)
                producer.produce(self._settings.posts_topic, peers.post(at, texts[at]))
            producer.poll(0)
            # `consume` would hold a flag back until its timeout.
            if (flag := consumer.poll(0.001)) is not None:
                seconds.append(time.perf_counter() - sent[int(flag.key())])
        consumer.close()
        assert not peers.backlog(self._settings), "the worker did not keep up"
        return percentiles(seconds) | {"posts/s offered": rate}

    def _tail_flags(self) -> Consumer:
        consumer = Consumer({"bootstrap.servers": self._settings.kafka_brokers, "group.id": "benchmark"})
        topic = self._settings.flags_topic
        partitions = [
            TopicPartition(topic, number) for number in consumer.list_topics(topic).topics[topic].partitions
        ]
        consumer.assign(
            [
                TopicPartition(topic, each.partition, consumer.get_watermark_offsets(each)[1])
                for each in partitions
            ]
        )
        return consumer
