"""What the console queues, what it writes to `reviews`, and how it reads a record."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Literal, Self, get_args

import orjson
from pydantic import BaseModel, ValidationError

from ghirbal.broker.records import Record
from ghirbal.errors import describe_invalid
from ghirbal.logs import get_logger
from ghirbal.models.format.manifest import ROOT
from ghirbal.schema import CATEGORIES, Action, Category, DecisionSummary, Flag, Labels, Time

log = get_logger(__name__)
Label = Literal["harmless", "offensive"] | Category
CardEvent = Literal["report", "appeal"]
KINDS: tuple[str, ...] = ("flags", "audit", *get_args(CardEvent))


class Summary(DecisionSummary):
    """`event` and `event_id` are set when a report or an appeal, not the worker, asked for a verdict."""

    event: CardEvent | None = None
    event_id: str | None = None

    @property
    def item_id(self) -> str:
        return self.event_id or self.decision_id

    @property
    def item_kind(self) -> str:
        return self.event or self.kind


class Item(Summary, Flag):
    """A flag, an audit sample, a report or an appeal. `note` is what the reporter or the author said."""

    note: str | None = None


class Verdict(BaseModel):
    """What a moderator said of a card. Null labels withdraw the verdict before it."""

    moderator: str
    reviewed_at: Time
    seen_decision_id: str
    labels: Labels | None

    @property
    def abusive(self) -> bool:
        return bool(self.labels and self.labels.get(ROOT))


class Review(Verdict, Summary):
    """A verdict as it bears on one decision. `outcome` is what should now be true of the post."""

    review_id: str
    verdict: Literal["uphold", "overturn", "withdrawn"]
    outcome: Action
    restore: bool

    @classmethod
    def of(cls, summary: Summary, given: Verdict, was_removed: bool = False) -> Self:
        """`was_removed`: an earlier decision or verdict removed the post."""
        if given.labels is None:
            verdict, outcome = "withdrawn", summary.action
        else:
            verdict = "uphold" if given.abusive == (summary.action != "allow") else "overturn"
            outcome = "remove" if given.abusive else "allow"
        return cls.model_validate(
            vars(summary)
            | vars(given)
            | {
                "review_id": digest(f"{summary.item_id} {given.reviewed_at.isoformat()}"),
                "verdict": verdict,
                "outcome": outcome,
                "restore": outcome == "allow" and (was_removed or summary.action == "remove"),
            }
        )

    def to_json(self) -> bytes:
        return self.model_dump_json(exclude=None if self.event else {"event", "event_id"}).encode()


def labels_for(label: Label, others: dict[str, bool] | None = None) -> Labels:
    """`others` says which further harms the post has. A harmless post has none."""
    abusive, category = label != "harmless", label if label in CATEGORIES else None
    named = {head: abusive and found for head, found in (others or {}).items()}
    return Labels(offensive=abusive, hate=bool(category), category=category, **named)


def harms(labels: Labels | None) -> list[str]:
    """The heads that say more than that the post is offensive."""
    return [head for head, label in (labels or {}).items() if label is True and head != ROOT]


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).hexdigest()


def parsed[Model: BaseModel](document: bytes | str, model: type[Model]) -> Model:
    try:
        return model.model_validate_json(document)
    except ValidationError as error:
        # Pydantic's parser stops short of the depth that a flag's passthrough may have. orjson rounds huge integers.
        if "recursion limit" not in error.errors(include_input=False)[0]["msg"]:
            raise
        return model.model_validate(orjson.loads(document))


def validated[Model: BaseModel](records: Iterable[Record], model: type[Model]) -> Iterator[Model]:
    for record in records:
        try:
            if record.value is not None:
                yield parsed(record.value, model)
        except (ValidationError, orjson.JSONDecodeError) as error:
            where = {"topic": record.topic, "partition": record.partition, "offset": record.offset}
            why = describe_invalid(error) if isinstance(error, ValidationError) else "it is not JSON"
            log.warning("skipped a record that cannot be read", why=why, **where)
