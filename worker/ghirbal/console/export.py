"""Joins verdicts to their posts' text, which `reviews` does not carry, to make labelled posts."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from ghirbal.broker.admin import Admin
from ghirbal.broker.reader import Reader
from ghirbal.broker.records import Partition, Record
from ghirbal.console.events import read_events
from ghirbal.console.records import Review, validated
from ghirbal.errors import GhirbalError
from ghirbal.schema import Flag, Labels
from ghirbal.settings import Settings


class _Latest(NamedTuple):
    at: datetime
    labels: Labels | None
    appealed: str | None


@dataclass
class Export:
    """`asked` are the reported and appealed posts. People chose them, so they are no sample and have no weight."""

    sampled: list[dict[str, Any]] = field(default_factory=list)
    asked: list[dict[str, Any]] = field(default_factory=list)
    audited: int = 0
    without_text: int = 0
    deleted: int = 0


def labelled_posts(settings: Settings) -> Export:
    export = Export()
    with closing(Reader(settings)) as reader:
        reader.required_partitions(settings.flags_topic)
        labelled = _standing_labels(reader.read_all(reader.required_partitions(settings.reviews_topic)))
        deleted, erased = set(), set()
        rows: list[tuple[str | None, list[dict[str, Any]], dict[str, Any]]] = []
        authors: dict[str | None, str | None] = {}
        audited = set()
        for event, event_id, _ in read_events(reader.read_all(_event_partitions(reader, settings))):
            if event.type == "delete":
                deleted.add(event.post_id)
            elif event.type == "erase_author":
                erased.add(event.author_id)
            else:
                authors[event.post_id] = event.author_id or authors.get(event.post_id)
                if labels := labelled.pop(event_id, None):
                    rows.append((event.post_id, export.asked, _row(event.text, labels, event=event.type)))
        deleted |= {post for post, author in authors.items() if author in erased}
        flags = reader.read_all(reader.partitions(settings.flags_topic, settings.audit_topic))
        for flag in validated(flags, Flag):
            if flag.author_id in erased:
                deleted.add(flag.post_id)
            if flag.text and (labels := labelled.pop(flag.decision_id, None)):
                row = _row(flag.text, labels, weight=1 / flag.sampling_rate, decision_id=flag.decision_id)
                rows.append((flag.post_id, export.sampled, row))
                if flag.kind == "audit":
                    audited.add(flag.decision_id)
                    row["audit"] = True
    for post_id, table, row in rows:
        if post_id in deleted:
            export.deleted += 1
        else:
            table.append(row)
            export.audited += row.get("decision_id") in audited
    export.without_text = len(labelled)
    return export


def _event_partitions(reader: Reader, settings: Settings) -> list[Partition]:
    """None only if Kafka says that the topic does not exist, which it tells no user who may not see it."""
    topic = settings.events_topic
    with closing(Admin(settings)) as admin:
        granted = admin.permissions([topic]).get(topic)
    if granted is None:
        return []
    if "READ" not in granted:
        raise GhirbalError(
            f"Grant Read on the topic '{topic}' to this Kafka user, even if there is no such topic yet. "
            "Without it, an export could hold the text of deleted posts."
        )
    return reader.required_partitions(topic)


def _standing_labels(records: Iterator[Record]) -> dict[str, Labels]:
    latest: dict[str, _Latest] = {}
    for review in validated(records, Review):
        if review.item_id not in latest or review.reviewed_at > latest[review.item_id].at:
            appealed = review.decision_id if review.event == "appeal" else None
            latest[review.item_id] = _Latest(review.reviewed_at, review.labels, appealed)
    standing = {item: each.labels for item, each in latest.items() if each.labels}
    # An appeal corrects a flag's verdict, but does not bring into the sample a flag that had none.
    for at, labels, appealed in sorted(latest.values(), key=lambda each: each.at):
        if labels and appealed in standing and at > latest[appealed].at:
            standing[appealed] = labels
    return standing


def _row(text: str | None, labels: Labels, **more: Any) -> dict[str, Any]:
    columns = {head: int(label) if isinstance(label, bool) else label for head, label in labels.items()}
    return {"text": text, **columns, **more}
