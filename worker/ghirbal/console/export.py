"""Joins verdicts to their posts' text, which `reviews` does not carry, to make labelled posts."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from ghirbal.console.records import Flag, Review
from ghirbal.console.topics import partitions, read_all, required_partitions
from ghirbal.schema import Labels
from ghirbal.settings import Settings
from ghirbal.stream.clients import connect_consumer


class _Verdict(NamedTuple):
    at: datetime
    labels: Labels | None


@dataclass
class Export:
    rows: list[dict[str, Any]] = field(default_factory=list)
    audited: int = 0
    without_text: int = 0


def labelled_posts(settings: Settings) -> Export:
    export = Export()
    with connect_consumer(settings) as consumer:
        reviews = required_partitions(consumer, settings.reviews_topic)
        texts = required_partitions(consumer, settings.flags_topic) + partitions(
            consumer, settings.audit_topic
        )
        latest: dict[str, _Verdict] = {}
        for review in read_all(consumer, reviews, Review):
            if review.decision_id not in latest or review.reviewed_at > latest[review.decision_id].at:
                latest[review.decision_id] = _Verdict(review.reviewed_at, review.labels)
        labelled = {decision: verdict.labels for decision, verdict in latest.items() if verdict.labels}
        for flag in read_all(consumer, texts, Flag):
            if flag.text and (labels := labelled.pop(flag.decision_id, None)):
                export.rows.append(_row(flag, labels))
                export.audited += flag.kind == "audit"
    export.without_text = len(labelled)
    return export


def _row(flag: Flag, labels: Labels) -> dict[str, Any]:
    return {
        "text": flag.text,
        "offensive": int(labels.offensive),
        "hate": int(labels.hate),
        "category": labels.category,
        "weight": 1 / flag.sampling_rate,
        "decision_id": flag.decision_id,
    }
