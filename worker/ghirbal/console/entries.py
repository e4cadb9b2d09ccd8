"""Turns records into the arguments of queue.lua."""

import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

import orjson
from pydantic import TypeAdapter

from ghirbal.console.events import TimedEvent
from ghirbal.console.records import Item, Review, Summary, Verdict, digest, harms
from ghirbal.logs import get_logger
from ghirbal.pipeline.prepare import normalise_post
from ghirbal.schema import DecisionSummary, Post, Source
from ghirbal.settings import Settings

log = get_logger(__name__)
Entry = dict[str, Any]
# A plain DecisionSummary is a record of `decisions`, and a TimedEvent a deletion.
Input = Item | Review | DecisionSummary | TimedEvent

_NEVER = 2**53
_SUMMARY_FIELDS, _VERDICT_FIELDS = set(Summary.model_fields), set(Verdict.model_fields)
_SOURCE = TypeAdapter[Source | None](Source | None)


class Bucket(NamedTuple):
    """A card is in one for each of its harms, for its category, and for the empty `harm` that means any."""

    kind: str
    language: str
    action: str
    harm: str


def entries(records: Sequence[Input], settings: Settings) -> dict[str, Any]:
    found: dict[str, list[Entry]] = {
        name: [] for name in ("items", "reviews", "decisions", "deletions", "erasures")
    }
    expired, too_old = milliseconds(time.time() - settings.queue_keep_days * 86_400), []
    for record in records:
        if isinstance(record, TimedEvent):
            found["deletions" if record.event.type == "delete" else "erasures"].append(_deletion(record))
        elif isinstance(record, Review):
            found["reviews"].append(_review(record))
        elif (decision := _decision(record))["at"] <= expired:
            too_old += [record] if isinstance(record, Item) else []
        elif isinstance(record, Item):
            found["items"].append(decision | _item(record, settings.max_text_chars))
        else:
            found["decisions"].append(decision)
    if too_old:
        last = {"decision_id": too_old[-1].decision_id, "decided_at": too_old[-1].decided_at.isoformat()}
        message = "left out flags older than queue_keep_days; if they are new, check the worker's clock"
        log.warning(message, count=len(too_old), **last)
    return found | {"too_old": len(too_old), "adds_posts": bool(found["items"] or found["decisions"])}


def milliseconds(seconds: float) -> int:
    return round(seconds * 1000)


def _decision(decision: DecisionSummary) -> Entry:
    decided = milliseconds(decision.decided_at.timestamp())
    version = _version(decision.source, decided)
    source = _SOURCE.dump_json(decision.source).decode()
    more = {"id": decision.decision_id, "action": decision.action, "source": source}
    return {
        "post": decision.post_id,
        "action": decision.action,
        "slot": _slot(decision),
        # Whatever the worker's clock says, a decision follows its post and is not in the future.
        "at": min(max(decided, version["sent"]), milliseconds(time.time())),
        "version": _json(version | more),
    }


def _slot(decision: DecisionSummary) -> str:
    """Decisions in one slot of a post replace each other.

    A post without an id is never edited, but one in a recreated topic may get the same name.
    """
    source = decision.source
    if source and decision.post_id == source.position:
        return f"version:{source.timestamp or source.topic_id}"
    return "version"


def _version(source: Source | None, at: int) -> Entry:
    """What orders a post's edits and deletions."""
    if not source:
        return {"partition": "", "offset": 0, "sent": at, "at": at}
    sent = at
    with suppress(ValueError, OverflowError):
        sent = milliseconds(datetime.fromisoformat(source.timestamp or "").timestamp())
    offset = min(max(source.offset, 0), _NEVER)
    version = {"partition": f"{source.topic}:{source.partition}", "offset": offset, "sent": sent, "at": at}
    return version | ({"topic_id": source.topic_id} if source.topic_id else {})


def _item(item: Item, max_chars: int) -> Entry:
    found = harms(item.labels)
    filed_under = {"", *found, f"category:{item.category}" if item.category else ""}
    return {
        "id": item.item_id,
        "kind": item.item_kind,
        "event": item.event or "",
        "author": digest(item.author_id) if item.author_id else "",
        "card": _card_id(item, max_chars),
        "harms": _json(found),
        "buckets": _json(
            ["|".join(Bucket(item.item_kind, item.language, item.action, harm)) for harm in filed_under]
        ),
        # Labelling the highest scores first would bias a sample that is only partly labelled.
        "priority": 0 if item.item_kind == "audit" else round(item.priority * 10_000),
        "summary": item.model_dump_json(include=_SUMMARY_FIELDS, exclude_none=True),
        "record": item.model_dump_json(exclude_defaults=True),
    }


def _card_id(item: Item, max_chars: int) -> str:
    """Copies agree in everything that was scored. Posts that no model read must match exactly."""
    if item.event:
        return digest(repr((item.event, item.post_id, item.text)))
    if item.truncated or not item.text:
        return item.decision_id
    read = normalise_post(Post(item.text), max_chars)
    as_scored = tuple(read._replace(post=Post(None))) if item.scores and not read.unscored else item.text
    return digest(repr((item.kind, as_scored)))


def _review(review: Review) -> Entry:
    return {
        "id": review.item_id,
        "seen": review.event_id or review.seen_decision_id,
        "post": review.post_id,
        "kind": review.item_kind,
        "at": milliseconds(review.reviewed_at.timestamp()),
        "sent": _version(review.source, milliseconds(review.decided_at.timestamp()))["sent"],
        "stands": review.labels is not None,
        "outcome": review.outcome,
        "tally": f"{review.item_kind}|{review.language}|{review.verdict}",
        "record": review.model_dump_json(include=_VERDICT_FIELDS),
    }


def _deletion(timed: TimedEvent) -> Entry:
    event = timed.event
    source = event.source if event.type == "delete" else None
    version = _json(_version(source, milliseconds(timed.seconds)) | {"at": _NEVER})
    if event.type == "erase_author":
        return {"author": digest(event.author_id or ""), "version": version}
    return {"post": event.post_id, "version": version, "unplaced": not source}


def _json(value: object) -> str:
    return orjson.dumps(value).decode()
