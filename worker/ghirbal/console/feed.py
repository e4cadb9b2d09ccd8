"""Keeps the queue in step with the topics, and gives each copy of a post the verdict on its card.

The offsets live in Redis beside the queue, so an empty Redis is refilled from the start of the topics.
One console at a time feeds a queue; the others wait for its lease to end.
"""

import threading
import time
import uuid
from collections import deque
from collections.abc import Sequence
from contextlib import closing, suppress

from redis import OutOfMemoryError, RedisError

from ghirbal.broker.admin import Admin
from ghirbal.broker.errors import BrokerError, RecreatedError
from ghirbal.broker.reader import Reader
from ghirbal.broker.records import Partition, Positions, Record, positions_after
from ghirbal.console.entries import Input
from ghirbal.console.events import TimedEvent, items_and_deletions, read_events
from ghirbal.console.problem import Problem
from ghirbal.console.queue import BATCH, Progress, Queue
from ghirbal.console.records import Item, Review, validated
from ghirbal.console.verdicts import Verdicts
from ghirbal.logs import get_logger
from ghirbal.pipeline.moderator import Moderator
from ghirbal.schema import DecisionSummary
from ghirbal.settings import Settings

log = get_logger(__name__)
RETRY_SECONDS = 1
SURVEY_SECONDS = 5
RECENT_DECISIONS = 20_000


class _LeaseLost(Exception):
    pass


class Feed(threading.Thread):
    """`unreadable` names the topics that the queue works without, and that are missing or forbidden."""

    def __init__(self, queue: Queue, verdicts: Verdicts, moderator: Moderator, settings: Settings) -> None:
        super().__init__(name="feed", daemon=True)
        self.problem: Problem | None = Problem("connecting", brokers=settings.kafka_brokers)
        self.unreadable: list[Problem] = []
        self._queue = queue
        self._verdicts = verdicts
        self._moderator = moderator
        self._settings = settings
        self._lease = ""
        self._progress: Progress | None = None
        self._recent_decisions: deque[Record] = deque(maxlen=RECENT_DECISIONS)
        self._stopping = threading.Event()

    def stop(self) -> None:
        self._stopping.set()
        self.join(2)

    def run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._queue.refuse_eviction()
                with closing(Admin(self._settings)) as admin, closing(Reader(self._settings)) as reader:
                    self._follow(admin, reader)
            except (_LeaseLost, RecreatedError):
                log.info("reading on from the offsets that Redis has")
            except Problem as problem:
                self._report(problem, problem)
            except OutOfMemoryError as error:
                self._report(Problem("redis_full"), error)
            except RedisError as error:
                self._report(Problem("redis_down"), error)
            except BrokerError as error:
                self._report(Problem("kafka_down", brokers=self._settings.kafka_brokers), error)
            except Exception as error:
                self._report(Problem("feed_failed"), error)
            with suppress(RedisError):
                self._queue.resign(self._lease)
            self._lease, self._progress = "", None
            self._stopping.wait(RETRY_SECONDS)

    def _follow(self, admin: Admin, reader: Reader) -> None:
        followed = self._readable(admin, reader)
        while not self._store(reader, []):
            self.problem = None
            if self._stopping.wait(RETRY_SECONDS):
                return
        ends, starts = reader.ends(followed), self._starts(reader, followed)
        self._progress = Progress(False, _distance(starts, ends))

        # These come first, or a rebuild would offer posts that have a verdict or are deleted.
        # A full Redis takes them too, and the feed comes back here whenever it refuses a post.
        reviews = _of_topic(starts, self._settings.reviews_topic)
        for batch in reader.read_between(reviews, ends):
            self._store(reader, batch)
        starts |= {each: max(start, ends[each]) for each, start in reviews.items()}
        self._delete_ahead(reader, _of_topic(starts, self._settings.events_topic), ends)
        self._finish_work(reader)

        reader.assign(starts)
        survey_at = 0.0
        while not self._stopping.is_set():
            if time.monotonic() > survey_at:
                if self._readable(admin, reader) != followed:
                    return
                self._queue.drop_older_formats()
                self._progress = self._progress._replace(
                    unread=_distance(reader.positions(followed), reader.ends(followed))
                )
                survey_at = time.monotonic() + SURVEY_SECONDS
            batch = reader.poll(max_records=BATCH)
            if not self._progress.ready and not _distance(reader.positions(followed), ends):
                self._progress = self._progress._replace(ready=True)
            self._store(reader, batch)
            self.problem = None
            self._finish_work(reader)
            if self._progress.ready and (wanted := self._queue.to_reread()):
                self._reread(reader, followed, wanted)

    def _delete_ahead(self, reader: Reader, starts: Positions, ends: Positions) -> None:
        """Has offsets of its own, so the reports and appeals that it passes over are still read after it."""
        stored = self._queue.offsets(only_deletions=True)
        for each in starts:
            if starts[each] < (offset := stored.get(_name(reader, each), -1)) <= ends[each]:
                starts[each] = offset
        for batch in reader.read_between(starts, ends):
            deletions = [each for each in read_events(batch) if each.deletes]
            self._feed(deletions, _offsets(reader, batch), only_deletions=True)

    def _reread(self, reader: Reader, followed: list[Partition], wanted: dict[str, float]) -> None:
        """Fetches the text of reports and appeals again, since Redis may hold none that might be deleted."""
        positions = reader.positions(followed)
        ends = _of_topic(positions, self._settings.events_topic)
        for batch in reader.read_between(reader.positions_at(ends, min(wanted.values()) - 1), ends):
            events = [each for each in read_events(batch) if each.id in wanted]
            self._feed(items_and_deletions(events, self._moderator) if events else [], {})
        self._queue.mark_reread(wanted)
        reader.assign(positions)

    def _readable(self, admin: Admin, reader: Reader) -> list[Partition]:
        settings = self._settings
        required = (settings.flags_topic, settings.reviews_topic)
        optional = {settings.decisions_topic: "no_decisions", settings.events_topic: "no_events"}
        permissions = admin.permissions([*required, *optional, settings.audit_topic])
        readable = sorted(topic for topic, granted in permissions.items() if "READ" in granted)
        for topic in required:
            if topic not in readable:
                raise Problem("topic_missing", topic=topic)
        # Under ACLs an absent topic looks forbidden too, so only the right to write shows that it is in use.
        if settings.events_topic in permissions and settings.events_topic not in readable:
            if "WRITE" in permissions[settings.events_topic]:
                raise Problem("events_write_only", topic=settings.events_topic)
            optional[settings.events_topic] = "events_forbidden"
        self.unreadable = [Problem(key, topic=it) for it, key in optional.items() if it not in readable]
        return reader.partitions(*readable)

    def _starts(self, reader: Reader, wanted: list[Partition]) -> Positions:
        """Reviews and decisions that are too old to matter are not read, however long the topics keep them."""
        stored, ends, starts = self._queue.offsets(), reader.ends(wanted), reader.beginnings(wanted)
        ages = {
            self._settings.reviews_topic: self._queue.keep_reviews_seconds,
            self._settings.decisions_topic: self._queue.keep_seconds,
        }
        for each in wanted:
            # Where brokers give no topic ids, an offset past the end still shows a recreated topic.
            if starts[each] <= stored.get(_name(reader, each), -1) <= ends[each]:
                starts[each] = stored[_name(reader, each)]
            elif each.topic in ages:
                starts |= reader.positions_at([each], time.time() - ages[each.topic])
        return starts

    def _finish_work(self, reader: Reader) -> None:
        while self._queue.has_work() and not self._stopping.is_set():
            if reviews := self._queue.pending():
                self._verdicts.publish(reviews)
            self._store(reader, [], reviews)

    def _store(self, reader: Reader, batch: list[Record], published: list[Review] | None = None) -> bool:
        """False while another console has the lease."""
        if self._progress:
            self._progress = self._progress._replace(unread=max(0, self._progress.unread - len(batch)))
        self._feed([*self._read(batch), *(published or [])], _offsets(reader, batch))
        if batch and self.problem and self.problem.key != "redis_full":
            self.problem = None
        return bool(self._lease)

    def _feed(self, records: Sequence[Input], offsets: dict[str, int], only_deletions: bool = False) -> None:
        next_lease = uuid.uuid4().hex
        if self._queue.feed(self._lease, next_lease, records, offsets, self._progress, only_deletions):
            self._lease = next_lease
        elif self._lease:
            raise _LeaseLost

    def _read(self, batch: list[Record]) -> list[Input]:
        def of(*topics: str) -> list[Record]:
            return [each for each in batch if each.topic in topics]

        settings = self._settings
        events = list(read_events(of(settings.events_topic)))
        overtaking = self._overtaking(events)
        self._recent_decisions.extend(of(settings.decisions_topic))
        return [
            *validated(of(settings.reviews_topic), Review),
            *validated(of(settings.flags_topic, settings.audit_topic), Item),
            *overtaking,
            *validated(of(settings.decisions_topic), DecisionSummary),
            *(items_and_deletions(events, self._moderator) if events else []),
        ]

    def _overtaking(self, events: list[TimedEvent]) -> list[DecisionSummary]:
        """Redis keeps no allowed post that it does not know, and a new one may overtake its id's deletion."""
        if not (keys := {each.event.key for each in events if each.event.type == "delete"}):
            return []
        return list(validated((each for each in self._recent_decisions if each.key in keys), DecisionSummary))

    def _report(self, problem: Problem, error: Exception) -> None:
        if self.problem is None or self.problem.key != problem.key:
            log.warning(
                "the queue is not being fed", problem=problem.key, error=repr(error), **problem.values
            )
        self.problem = problem


def _distance(positions: Positions, ends: Positions) -> int:
    return sum(max(0, ends[each] - position) for each, position in positions.items())


def _of_topic(positions: Positions, topic: str) -> Positions:
    return {each: position for each, position in positions.items() if each.topic == topic}


def _offsets(reader: Reader, batch: list[Record]) -> dict[str, int]:
    return {_name(reader, each): offset for each, offset in positions_after(batch).items()}


def _name(reader: Reader, partition: Partition) -> str:
    return f"{partition.topic}:{partition.number}:{reader.topic_ids.get(partition.topic, '')}"
