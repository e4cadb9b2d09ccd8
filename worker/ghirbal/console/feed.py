"""Keeps the queue in step with `flags`, `audit` and `reviews`.

The offsets live in Redis beside the queue, so an empty Redis is refilled from the start of the topics.
One console at a time feeds a queue; the others wait for its lease to end.
"""

import threading
import time
import uuid
from contextlib import suppress
from typing import Any

import structlog
from kafka import KafkaConsumer, TopicPartition
from kafka.errors import KafkaError
from redis import RedisError

from ghirbal.console.problem import Problem
from ghirbal.console.queue import Queue
from ghirbal.console.records import Flag, Review
from ghirbal.console.topics import (
    Offsets,
    ends_of,
    offsets_at,
    partitions,
    poll,
    read_between,
    start_at,
    validated,
)
from ghirbal.console.verdicts import Verdicts
from ghirbal.settings import Settings
from ghirbal.stream.clients import connect_consumer, connect_producer

log = structlog.get_logger(__name__)
RETRY_SECONDS = 1
SURVEY_SECONDS = 5


class _LeaseLost(Exception):
    pass


class Feed(threading.Thread):
    def __init__(self, queue: Queue, verdicts: Verdicts, settings: Settings) -> None:
        super().__init__(name="feed", daemon=True)
        self.problem: Problem | None = Problem("connecting", brokers=settings.kafka_brokers)
        self.unread = 0
        self._queue = queue
        self._verdicts = verdicts
        self._settings = settings
        self._lease = ""
        self._stopping = threading.Event()

    def stop(self) -> None:
        self._stopping.set()
        self.join(2)

    def run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._queue.refuse_eviction()
                # A consumer that fails to connect would leave a thread behind at every try.
                connect_producer(self._settings, enable_idempotence=False).close()
                with connect_consumer(self._settings) as consumer:
                    self._follow(consumer)
            except _LeaseLost:
                log.info("reading on from the offsets that Redis has")
            except Problem as problem:
                self._report(problem, problem)
            except RedisError as error:
                self._report(Problem("redis_down"), error)
            except KafkaError as error:
                self._report(Problem("kafka_down", brokers=self._settings.kafka_brokers), error)
            except Exception as error:
                self._report(Problem("feed_failed"), error)
            with suppress(RedisError):
                self._queue.resign(self._lease)
            self._lease = ""
            self._stopping.wait(RETRY_SECONDS)

    def _follow(self, consumer: KafkaConsumer) -> None:
        settings = self._settings
        for topic in (settings.flags_topic, settings.reviews_topic):
            if not partitions(consumer, topic):
                raise Problem("topic_missing", topic=topic)
        topics = (settings.flags_topic, settings.audit_topic, settings.reviews_topic)
        followed = partitions(consumer, *topics)
        while not self._store([]):
            self.problem = None
            if self._stopping.wait(RETRY_SECONDS):
                return
        self.problem = None

        # Reviews come first, or a rebuild would offer posts that already have a verdict.
        reviews = [each for each in followed if each.topic == settings.reviews_topic]
        for batch in read_between(consumer, self._starts(consumer, reviews), ends_of(consumer, reviews)):
            self._store(batch)

        start_at(consumer, self._starts(consumer, followed))
        survey_at = 0.0
        while not self._stopping.is_set():
            if time.monotonic() > survey_at:
                ends = ends_of(consumer, followed)
                self.unread = sum(max(0, end - consumer.position(each)) for each, end in ends.items())
                if partitions(consumer, *topics) != followed:
                    return
                survey_at = time.monotonic() + SURVEY_SECONDS
            if owed := self._queue.owed():
                self._verdicts.publish(owed)
            self._store(poll(consumer))

    def _starts(self, consumer: KafkaConsumer, wanted: list[TopicPartition]) -> Offsets:
        """Nothing older than the queue keeps is read, however long the topics keep it."""
        stored, ends = self._queue.offsets(), ends_of(consumer, wanted)
        starts = offsets_at(consumer, wanted, time.time() - self._queue.keep_seconds)
        for each, oldest in starts.items():
            # An offset past the end belongs to a topic that has since been made anew.
            if oldest < stored.get(_name(each), 0) <= ends[each]:
                starts[each] = stored[_name(each)]
        return starts

    def _store(self, batch: list[Any]) -> bool:
        """False while another console has the lease."""
        reviews_topic = self._settings.reviews_topic
        records: list[Flag | Review] = [
            *validated((each for each in batch if each.topic == reviews_topic), Review),
            *validated((each for each in batch if each.topic != reviews_topic), Flag),
        ]
        offsets = {_name(each): each.offset + 1 for each in batch}
        next_lease = uuid.uuid4().hex
        if self._queue.feed(self._lease, next_lease, records, offsets):
            self._lease = next_lease
            self.unread = max(0, self.unread - len(batch))
        elif self._lease:
            raise _LeaseLost
        return bool(self._lease)

    def _report(self, problem: Problem, error: Exception) -> None:
        if self.problem is None or self.problem.key != problem.key:
            log.warning(
                "the queue is not being fed", problem=problem.key, error=repr(error), **problem.values
            )
        self.problem = problem


def _name(place: Any) -> str:
    return f"{place.topic}:{place.partition}"
