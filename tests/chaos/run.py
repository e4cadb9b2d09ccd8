"""Three worker processes under a supervisor, a publisher, and a seeded order of faults."""

import math
import random
import subprocess
import sys
import time
import uuid

from ghirbal.cli.publish import SAMPLES
from ghirbal.devstack import free_port
from ghirbal.devstack.server import http_ok
from ghirbal.files import read_posts
from ghirbal.stream.topics import create_topics
from tests.chaos.cluster import Cluster
from tests.chaos.faults import CHEAP_FAULTS, CLUSTER_FAULTS, FAULTS
from tests.chaos.findings import examine
from tests.stream.peers import backlog, environment, eventually, post, producer

# Short timeouts, so that each fault is over in seconds.
IMPATIENT = {
    "kafka_session_seconds": 4,
    "kafka_timeout_seconds": 5,
    "kafka_poll_interval_seconds": 30,
    "kafka_metadata_seconds": 1,
    "triton_timeout_seconds": 10,
    "batch_posts": 100,
}


class WorkerProcess:
    def __init__(self, settings, module, log):
        self.settings = settings.model_copy(update={"metrics_port": free_port()})
        self.command = [sys.executable, "-m", module, "run"]
        self.log = log
        self.process = None

    def keep_ready(self):
        if self.process is None or self.process.poll() is not None:
            with self.log.open("ab") as log:
                self.process = subprocess.Popen(self.command, env=environment(self.settings), stderr=log)
        return http_ok(self.settings.metrics_port, "/readyz")


class Run:
    def __init__(self, stack, folder, delivery, seed, careless=False, timeouts=IMPATIENT, workers=3):
        group = uuid.uuid4().hex[:8]
        topics = {f"{name}_topic": f"{group}.{name}" for name in ("posts", "decisions", "flags", "dlq")}
        self.settings = stack.settings.model_copy(
            update={**timeouts, **topics, "kafka_group": group, "delivery": delivery}
        )
        create_topics(self.settings)
        folder.mkdir(exist_ok=True)
        module = "tests.chaos.careless_worker" if careless else "ghirbal"
        self.workers = [
            WorkerProcess(self.settings, module, folder / f"worker-{it}.log") for it in range(workers)
        ]
        self.stack = stack
        self.connect_publisher()
        self.deleted_posts = []
        self._random = random.Random(seed)
        self._texts = [sample.text for _, sample in read_posts(SAMPLES, self.settings) if sample.text]
        self._published = 0

    def connect_publisher(self):
        self.publisher = producer(self.settings)

    def settle(self, seconds=900):
        assert self.publisher.flush(300) == 0
        eventually(lambda: self._all_ready() and backlog(self.settings) == 0, seconds)

    def draw_faults(self, count):
        """Every kind comes up in each round, and the cheap ones more often than the rest."""
        deck = FAULTS + 2 * CHEAP_FAULTS + (CLUSTER_FAULTS if isinstance(self.stack.kafka, Cluster) else [])
        rounds = [self._random.sample(deck, len(deck)) for _ in range(count // len(deck) + 1)]
        return [fault for each in rounds for fault in each][:count]

    def pick_worker(self):
        return self._random.choice(self.workers)

    def play(self, posts, faults, seconds=math.inf):
        """Deals no more faults after `seconds`. The findings say how many were dealt."""
        began, share = time.monotonic(), posts // (2 * len(faults))
        dealt = 0
        try:
            for fault in faults:
                if time.monotonic() - began > seconds:
                    break
                dealt += 1
                eventually(self._all_ready, 600)
                # The fault strikes while the workers are in the middle of these.
                self.publish(share)
                time.sleep(self._random.uniform(0.02, 0.2))
                print(f"{time.monotonic() - began:4.0f} s  fault {dealt}: {fault.__name__}", flush=True)
                for _ in fault(self):
                    self.publish(share)
                    time.sleep(self._random.uniform(0.2, 1))
            self.publish(max(0, posts - self._published))
            self.settle()
        finally:
            for worker in self.workers:
                if worker.process:
                    worker.process.kill()
                    worker.process.wait()
        crashes = sum(worker.log.read_text().count("\nTraceback") for worker in self.workers)
        findings = examine(self.settings, self.deleted_posts, faults=dealt, crashes=crashes)
        assert findings.records == self._published, "the publisher itself lost or repeated posts"
        return findings

    def _all_ready(self):
        return all([worker.keep_ready() for worker in self.workers])  # noqa: C419 (each must be revived)

    def publish(self, count):
        for number in range(self._published, self._published + count):
            # Some texts repeat, so that the cache has a part to play.
            text = f"{self._random.choice(self._texts)} {self._random.randrange(2000)}"
            value = b"junk" if self._random.random() < 0.01 else post(number, text)
            self.publisher.produce(self.settings.posts_topic, value, str(number))
        self._published += count
