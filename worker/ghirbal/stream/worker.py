"""The loop: poll, judge, produce, confirm, commit."""

import time
from collections.abc import Callable
from contextlib import closing
from uuid import uuid4

from ghirbal.broker.errors import BrokerError, RefusedError
from ghirbal.errors import ModelUnavailableError, RegistryUnavailableError
from ghirbal.logs import get_logger
from ghirbal.pipeline.moderator import Moderator
from ghirbal.schema import Decision
from ghirbal.settings import Settings
from ghirbal.stream import metrics
from ghirbal.stream.batch import Batch, BatchSize
from ghirbal.stream.consume import BatchReader
from ghirbal.stream.dead_letters import DeadLetterWatch
from ghirbal.stream.decode import Decoder
from ghirbal.stream.deliver import BatchWriter
from ghirbal.stream.health import Dependency, Health
from ghirbal.stream.topics import TopicLimits, check_topics

FIRST_WAIT_SECONDS = 0.25
LONGEST_WAIT_SECONDS = 5.0
MODEL_CHECK_SECONDS = 15

log = get_logger(__name__)


class Worker:
    """Waits out any failure of Kafka, the registry or the model.

    Raises GhirbalError for what only a person can mend.
    """

    def __init__(self, settings: Settings, connect: Callable[[Settings], Moderator] = Moderator) -> None:
        self.health = Health(settings.kafka_poll_interval_seconds)
        self._settings = settings
        self._connect = connect
        self._id = uuid4()
        self._decoder = Decoder(settings)
        self._limits = TopicLimits()
        self._dead_letters = DeadLetterWatch(settings.dead_letter_stop_seconds)
        self._size = BatchSize(settings)
        self._wait_seconds = FIRST_WAIT_SECONDS
        self._judged_at = time.monotonic()
        self._stopping = False

    def stop(self) -> None:
        """`run` returns once the batch in hand is committed. Takes no lock, so a signal may call it."""
        self._stopping = True

    def run(self) -> None:
        check_topics(self._settings, self._settings.posts_topic, self._limits)
        moderator = self._wait_for_models()
        while moderator and not self._stopping:
            try:
                self._serve(moderator)
            except RefusedError:
                raise
            except BrokerError as error:
                metrics.RECONNECTS.inc()
                self._wait("kafka", error)
        log.info("stopped")

    def _serve(self, moderator: Moderator) -> None:
        """One set of Kafka clients, from the committed offsets until the first error."""
        settings = self._settings
        check_topics(settings, settings.posts_topic, self._limits)
        with (
            closing(BatchReader(settings, self._decoder)) as batches,
            closing(BatchWriter(settings, batches.reader, self._limits, self._id)) as writer,
        ):
            while not self._stopping:
                try:
                    self._next_batch(batches, moderator, writer)
                except ModelUnavailableError as error:
                    self._wait("model", error)
                except RegistryUnavailableError as error:
                    self._wait("registry", error)

    def _next_batch(self, batches: BatchReader, moderator: Moderator, writer: BatchWriter) -> None:
        if (batch := batches.next_batch(self._size.chars)) is None:
            self.health.beat("group")
            return
        decisions = self._judge(moderator, batch)
        if batch.positions:
            with metrics.STAGE_SECONDS.labels("deliver").time():
                writer.deliver(batch, decisions)
            batches.done(batch)
            metrics.count_batch(batch, decisions)
            self._wait_seconds = FIRST_WAIT_SECONDS
        self._dead_letters.observe(batch, time.monotonic())
        self.health.beat(None)

    def _judge(self, moderator: Moderator, batch: Batch) -> list[Decision]:
        began = time.monotonic()
        if not (posts := batch.posts):
            # Triton's own health checks stay green after its model has died.
            if began - self._judged_at > MODEL_CHECK_SECONDS or self.health.waiting_on == "model":
                moderator.check_models()
                self._judged_at = began
            return []
        with self._size.measuring(batch), metrics.STAGE_SECONDS.labels("judge").time():
            decisions = moderator.moderate(posts)
        self._judged_at = began
        return decisions

    def _wait_for_models(self) -> Moderator | None:
        while not self._stopping:
            try:
                moderator = self._connect(self._settings)
                moderator.check_models()
            except ModelUnavailableError as error:
                self._wait("model", error)
            else:
                log.info("started", group=self._settings.kafka_group, delivery=self._settings.delivery)
                return moderator
        return None

    def _wait(self, dependency: Dependency, error: Exception) -> None:
        self.health.beat(dependency)
        seconds = min(self._wait_seconds, self._settings.kafka_poll_interval_seconds / 10)
        self._wait_seconds = min(2 * seconds, LONGEST_WAIT_SECONDS)
        log.warning("waiting", on=dependency, error=str(error), seconds=seconds)
        deadline = time.monotonic() + seconds
        while not self._stopping and time.monotonic() < deadline:
            time.sleep(0.05)
