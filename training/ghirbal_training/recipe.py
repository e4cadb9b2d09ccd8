"""A recipe: everything that decides a model, as a TOML file that may extend another."""

import re
import tomllib
from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from ghirbal.errors import GhirbalError, describe_invalid
from ghirbal.models.format.architecture import ClassifierKind, Pooling, Task
from ghirbal.models.format.manifest import CORE_HEADS, Head, Part, check_heads
from ghirbal.schema import LANGUAGES, Language
from ghirbal.settings import merge_tables, read_toml
from ghirbal.text.rewriting import Normalisation
from ghirbal_training.tasks import tasks_for

RECIPES = Path(__file__).parent / "recipes"

Fraction = Annotated[float, Field(gt=0, lt=1)]


class CorpusUse(Part):
    """How much of a corpus's training split is used, and how much each post counts."""

    weight: PositiveFloat = 1.0
    most: PositiveInt | None = None


class Augment(Part):
    """How many posts of each kind are made from the training split."""

    written: int = 0
    arabizi: int = 0
    disguised: int = 0
    padded: int = 0
    contextual: int = 0
    # Fills the masks for `contextual`. The recipe's encoder does when this is unset.
    language_model: str | None = None


class Translate(Part):
    """Training posts in the languages `source` are replaced by their translations."""

    translator: str
    source: tuple[Language, ...]
    prefix: str = ""


class Targets(Part):
    """With both a recall and a budget, the budget is a cap. `budget` is reviews for each 1,000 posts.

    `false_alarms`, the share of harmless posts that is flagged, takes the place of both.
    """

    false_alarms: Fraction | None = None
    recall: Fraction | None = 0.95
    offence_recall: Fraction | None = 0.85
    budget: float | None = Field(None, gt=0, lt=1000)
    wrongly_removed: Fraction = 0.005
    prevalence: Fraction = 0.02
    confidence: float = Field(0.9, ge=0.5, lt=1)

    @model_validator(mode="after")
    def _one_aim(self) -> Self:
        if self.false_alarms and self.model_fields_set & {"recall", "offence_recall", "budget"}:
            raise ValueError("give false_alarms, or recalls and a budget, but not both")
        return self


class Vectors(Part):
    """Word vectors for the `vocabulary` commonest words, and a table of `pieces` rows for all others."""

    width: PositiveInt = 128
    vocabulary: PositiveInt = 76_000
    pieces: PositiveInt = 2**17
    epochs: PositiveInt = 9

    @field_validator("pieces")
    @classmethod
    def _power_of_two(cls, pieces: int) -> int:
        if pieces.bit_count() != 1:
            raise ValueError("must be a power of two")
        return pieces


class Words(Part):
    """The word network. With `teachers`, that many are trained, and a student that learns from them is kept."""

    vectors: Vectors = Vectors()
    channels: PositiveInt = 192
    layers: PositiveInt = 3
    dropout: float = Field(0.2, ge=0, lt=1)
    vector_dropout: float = Field(0.1, ge=0, lt=1)
    # How wide the pieces are that are learnt from labels, and their own dropout and rate.
    learnt: PositiveInt = 16
    piece_dropout: float = Field(0.5, ge=0, lt=1)
    piece_rate: PositiveFloat = 1e-2
    batch_size: PositiveInt = 128
    rate: PositiveFloat = 2e-3
    epochs: PositiveFloat = 3
    teachers: int = Field(0, ge=0)
    student_channels: PositiveInt = 128
    student_epochs: PositiveFloat = 1


class Narrow(Part):
    """How many feed-forward units and attention heads a layer keeps, and how they learn to answer as all did."""

    inner_width: PositiveInt = 256
    attention_heads: PositiveInt | None = None
    epochs: PositiveFloat = 2
    batch_size: PositiveInt = 128
    rate: PositiveFloat = 2e-4
    # What a post's own labels count for, beside the whole encoder's answers.
    labels: float = Field(1, ge=0)
    # How many unlabelled posts it reads beside the training posts.
    unlabelled: int = Field(30_000, ge=0)
    # With fewer training posts it could not learn back what it lost, so it stays whole.
    least_posts: int = Field(50_000, ge=0)


class Recipe(Part):
    words: Words | None = None
    encoder: str | None = None
    # The encoder is trained on these, and reads no others. Those need `words`.
    encoder_languages: tuple[Language, ...] = LANGUAGES
    layers: int | None = Field(None, ge=0)
    vocabulary: PositiveInt | None = None
    narrow: Narrow | None = None
    pooling: Pooling = "first"
    head: ClassifierKind = "mlp"
    tasks: dict[str, PositiveFloat] = {"offensive": 1.0, "hate": 1.0, "category": 1.0}
    # Heads beside the core three, or changes to those. Each is also a task, of weight 1 unless `tasks` says more.
    heads: dict[str, dict[str, Any]] = {}

    corpora: dict[str, CorpusUse] = {}
    # The corpora, with weights, whose development splits choose checkpoints and thresholds. Unset: `corpora`.
    development: dict[str, PositiveFloat] = {}
    licensed_only: bool = False
    normalisation: Normalisation = Normalisation()
    translate: Translate | None = None
    augment: Augment = Augment()
    balance: Literal["none", "weights", "oversample", "undersample"] = "none"

    # Every pair of a batch size and a rate is one run of the grid.
    batch_size: tuple[PositiveInt, ...] = (32,)
    rate: tuple[PositiveFloat, ...] = (2e-5,)
    head_rate: PositiveFloat | None = None
    embedding_rate: float | None = None
    frozen: bool = False
    epochs: PositiveFloat = 3
    max_steps: PositiveInt | None = None
    warm_up_steps: int = 500
    max_tokens: PositiveInt = 128
    token_dropout: float = Field(0.0, ge=0, lt=1)
    checks_per_epoch: PositiveInt = 2
    seed: int = 0

    # For each task, how many of the grid's best checkpoints answer. With 0, one checkpoint answers all.
    ensemble: int = Field(0, ge=0)
    further_tuning: tuple[str, ...] = ()
    gpu_weights: bool = True
    ngrams: bool = False
    sieve: bool = False
    # Text for the word vectors, the vocabulary, the student and `narrow`. Its labels, if it has any, are not used.
    unlabelled: dict[str, PositiveInt] = {}
    targets: dict[Language | Literal["all"], Targets] = {}
    # The papers' side measurements. Baselines turn them on too.
    study: bool = False
    baselines: tuple[Literal["naive-bayes", "svm", "random-forest", "logistic-regression"], ...] = ()

    @field_validator("batch_size", "rate", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return value if isinstance(value, list | tuple) else [value]

    @field_validator("narrow", mode="before")
    @classmethod
    def _false_is_off(cls, value: Any) -> Any:
        """TOML has no null."""
        return None if value is False else value

    @property
    def declared_heads(self) -> tuple[Head, ...]:
        core = {head.name: head.model_dump() for head in CORE_HEADS}
        return tuple(
            Head.model_validate(core.get(name, {"name": name}) | self.heads.get(name, {}))
            for name in core | self.heads
        )

    @property
    def task_weights(self) -> dict[str, float]:
        return self.tasks | {
            head.name: self.tasks.get(head.name, 1.0) for head in self.declared_heads[len(CORE_HEADS) :]
        }

    @property
    def trained_tasks(self) -> dict[str, Task]:
        known = tasks_for(self.declared_heads)
        return {name: known[name] for name in self.task_weights}

    @model_validator(mode="after")
    def _can_moderate(self) -> Self:
        if not (self.words or (self.encoder and set(self.encoder_languages) == set(LANGUAGES))):
            raise ValueError("a recipe needs words, or an encoder for every language")
        check_heads(self.declared_heads)
        known = tasks_for(self.declared_heads)
        if unknown := set(self.tasks) - set(known):
            raise ValueError(f"{', '.join(sorted(unknown))} is not among the tasks: {', '.join(known)}")
        if all(known[task].gives == ("aspect",) for task in self.tasks):
            raise ValueError("tasks needs one that tells abuse from harmless posts, such as offensive")
        if not set(self.further_tuning) <= self.task_weights.keys():
            raise ValueError("further_tuning names a task that is not in tasks")
        return self


def load_recipe(
    name: str, overrides: dict[str, Any] | None = None, assignments: Sequence[str] = ()
) -> Recipe:
    """`name` is a bundled recipe or the path of a TOML file."""
    keys = _extended(_read(name, Path(), ()), overrides or {})
    if (encoder := reduce(_assign, assignments, keys).get("encoder")) != keys.get("encoder"):
        keys = _extended(keys, {"encoder": encoder})
    keys = reduce(_assign, assignments, keys)
    try:
        return Recipe.model_validate(keys)
    except ValidationError as error:
        raise GhirbalError(f"Bad recipe '{name}': {describe_invalid(error)}") from None


def _assign(keys: dict[str, Any], assignment: str) -> dict[str, Any]:
    """Changes the key named and none beside it. It is blanked first, so that a table replaces a table."""
    assignment = re.sub(r"^\s*promise\b", "targets", assignment)
    try:
        lines = [assignment.partition("=")[0] + "=0", assignment]
        return reduce(merge_tables, map(tomllib.loads, lines), keys)
    except tomllib.TOMLDecodeError as error:
        raise GhirbalError(
            f"--set takes a line of TOML, such as epochs=2 or 'head=\"lstm\"': {error}"
        ) from None


def _read(name: str, beside: Path, seen: tuple[Path, ...]) -> dict[str, Any]:
    path = (beside / name if name.endswith(".toml") else RECIPES / f"{name}.toml").resolve()
    if not path.is_file():
        known = ", ".join(sorted(file.stem for file in RECIPES.glob("*.toml")))
        raise GhirbalError(f"There is no recipe '{name}'. Give a .toml file or one of: {known}.")
    if path in seen:
        raise GhirbalError(f"The recipe {path} extends itself.")
    keys = read_toml(path)
    base = keys.pop("extends", None)
    return _extended(_read(str(base), path.parent, (*seen, path)) if base else {}, keys)


def _extended(inherited: dict[str, Any], keys: dict[str, Any]) -> dict[str, Any]:
    """Each key replaces the inherited one, but heads add up.

    Another encoder reads every language, and is not narrowed, unless told.
    """
    keys = {"targets" if key == "promise" else key: value for key, value in keys.items()}
    if isinstance(keys.get("heads"), dict):
        keys["heads"] = inherited.get("heads", {}) | keys["heads"]
    if "encoder" in keys:
        keys = {"encoder_languages": LANGUAGES, "narrow": False} | keys
    return inherited | keys
