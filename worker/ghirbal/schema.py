"""The records that users program against: posts in, decisions and flags out."""

from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from typing import Any, Literal, get_args

import orjson

SCHEMA_VERSION = 1

Action = Literal["allow", "review", "remove"]
Task = Literal["offensive", "hate"]
Category = Literal[
    "race", "religion", "ideology", "disability", "social_class", "gender", "sexual_orientation", "other"
]
Language = Literal["ar", "aeb", "ar-Latn", "en", "fr", "und"]
Reason = Literal[
    "no_text",
    "text_too_long",
    "model_failed",
    "unsupported_language",
    "offensive_above_review",
    "hate_above_review",
    "offensive_above_remove",
    "hate_above_remove",
    "translation_above_review",
    "review_term",
    "never_remove_term",
    "category_rule",
]

ACTIONS: tuple[Action, ...] = get_args(Action)
TASKS: tuple[Task, ...] = get_args(Task)
CATEGORIES: tuple[Category, ...] = get_args(Category)
LANGUAGES: tuple[Language, ...] = get_args(Language)


def timestamp(seconds: float) -> str:
    """Seconds since the epoch as RFC 3339 in UTC. Milliseconds tell two quick edits of a post apart."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


@dataclass(slots=True)
class Source:
    topic: str
    partition: int
    offset: int
    timestamp: str | None


@dataclass(slots=True)
class Post:
    text: str | None
    id: str | int | None = None
    author_id: str | None = None
    created_at: str | None = None
    source: Source | None = None
    passthrough: dict[str, Any] = field(default_factory=dict)


@dataclass(slots=True)
class Labels:
    offensive: bool
    hate: bool
    category: Category | None


@dataclass(slots=True)
class Scores:
    offensive: float
    hate: float


@dataclass(slots=True)
class Limits:
    """The scores at which one task sent this post to review or removal. Null turns removal off."""

    review: float
    remove: float | None


@dataclass(slots=True)
class Decision:
    schema_version: int
    decision_id: str
    post_id: str
    action: Action
    reasons: list[Reason]
    language: str
    labels: Labels | None
    scores: Scores | None
    model: str
    policy: str
    decided_at: str
    source: Source | None
    thresholds: dict[Task, Limits] | None = None
    aspects: dict[str, list[str]] | None = None

    def to_json(self) -> bytes:
        return orjson.dumps(self)

    @property
    def priority(self) -> float:
        """Higher comes first: posts labelled hate from 2 to 3, unscored posts at 1.5, all else from 0 to 1."""
        if self.scores is None or self.labels is None:
            return 1.5
        if self.labels.hate:
            return round(2 + self.scores.hate, 4)
        return self.scores.offensive


def flag_record(decision: Decision, post: Post) -> dict[str, Any]:
    """The decision with what a moderator needs to judge it, ready for `orjson.dumps`."""
    return {each.name: getattr(decision, each.name) for each in fields(decision)} | {
        "text": post.text,
        "author_id": post.author_id,
        "created_at": post.created_at,
        "priority": decision.priority,
        "passthrough": post.passthrough,
    }
