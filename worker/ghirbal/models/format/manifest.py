"""What a model folder says about itself, and the layout of its answers."""

from functools import cached_property
from itertools import accumulate
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from ghirbal.schema import CATEGORIES, LANGUAGES, Language
from ghirbal.text.rewriting import Normalisation

Probability = Annotated[float, Field(ge=0, le=1)]
Priority = Annotated[float, Field(ge=0, le=3)]


class Part(BaseModel, extra="forbid", frozen=True):
    pass


class Head(Part):
    """One question that a model answers of every post.

    A `binary` head has a score and can flag a post. A `choice` picks one of its `labels` whenever its parent
    is true. A post that has the head's label queues between the two ends of `priority`, by its score. A post
    whose only harm is `mild` is not removed for its offensive score.
    """

    name: str = Field(pattern=r"^[a-z][a-z0-9_]{0,39}$")
    kind: Literal["binary", "choice"] = "binary"
    parent: str | None = "offensive"
    labels: tuple[str, ...] = ()
    priority: tuple[Priority, Priority] | None = None
    mild: bool = False

    @property
    def width(self) -> int:
        """A choice has a column for "none", then one for each label."""
        return 1 + len(self.labels)


# Every decision has these three, so every model does. A model's own heads follow them.
ROOT = "offensive"
CORE_HEADS = (
    Head(name=ROOT, parent=None),
    Head(name="hate", priority=(2, 3)),
    Head(name="category", kind="choice", parent="hate", labels=CATEGORIES),
)


class Thresholds(Part):
    """`label` gives the best guess; `review` and `remove` give the action. No `remove`, no removal."""

    label: Probability = 0.5
    review: Probability = 0.5
    remove: Probability | None = None


class Aspect(Part):
    labels: tuple[str, ...]
    multi_label: bool = False


class Calibration(Part):
    """A head's log-odds: `bias` plus the weighted evidence of each part of the model."""

    bias: float = 0.0
    encoder: float = 1.0
    ngrams: float = 0.0
    peak: float = 0.0
    words: float = 0.0
    lexicon: float = 0.0


Calibrations = dict[Language, dict[str, Calibration]]


class Sieve(Part):
    """The first stage settles a text when all its log-odds, and its n-grams' peak, are below these."""

    offensive: float | None = None
    hate: float | None = None
    any_head: float | None = None
    peak: float | None = None


class CurvePoint(Part):
    """Each head's review threshold that together flag this share of harmless posts."""

    false_alarms: Probability
    review: dict[str, Probability]


class Corpus(Part):
    name: str
    posts: int
    terms: str
    credit: str


class Manifest(Part):
    """`tasks` are what the network was trained on; `heads` are what its answers are read as.

    `first_stage` weighs the evidence without the encoder, and `calibration` with it.
    """

    format_version: Literal[1, 2] = 2
    name: str = Field(pattern=r"^[\w.-]+$")
    fingerprint: str = ""
    encoder: str | None
    encoder_languages: tuple[Language, ...] = LANGUAGES
    tasks: tuple[str, ...]
    heads: tuple[Head, ...] = CORE_HEADS
    languages: tuple[Language, ...]
    max_tokens: int
    aspects: dict[str, Aspect] = {}
    normalisation: Normalisation = Normalisation()
    first_stage: Calibrations = {}
    calibration: Calibrations = {}
    words: bool = False
    ngrams: bool = False
    category_ngrams: float = 0.0
    sieve: dict[Language, Sieve] = {}
    thresholds: dict[Language, dict[str, Thresholds]] = {}
    curve: dict[Language, tuple[CurvePoint, ...]] = {}
    checksums: dict[str, str] = {}
    trained_on: tuple[Corpus, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _from_version_1(cls, fields: Any) -> Any:
        """Version 1 had the core heads alone, and listed its tasks under `heads`."""
        if isinstance(fields, dict) and "tasks" not in fields and fields.get("format_version", 1) == 1:
            return fields | {"format_version": 1, "tasks": fields.get("heads"), "heads": CORE_HEADS}
        return fields

    @model_validator(mode="after")
    def _heads_form_a_tree(self) -> Self:
        check_heads(self.heads)
        return self

    @cached_property
    def tag(self) -> str:
        """How decisions and policies name this very model."""
        return f"{self.name}@{self.fingerprint[:6]}"

    @property
    def graver_than_hate(self) -> list[str]:
        """The harms that queue ahead of hate, such as threats, gravest first."""
        places = {head.name: head.priority or (0, 0) for head in self.heads if head.kind == "binary"}
        graver = [name for name, place in places.items() if place > places["hate"]]
        return sorted(graver, key=lambda name: places[name], reverse=True)

    @property
    def binary_heads(self) -> list[str]:
        return [head.name for head in self.heads if head.kind == "binary"]

    @property
    def columns(self) -> dict[str, slice]:
        """Where each head, and then each aspect, lies in a row of the model's answers."""
        widths = {head.name: head.width for head in self.heads}
        widths |= {name: len(aspect.labels) for name, aspect in self.aspects.items()}
        ends = accumulate(widths.values())
        return {
            name: slice(end - width, end) for (name, width), end in zip(widths.items(), ends, strict=True)
        }

    @property
    def binary_columns(self) -> list[int]:
        columns = self.columns
        return [columns[name].start for name in self.binary_heads]

    @property
    def width(self) -> int:
        return max(columns.stop for columns in self.columns.values())


def check_heads(heads: tuple[Head, ...]) -> None:
    core = [(head.name, head.kind, head.parent) for head in CORE_HEADS]
    if [(head.name, head.kind, head.parent) for head in heads[: len(core)]] != core:
        raise ValueError("the heads must start with offensive, hate and category")
    for place, head in enumerate(heads[1:], 1):
        earlier = {each.name: each.kind for each in heads[:place]}
        if head.name in earlier or earlier.get(head.parent or "") != "binary":
            raise ValueError(
                f"the head '{head.name}' needs a name of its own, and a binary head before it as parent"
            )
        if bool(head.labels) != (head.kind == "choice"):
            raise ValueError(f"the head '{head.name}' must have labels exactly if it is a choice")
