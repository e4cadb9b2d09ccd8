"""Kafka, Redis and Triton together, with Ghirbal's topics, and a worker running against them."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pydantic import SecretStr

from ghirbal.devstack import KafkaServer, RedisServer, Server, TritonServer
from ghirbal.devstack.triton_install import why_no_triton
from ghirbal.models.triton.entry import write_entry
from ghirbal.settings import Settings
from ghirbal.stream.topics import create_topics
from ghirbal.stream.worker import Worker


class Stack(ExitStack):
    """`triton` is None where Triton cannot run, and the settings then score in-process."""

    def __init__(self, folder: Path, partitions: int = 3) -> None:
        super().__init__()
        self._partitions = partitions
        self.kafka = KafkaServer(folder / "kafka")
        self.redis = RedisServer(folder / "redis")
        write_entry(folder / "models/compact/1")
        self.triton = None if why_no_triton() else TritonServer(folder / "triton", folder / "models")
        # Not validated, and so not read from the environment, which may describe a real cluster.
        self.settings = Settings.model_construct(
            kafka_brokers=self.kafka.address,
            triton_url=self.triton.address if self.triton else None,
            redis_url=SecretStr(f"{self.redis.url}/0"),
            queue_redis_url=SecretStr(f"{self.redis.url}/1"),
        )

    def start(self) -> None:
        servers: list[Server] = [server for server in (self.redis, self.kafka, self.triton) if server]
        for server in servers:
            self.callback(server.kill)
            server.launch()
        for server in servers:
            server.start()
        create_topics(self.settings, self._partitions)


@contextmanager
def in_background(worker: Worker) -> Iterator[Future[None]]:
    """Runs the worker in a thread. The future is done early only if the worker has failed."""
    with ThreadPoolExecutor(1) as pool:
        try:
            yield pool.submit(worker.run)
        finally:
            worker.stop()
