"""The records that users program against: posts in, decisions and flags out."""

from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self, get_args

import orjson
from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    Field,
    GetCoreSchemaHandler,
    PlainSerializer,
    model_validator,
)

SCHEMA_VERSION = 1
# Ids are Kafka keys and go into every decision, which must always fit the broker.
MAX_FIELD_CHARS = 1024

Action = Literal["allow", "review", "remove"]
Category = Literal[
    "race", "religion", "ideology", "disability", "social_class", "gender", "sexual_orientation", "other"
]
Language = Literal["ar", "aeb", "ar-Latn", "en", "fr", "und"]

ACTIONS: tuple[Action, ...] = get_args(Action)
CATEGORIES: tuple[Category, ...] = get_args(Category)
LANGUAGES: tuple[Language, ...] = get_args(Language)


def timestamp(seconds: float) -> str:
    """Seconds since the epoch as RFC 3339 in UTC. Milliseconds tell two quick edits of a post apart."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


@dataclass(slots=True)
class Source:
    """Offsets start again in a topic that is deleted and created again. `topic_id` tells the two apart."""

    topic: str
    partition: int
    offset: int
    timestamp: str | None
    topic_id: str | None = None

    @property
    def position(self) -> str:
        """The id of a post that has none."""
        return f"{self.topic}:{self.partition}:{self.offset}"


@dataclass(slots=True)
class Post:
    text: str | None
    id: str | int | None = None
    author_id: str | None = None
    created_at: str | None = None
    source: Source | None = None
    passthrough: dict[str, Any] = field(default_factory=dict)


class ByHead(dict[str, Any]):
    """A value for each of a model's heads. `scores["hate"]` and `scores.hate` are the same."""

    __slots__ = ()
    _values: Any

    def __getattr__(self, head: str) -> Any:
        try:
            return self[head]
        except KeyError:
            raise AttributeError(f"the model has no head '{head}'") from None

    @classmethod
    def __get_pydantic_core_schema__(cls, source: type, handler: GetCoreSchemaHandler) -> Any:
        return handler(Annotated[dict[str, cls._values], AfterValidator(cls)])  # type: ignore[name-defined]


class Labels(ByHead):
    """True or false for a binary head. For a choice, such as `category`, the label or None."""

    __slots__ = ()
    _values = bool | str | None


class Scores(ByHead):
    """The probability of each binary head."""

    __slots__ = ()
    _values = float


@dataclass(slots=True)
class Limits:
    """The scores at which one head sent this post to review or removal. Null turns removal off."""

    review: float
    remove: float | None


@dataclass(slots=True)
class Decision:
    schema_version: int
    decision_id: str
    post_id: str
    action: Action
    reasons: list[str]
    language: str
    labels: Labels | None
    scores: Scores | None
    model: str
    policy: str
    decided_at: str
    source: Source | None
    thresholds: dict[str, Limits] | None = None
    aspects: dict[str, list[str]] | None = None
    # orjson leaves out a field whose name starts with an underscore. Only flags carry this one.
    _priority: float = 0.0

    def to_json(self) -> bytes:
        return orjson.dumps(self)

    @property
    def priority(self) -> float:
        """A flag's place in the queue, from 0 to 3. Higher comes first."""
        return self._priority


Kind = Literal["flags", "audit"]
# Held to the milliseconds that are written, so that a record compares the same before and after it is stored.
Time = Annotated[
    AwareDatetime,
    AfterValidator(lambda at: at.replace(microsecond=at.microsecond // 1000 * 1000)),
    PlainSerializer(lambda at: timestamp(at.timestamp()), when_used="json"),
]


class DecisionSummary(BaseModel):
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


class Flag(DecisionSummary):
    """A decision with what a moderator needs to judge it: a record of `flags`, or of `audit` if allowed."""

    reasons: list[str]
    labels: Labels | None
    scores: Scores | None
    thresholds: dict[str, Limits] | None = None
    aspects: dict[str, list[str]] | None = None
    text: str | None
    truncated: bool = False
    author_id: str | None = None
    created_at: str | None = None
    priority: float = Field(ge=0, le=3)
    passthrough: dict[str, Any] = Field(default_factory=dict)
    sampling_rate: float = Field(1.0, gt=0, le=1)

    @classmethod
    def of(cls, decision: Decision, post: Post, **more: Any) -> Self:
        decided = {each.name: getattr(decision, each.name) for each in fields(decision)}
        posted = {name: getattr(post, name) for name in ("text", "author_id", "created_at", "passthrough")}
        return cls(**decided, **posted, priority=decision.priority, **more)

    def to_json(self) -> bytes:
        return self.model_dump_json(exclude_unset=True).encode()

    @property
    def category(self) -> Category | None:
        return self.labels.get("category") if self.labels else None


Identifier = Annotated[str, Field(min_length=1, max_length=MAX_FIELD_CHARS, coerce_numbers_to_str=True)]
_EVENT_NEEDS = {
    "report": ("post_id", "text"),
    "appeal": ("post_id", "text"),
    "delete": ("post_id",),
    "erase_author": ("author_id",),
}


class Event(BaseModel):
    """A record of `events`: what befell a post or an author after the decision. Its time is the record's."""

    schema_version: Literal[1] = 1
    type: Literal["report", "appeal", "delete", "erase_author"]
    post_id: Identifier | None = Field(None, description="Needed by all but `erase_author`.")
    author_id: Identifier | None = Field(None, description="Who wrote the post. Needed by `erase_author`.")
    text: str | None = Field(None, description="The post as it stands. Needed by `report` and `appeal`.")
    note: str | None = Field(None, max_length=2000, description="Why it is reported or appealed.")
    source: Source | None = Field(
        None, description="For a `delete`, its place on `posts`: a post with that id after it is a new one."
    )

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if missing := [name for name in _EVENT_NEEDS[self.type] if getattr(self, name) is None]:
            raise ValueError(f"{self.type} needs {' and '.join(missing)}")
        return self

    @property
    def key(self) -> bytes:
        return (self.post_id or self.author_id or "").encode()

    def to_json(self) -> bytes:
        return self.model_dump_json(exclude={name for name, value in self if value is None}).encode()
