"""What the console writes to `reviews`, and how it reads a record."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Literal, Self, TypeVar

import structlog
from pydantic import BaseModel, ValidationError

from ghirbal.broker.records import Record
from ghirbal.errors import describe_invalid
from ghirbal.schema import Action, Category, Labels, Subject, Time

log = structlog.get_logger(__name__)
Model = TypeVar("Model", bound=BaseModel)
Finding = Literal["harmless", "offensive"] | Category


class Ruling(BaseModel):
    """What a moderator said of a card. Null labels withdraw the ruling before it."""

    moderator: str
    reviewed_at: Time
    seen_decision_id: str
    labels: Labels | None


class Review(Ruling, Subject):
    """A ruling as it bears on one decision. `outcome` is what should now be true of the post."""

    review_id: str
    verdict: Literal["uphold", "overturn", "withdrawn"]
    outcome: Action
    restore: bool

    @classmethod
    def of(cls, subject: Subject, ruling: Ruling) -> Self:
        if ruling.labels is None:
            verdict, outcome = "withdrawn", subject.action
        else:
            verdict = "uphold" if ruling.labels.offensive == (subject.action != "allow") else "overturn"
            outcome = "remove" if ruling.labels.offensive else "allow"
        identity = f"{subject.decision_id} {ruling.reviewed_at.isoformat()}"
        return cls.model_validate(
            {name: getattr(subject, name) for name in Subject.model_fields}
            | {name: getattr(ruling, name) for name in Ruling.model_fields}
            | {
                "review_id": hashlib.blake2b(identity.encode(), digest_size=16).hexdigest(),
                "verdict": verdict,
                "outcome": outcome,
                "restore": subject.action == "remove" and outcome == "allow",
            }
        )


def labels_for(finding: Finding) -> Labels:
    if finding == "harmless" or finding == "offensive":
        return Labels(offensive=finding == "offensive", hate=False, category=None)
    return Labels(offensive=True, hate=True, category=finding)


def validated(records: Iterable[Record], model: type[Model]) -> Iterator[Model]:
    for record in records:
        try:
            if record.value is not None:
                yield model.model_validate_json(record.value)
        except ValidationError as error:
            where = {"topic": record.topic, "partition": record.partition, "offset": record.offset}
            log.warning("skipped a record that Ghirbal did not write", why=describe_invalid(error), **where)
