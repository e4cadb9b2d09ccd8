"""Records moderators' verdicts: on `reviews` first, and in the queue only once Kafka has them.

A verdict is one review, of the item that the moderator saw. The feed derives its copies' reviews from that.
"""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from redis import RedisError

from ghirbal.broker.errors import BrokerError
from ghirbal.broker.records import Record
from ghirbal.broker.shared import SharedWriter
from ghirbal.console.cards import Claim
from ghirbal.console.problem import Problem
from ghirbal.console.queue import Queue
from ghirbal.console.records import Review, Summary, Verdict
from ghirbal.logs import get_logger
from ghirbal.schema import Labels
from ghirbal.settings import Settings

log = get_logger(__name__)


class Verdicts:
    def __init__(self, queue: Queue, settings: Settings) -> None:
        self._queue = queue
        self._settings = settings
        self._writer = SharedWriter(settings)

    def give(self, moderator: str, viewer: str, item_id: str, labels: Labels) -> Review:
        """A second try replaces a first that was not confirmed and has arrived since."""
        claim = self._take(viewer, item_id)
        retry = claim.retry and claim.verdict and claim.verdict.moderator == moderator
        if not (claim.waiting or retry):
            raise Problem("no_longer_waiting", 409)
        return self._record(claim, moderator, labels)

    def withdraw(self, moderator: str, viewer: str, item_id: str, reviewed_at: datetime | None) -> None:
        """The card waits again, held by `viewer`. A verdict that was not confirmed has no `reviewed_at`."""
        claim = self._take(viewer, item_id, "cannot_undo")
        last = claim.verdict
        own = last and last.moderator == moderator and reviewed_at in (None, last.reviewed_at)
        # A card that still waits may have a verdict on its way, which the later undo then overrides.
        if not (own or claim.waiting):
            raise Problem("cannot_undo", 409)
        self._record(claim, moderator, None)

    def publish(self, reviews: Sequence[Review]) -> None:
        topic = self._settings.reviews_topic
        try:
            self._writer.write([Record(topic, each.post_id.encode(), each.to_json()) for each in reviews])
        except BrokerError as error:
            log.warning("Kafka did not confirm a verdict", topic=topic, error=str(error))
            raise Problem("not_confirmed", topic=topic) from None

    def close(self) -> None:
        self._writer.close()

    def _take(self, viewer: str, item_id: str, refusal: str = "no_longer_waiting") -> Claim:
        # The claim must outlast connecting, finding the topic and sending.
        if claim := self._queue.take(viewer, item_id, 3 * self._settings.kafka_timeout_seconds):
            return claim
        raise Problem(refusal, 409)

    def _record(self, claim: Claim, moderator: str, labels: Labels | None) -> Review:
        # The latest verdict stands, even if one before came from a console with a fast clock.
        before = filter(None, [claim.latest, claim.verdict, *claim.post.verdicts.values()])
        at = max([datetime.now(UTC), *(each.reviewed_at + timedelta(milliseconds=1) for each in before)])
        # The moderator has not read an edit, so the verdict must not name its decision or undo its removal.
        edited = claim.post.edited_since(claim.summary)
        summary = _as_the_post_stands(claim) if claim.summary.event and not edited else claim.summary
        seen = summary.decision_id
        verdict = Verdict(moderator=moderator, reviewed_at=at, seen_decision_id=seen, labels=labels)
        review = Review.of(summary, verdict, claim.post.removed and not edited)
        self.publish([review])
        # The verdict stands whatever Redis does now: the feed reads it from the topic too.
        with suppress(RedisError):
            self._queue.add([review])
        return review


def _as_the_post_stands(claim: Claim) -> Summary:
    """A report or an appeal is judged against the post's latest decision and verdict, where they are known."""
    summary, version = claim.summary, claim.post.version
    known = {"decision_id": version.id, "source": version.source} if version else {}
    action = summary.action
    if summary.event == "report":
        earlier = [each for each in claim.post.standing if each != claim.verdict]
        if earlier:
            action = "remove" if earlier[-1].abusive else "allow"
        elif version:
            action = version.action
    return summary.model_copy(update=known | {"action": action})
