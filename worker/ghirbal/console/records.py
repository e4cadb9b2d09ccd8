"""What the console reads from `flags` and `audit`, and what it writes to `reviews`."""

import hashlib
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, AwareDatetime, BaseModel, Field, PlainSerializer

from ghirbal.schema import Action, Category, Labels, Limits, Scores, Source, Task, timestamp

Kind = Literal["flags", "audit"]
Finding = Literal["harmless", "offensive"] | Category
# Held to the milliseconds that are written, so that a record compares the same before and after it is stored.
Time = Annotated[
    AwareDatetime,
    AfterValidator(lambda at: at.replace(microsecond=at.microsecond // 1000 * 1000)),
    PlainSerializer(lambda at: timestamp(at.timestamp()), when_used="json"),
]


class Subject(BaseModel):
    """The part of a flag that its review repeats. It has no text, so reviews may be kept for long."""

    schema_version: Literal[1]
    decision_id: str = Field(pattern=r"^[A-Za-z0-9]{1,64}$")
    post_id: str
    action: Action
    language: str = Field(pattern=r"^[A-Za-z0-9_-]{1,35}$")
    model: str
    policy: str
    decided_at: Time
    source: Source | None = None

    @property
    def kind(self) -> Kind:
        return "audit" if self.action == "allow" else "flags"


class Flag(Subject):
    """A record of `flags`, or an allowed post on `audit`."""

    reasons: list[str]
    labels: Labels | None
    scores: Scores | None
    thresholds: dict[Task, Limits] | None = None
    text: str | None
    truncated: bool = False
    author_id: str | None = None
    priority: float = Field(ge=0, le=3)
    passthrough: dict[str, Any] = Field(default_factory=dict)
    sampling_rate: float = Field(1.0, gt=0, le=1)

    @property
    def category(self) -> Category | None:
        return self.labels.category if self.labels else None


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
