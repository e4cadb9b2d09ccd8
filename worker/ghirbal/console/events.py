"""Reads `events`. Reports and appeals become items of the queue, and the rest deletions."""

import time
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ghirbal.broker.records import Record
from ghirbal.console.records import Item, digest, validated
from ghirbal.errors import GhirbalError
from ghirbal.pipeline.decide import UNSCORED_PRIORITY
from ghirbal.pipeline.moderator import Moderator
from ghirbal.schema import SCHEMA_VERSION, Event, Flag, Post, timestamp


class TimedEvent(NamedTuple):
    """`id` is the same whenever the record is read. `seconds` is the record's time."""

    event: Event
    id: str
    seconds: float

    @property
    def deletes(self) -> bool:
        return self.event.type in ("delete", "erase_author")


def read_events(records: Iterable[Record]) -> Iterator[TimedEvent]:
    for record in records:
        for event in validated([record], Event):
            seconds = min(record.timestamp / 1000, time.time()) if record.timestamp > 0 else time.time()
            yield TimedEvent(event, digest(f"{record.timestamp} {record.offset} {record.value!r}"), seconds)


def items_and_deletions(events: Sequence[TimedEvent], moderator: Moderator) -> list[Item | TimedEvent]:
    """Texts are scored for their language and harms, so that filters find them and threats come first."""
    asking = [each for each in events if not each.deletes]
    posts = [Post(each.event.text, each.event.post_id, each.event.author_id) for each in asking]
    try:
        scored = [vars(Flag.of(*pair)) for pair in zip(moderator.moderate(posts), posts, strict=True)]
    except GhirbalError:
        # A person is waiting, and the card does not need the model.
        scored = [{} for _ in posts]
    return [*map(_item, asking, scored), *(each for each in events if each.deletes)]


def _item(timed: TimedEvent, scored: dict) -> Item:
    event = timed.event
    unscored = {"language": "und", "model": "", "policy": "", "labels": None, "scores": None}
    asked = {
        "schema_version": SCHEMA_VERSION,
        "event": event.type,
        "event_id": timed.id,
        "decision_id": timed.id,
        "decided_at": timestamp(timed.seconds),
        "action": "allow" if event.type == "report" else "remove",
        "reasons": [event.type],
        "priority": max(UNSCORED_PRIORITY, scored.get("priority", 0)),
    }
    sent = event.model_dump(include={"post_id", "author_id", "text", "note"})
    return Item.model_validate(unscored | scored | asked | sent)
