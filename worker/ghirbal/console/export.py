"""Joins verdicts to their posts' text, which `reviews` does not carry, to make labelled posts."""

from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from ghirbal.broker.reader import Reader
from ghirbal.console.records import Review, validated
from ghirbal.schema import Flag, Labels
from ghirbal.settings import Settings


class _Latest(NamedTuple):
    at: datetime
    labels: Labels | None


@dataclass
class Export:
    rows: list[dict[str, Any]] = field(default_factory=list)
    audited: int = 0
    without_text: int = 0


def labelled_posts(settings: Settings) -> Export:
    export = Export()
    with closing(Reader(settings)) as reader:
        reviews = reader.required_partitions(settings.reviews_topic)
        texts = reader.required_partitions(settings.flags_topic) + reader.partitions(settings.audit_topic)
        latest: dict[str, _Latest] = {}
        for review in validated(reader.read_all(reviews), Review):
            if review.decision_id not in latest or review.reviewed_at > latest[review.decision_id].at:
                latest[review.decision_id] = _Latest(review.reviewed_at, review.labels)
        labelled = {decision: verdict.labels for decision, verdict in latest.items() if verdict.labels}
        for flag in validated(reader.read_all(texts), Flag):
            if flag.text and (labels := labelled.pop(flag.decision_id, None)):
                export.rows.append(_row(flag, labels))
                export.audited += flag.kind == "audit"
    export.without_text = len(labelled)
    return export


def _row(flag: Flag, labels: Labels) -> dict[str, Any]:
    return {
        "text": flag.text,
        **{head: int(label) if isinstance(label, bool) else label for head, label in labels.items()},
        "weight": 1 / flag.sampling_rate,
        "decision_id": flag.decision_id,
    }
