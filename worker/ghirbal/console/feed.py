"""Keeps the queue in step with `flags`, `audit` and `reviews`.

The offsets live in Redis beside the queue, so an empty Redis is refilled from the start of the topics.
One console at a time feeds a queue; the others wait for its lease to end.
"""

import threading
import time
import uuid
from contextlib import closing, suppress

import structlog
from redis import RedisError

from ghirbal.broker.errors import BrokerError, RecreatedError
from ghirbal.broker.reader import Reader
from ghirbal.broker.records import Partition, Positions, Record, positions_after
from ghirbal.console.problem import Problem
from ghirbal.console.queue import Queue
from ghirbal.console.records import Review, validated
from ghirbal.console.verdicts import Verdicts
from ghirbal.schema import Flag
from ghirbal.settings import Settings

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
                with closing(Reader(self._settings)) as reader:
                    self._follow(reader)
            except (_LeaseLost, RecreatedError):
                log.info("reading on from the offsets that Redis has")
            except Problem as problem:
                self._report(problem, problem)
            except RedisError as error:
                self._report(Problem("redis_down"), error)
            except BrokerError as error:
                self._report(Problem("kafka_down", brokers=self._settings.kafka_brokers), error)
            except Exception as error:
                self._report(Problem("feed_failed"), error)
            with suppress(RedisError):
                self._queue.resign(self._lease)
            self._lease = ""
            self._stopping.wait(RETRY_SECONDS)

    def _follow(self, reader: Reader) -> None:
        settings = self._settings
        for topic in (settings.flags_topic, settings.reviews_topic):
            if not reader.partitions(topic):
                raise Problem("topic_missing", topic=topic)
        topics = (settings.flags_topic, settings.audit_topic, settings.reviews_topic)
        followed = reader.partitions(*topics)
        while not self._store(reader, []):
            self.problem = None
            if self._stopping.wait(RETRY_SECONDS):
                return
        self.problem = None

        # Reviews come first, or a rebuild would offer posts that already have a verdict.
        reviews = [each for each in followed if each.topic == settings.reviews_topic]
        for batch in reader.read_between(self._starts(reader, reviews), reader.ends(reviews)):
            self._store(reader, batch)

        reader.assign(self._starts(reader, followed))
        survey_at = 0.0
        while not self._stopping.is_set():
            if time.monotonic() > survey_at:
                ends = reader.ends(followed)
                self.unread = sum(max(0, ends[each] - at) for each, at in reader.positions(followed).items())
                if reader.partitions(*topics) != followed:
                    return
                survey_at = time.monotonic() + SURVEY_SECONDS
            if pending := self._queue.pending():
                self._verdicts.publish(pending)
            self._store(reader, reader.poll())

    def _starts(self, reader: Reader, wanted: list[Partition]) -> Positions:
        """Nothing older than the queue keeps is read, however long the topics keep it."""
        stored, ends = self._queue.offsets(), reader.ends(wanted)
        starts = reader.positions_at(wanted, time.time() - self._queue.keep_seconds)
        for each, oldest in starts.items():
            # Where brokers give no topic ids, an offset past the end still shows a recreated topic.
            if oldest < stored.get(_name(reader, each), 0) <= ends[each]:
                starts[each] = stored[_name(reader, each)]
        return starts

    def _store(self, reader: Reader, batch: list[Record]) -> bool:
        """False while another console has the lease."""
        reviews_topic = self._settings.reviews_topic
        records: list[Flag | Review] = [
            *validated((each for each in batch if each.topic == reviews_topic), Review),
            *validated((each for each in batch if each.topic != reviews_topic), Flag),
        ]
        offsets = {_name(reader, each): offset for each, offset in positions_after(batch).items()}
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


def _name(reader: Reader, partition: Partition) -> str:
    return f"{partition.topic}:{partition.number}:{reader.topic_ids.get(partition.topic, '')}"
