"""Records moderators' verdicts: on `reviews` first, and in the queue only once Kafka has them."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import structlog
from kafka import KafkaProducer
from kafka.errors import KafkaError
from redis import RedisError

from ghirbal.console.problem import Problem
from ghirbal.console.queue import Queue, Taken
from ghirbal.console.records import Review, Ruling
from ghirbal.schema import Labels
from ghirbal.settings import Settings
from ghirbal.stream.clients import connect_producer

log = structlog.get_logger(__name__)


class Verdicts:
    def __init__(self, queue: Queue, settings: Settings) -> None:
        self._queue = queue
        self._settings = settings
        self._producer: KafkaProducer | None = None
        self._lock = threading.Lock()

    def give(self, moderator: str, seat: str, decision_id: str, labels: Labels) -> Review:
        taken = self._take(seat, decision_id)
        if not taken.waiting:
            raise Problem("no_longer_waiting", 409)
        return self._rule(taken, moderator, decision_id, labels)

    def withdraw(self, moderator: str, seat: str, decision_id: str, reviewed_at: datetime) -> None:
        """The card waits again, held by `seat`."""
        taken = self._take(seat, decision_id)
        ruling = taken.ruling
        if not (ruling and (ruling.moderator, ruling.reviewed_at) == (moderator, reviewed_at)):
            raise Problem("cannot_undo", 409)
        self._rule(taken, moderator, decision_id, None)

    def publish(self, reviews: Sequence[Review]) -> None:
        topic, producer = self._settings.reviews_topic, None
        try:
            producer = self._connect()
            sends = [
                producer.send(topic, key=review.post_id.encode(), value=review.model_dump_json().encode())
                for review in reviews
            ]
            for send in sends:
                send.get(self._settings.kafka_timeout_seconds)
        except KafkaError as error:
            log.warning("Kafka did not confirm a verdict", topic=topic, error=str(error))
            if producer is self._producer:
                self.close()
            raise Problem("not_confirmed", topic=topic) from None
        # The verdict stands whatever Redis does now: the feed reads it from the topic too.
        with suppress(RedisError):
            self._queue.add(reviews)

    def close(self) -> None:
        """What is unsent may yet arrive. That is harmless: a verdict given after it has a later time."""
        with self._lock:
            producer, self._producer = self._producer, None
        if producer:
            # With records unsent, a timeout on `close` raises and leaves the producer running.
            threading.Thread(target=producer.close, daemon=True).start()

    def _connect(self) -> KafkaProducer:
        with self._lock:
            self._producer = self._producer or connect_producer(self._settings)
            return self._producer

    def _take(self, seat: str, decision_id: str) -> Taken:
        # The claim must outlast connecting, finding the topic and sending.
        taken = self._queue.take(seat, decision_id, 3 * self._settings.kafka_timeout_seconds)
        if not (taken and taken.newest_copies):
            raise Problem("no_longer_waiting", 409)
        return taken

    def _rule(self, taken: Taken, moderator: str, decision_id: str, labels: Labels | None) -> Review:
        at = datetime.now(UTC)
        if taken.ruling:
            # The latest ruling stands, even if the one before came from a console with a fast clock.
            at = max(at, taken.ruling.reviewed_at + timedelta(milliseconds=1))
        ruling = Ruling(moderator=moderator, reviewed_at=at, seen_decision_id=decision_id, labels=labels)
        reviews = [Review.of(subject, ruling) for subject in taken.newest_copies]
        self.publish(reviews)
        return reviews[0]
