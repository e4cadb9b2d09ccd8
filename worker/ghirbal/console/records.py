"""What the console writes to `reviews`, and how it reads a record."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Literal, Self, TypeVar

import structlog
from pydantic import BaseModel, ValidationError

from ghirbal.broker.records import Record
from ghirbal.errors import describe_invalid
from ghirbal.schema import Action, Category, DecisionSummary, Labels, Time

log = structlog.get_logger(__name__)
Model = TypeVar("Model", bound=BaseModel)
Label = Literal["harmless", "offensive"] | Category


class Verdict(BaseModel):
    """What a moderator said of a card. Null labels withdraw the verdict before it."""

    moderator: str
    reviewed_at: Time
    seen_decision_id: str
    labels: Labels | None


class Review(Verdict, DecisionSummary):
    """A verdict as it bears on one decision. `outcome` is what should now be true of the post."""

    review_id: str
    verdict: Literal["uphold", "overturn", "withdrawn"]
    outcome: Action
    restore: bool

    @classmethod
    def of(cls, summary: DecisionSummary, given: Verdict) -> Self:
        if given.labels is None:
            verdict, outcome = "withdrawn", summary.action
        else:
            verdict = "uphold" if given.labels.offensive == (summary.action != "allow") else "overturn"
            outcome = "remove" if given.labels.offensive else "allow"
        identity = f"{summary.decision_id} {given.reviewed_at.isoformat()}"
        return cls.model_validate(
            {name: getattr(summary, name) for name in DecisionSummary.model_fields}
            | {name: getattr(given, name) for name in Verdict.model_fields}
            | {
                "review_id": hashlib.blake2b(identity.encode(), digest_size=16).hexdigest(),
                "verdict": verdict,
                "outcome": outcome,
                "restore": summary.action == "remove" and outcome == "allow",
            }
        )


def labels_for(label: Label) -> Labels:
    if label == "harmless" or label == "offensive":
        return Labels(offensive=label == "offensive", hate=False, category=None)
    return Labels(offensive=True, hate=True, category=label)


def harms(labels: Labels | None) -> list[str]:
    return [head for head, label in (labels or {}).items() if label is True]


def validated(records: Iterable[Record], model: type[Model]) -> Iterator[Model]:
    for record in records:
        try:
            if record.value is not None:
                yield model.model_validate_json(record.value)
        except ValidationError as error:
            where = {"topic": record.topic, "partition": record.partition, "offset": record.offset}
            log.warning("skipped a record that Ghirbal did not write", why=describe_invalid(error), **where)
