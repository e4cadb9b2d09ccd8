"""Records moderators' verdicts: on `reviews` first, and in the queue only once Kafka has them."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import structlog
from redis import RedisError

from ghirbal.broker.errors import BrokerError
from ghirbal.broker.records import Record
from ghirbal.broker.shared import SharedWriter
from ghirbal.console.problem import Problem
from ghirbal.console.queue import Claim, Queue
from ghirbal.console.records import Review, Verdict
from ghirbal.schema import Labels
from ghirbal.settings import Settings

log = structlog.get_logger(__name__)


class Verdicts:
    def __init__(self, queue: Queue, settings: Settings) -> None:
        self._queue = queue
        self._settings = settings
        self._writer = SharedWriter(settings)

    def give(self, moderator: str, viewer: str, decision_id: str, labels: Labels) -> Review:
        taken = self._take(viewer, decision_id)
        if not taken.waiting:
            raise Problem("no_longer_waiting", 409)
        return self._record(taken, moderator, decision_id, labels)

    def withdraw(self, moderator: str, viewer: str, decision_id: str, reviewed_at: datetime) -> None:
        """The card waits again, held by `viewer`."""
        taken = self._take(viewer, decision_id)
        last = taken.verdict
        if not (last and (last.moderator, last.reviewed_at) == (moderator, reviewed_at)):
            raise Problem("cannot_undo", 409)
        self._record(taken, moderator, decision_id, None)

    def publish(self, reviews: Sequence[Review]) -> None:
        topic = self._settings.reviews_topic
        records = [Record(topic, each.post_id.encode(), each.model_dump_json().encode()) for each in reviews]
        try:
            self._writer.write(records)
        except BrokerError as error:
            log.warning("Kafka did not confirm a verdict", topic=topic, error=str(error))
            raise Problem("not_confirmed", topic=topic) from None
        # The verdict stands whatever Redis does now: the feed reads it from the topic too.
        with suppress(RedisError):
            self._queue.add(reviews)

    def close(self) -> None:
        """What is unsent may yet arrive. That is harmless: a verdict given after it has a later time."""
        self._writer.close()

    def _take(self, viewer: str, decision_id: str) -> Claim:
        # The claim must outlast connecting, label the topic and sending.
        taken = self._queue.take(viewer, decision_id, 3 * self._settings.kafka_timeout_seconds)
        if not (taken and taken.newest_copies):
            raise Problem("no_longer_waiting", 409)
        return taken

    def _record(self, taken: Claim, moderator: str, decision_id: str, labels: Labels | None) -> Review:
        at = datetime.now(UTC)
        if taken.verdict:
            # The latest verdict stands, even if the one before came from a console with a fast clock.
            at = max(at, taken.verdict.reviewed_at + timedelta(milliseconds=1))
        verdict = Verdict(moderator=moderator, reviewed_at=at, seen_decision_id=decision_id, labels=labels)
        reviews = [Review.of(summary, verdict) for summary in taken.newest_copies]
        self.publish(reviews)
        return reviews[0]
