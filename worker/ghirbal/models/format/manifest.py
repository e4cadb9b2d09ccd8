"""What a model folder says about itself, and the layout of its answers."""

from functools import cached_property
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from ghirbal.schema import CATEGORIES, Language, Task

# Columns of every model's probabilities. A model's aspects follow, in its manifest's order.
OFFENSIVE, HATE = 0, 1
CATEGORY = slice(2, 3 + len(CATEGORIES))
CATEGORY_LABELS = ("none", *CATEGORIES)

Probability = Annotated[float, Field(ge=0, le=1)]


class Part(BaseModel, extra="forbid", frozen=True):
    pass


class Thresholds(Part):
    """`label` gives the best guess; `review` and `remove` give the action. No `remove`, no removal."""

    label: Probability = 0.5
    review: Probability = 0.5
    remove: Probability | None = None


class Aspect(Part):
    labels: tuple[str, ...]
    multi_label: bool = False


class Normalisation(Part):
    """The normaliser that the model was trained behind, and the rewriting that the model adds to it."""

    version: Literal[1] = 1
    emoji_words: bool = False
    contractions: bool = False
    spelling: bool = False


class Calibration(Part):
    """A task's log-odds: `bias` plus the weighted evidence of the encoder and of the n-grams."""

    bias: float = 0.0
    encoder: float = 1.0
    ngrams: float = 0.0
    peak: float = 0.0


class Sieve(Part):
    """A text is cleared without the encoder when the sieve's log-odds and peak are all below these."""

    offensive: float
    hate: float
    peak: float


class Corpus(Part):
    name: str
    posts: int
    terms: str
    credit: str


class Manifest(Part):
    format_version: Literal[1] = 1
    name: str = Field(pattern=r"^[\w.-]+$")
    fingerprint: str = ""
    encoder: str
    heads: tuple[str, ...]
    languages: tuple[Language, ...]
    max_tokens: int
    aspects: dict[str, Aspect] = {}
    normalisation: Normalisation = Normalisation()
    calibration: dict[Language, dict[Task, Calibration]] = {}
    ngrams: bool = False
    category_ngrams: float = 0.0
    sieve: dict[Language, Sieve] = {}
    thresholds: dict[Language, dict[Task, Thresholds]] = {}
    trained_on: tuple[Corpus, ...] = ()

    @cached_property
    def tag(self) -> str:
        """How decisions and policies name this very model."""
        return f"{self.name}@{self.fingerprint[:6]}"

    @property
    def width(self) -> int:
        return CATEGORY.stop + sum(len(aspect.labels) for aspect in self.aspects.values())
