"""From scores to an action: a model's thresholds, a platform's overrides, and its rules."""

import hashlib
from functools import cached_property
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from ghirbal.models.format.manifest import Manifest, Part, Probability, Thresholds
from ghirbal.schema import ACTIONS, TASKS, Action, Category, Language, Limits, Reason, Scores, Task
from ghirbal.text.normalise import normalise
from ghirbal.text.terms import Terms, tokens

_ABOVE: dict[tuple[Task, Action], Reason] = {
    ("hate", "review"): "hate_above_review",
    ("hate", "remove"): "hate_above_remove",
    ("offensive", "review"): "offensive_above_review",
    ("offensive", "remove"): "offensive_above_remove",
}


class Override(Part):
    review: Probability | None = None
    remove: Probability | Literal["off"] | None = None


class CategoryRule(Part):
    at_least: Action = "allow"
    at_most: Action = "remove"

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if strictest(self.at_least, self.at_most) != self.at_most:
            raise ValueError("at_least is stricter than at_most")
        return self


class TermLists(Part):
    review: tuple[str, ...] = ()
    never_remove: tuple[str, ...] = ()

    @field_validator("review", "never_remove")
    @classmethod
    def _something_to_match(cls, terms: tuple[str, ...]) -> tuple[str, ...]:
        for number, term in enumerate(terms, 1):
            if not tokens(normalise(term)):
                raise ValueError(f"term {number} is empty once normalised")
        return terms


class Policy(Part):
    format_version: Literal[1] = 1
    name: str = Field("default", min_length=1)
    unsupported_language: Literal["review", "score"] = "review"
    thresholds: dict[str, dict[Language | Literal["all"], dict[Task, Override]]] = {}
    categories: dict[Category, CategoryRule] = {}
    terms: TermLists = TermLists()

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json(exclude_defaults=True).encode()).hexdigest()

    @cached_property
    def tag(self) -> str:
        return f"{self.name}@{self.digest[:6]}"

    @cached_property
    def _terms(self) -> tuple[Terms, Terms]:
        return Terms(self.terms.review), Terms(self.terms.never_remove)

    def thresholds_for(self, manifest: Manifest, language: Language) -> dict[Task, Thresholds]:
        """The model's defaults under the overrides for its name, then those for its exact fingerprint."""
        tables = [
            self.thresholds.get(model, {}).get(scope, {})
            for model in (manifest.name, manifest.tag)
            for scope in ("all", language)
        ]
        chosen = {}
        for task in TASKS:
            values = manifest.thresholds.get(language, {}).get(task, Thresholds()).model_dump()
            for table in tables:
                values |= table.get(task, Override()).model_dump(exclude_none=True)
            chosen[task] = Thresholds(**values | ({"remove": None} if values["remove"] == "off" else {}))
        return chosen

    def apply_category(self, action: Action, category: Category | None) -> Action:
        rule = self.categories.get(category) if category else None
        return min(strictest(action, rule.at_least), rule.at_most, key=ACTIONS.index) if rule else action

    def apply_terms(self, action: Action, text: str) -> tuple[Action, list[Reason]]:
        """The action after the term lists, and the lists that spoke."""
        reasons: list[Reason] = []
        review, never_remove = self._terms
        if review.found_in(text):
            action, reasons = strictest(action, "review"), [*reasons, "review_term"]
        if action == "remove" and never_remove.found_in(text):
            action, reasons = "review", [*reasons, "never_remove_term"]
        return action, reasons


def strictest(one: Action, other: Action) -> Action:
    return max(one, other, key=ACTIONS.index)


def limits_for(thresholds: dict[Task, Thresholds], windows: int) -> dict[Task, Limits]:
    """Each further window is one more chance of a false alarm, so the odds that it takes grow with their number.

    Review stops rising at the label's threshold: no amount of padding hides a window that reads as offensive.
    """
    return {
        task: Limits(
            min(round(times_odds(given.review, windows), 4), max(given.label, given.review)),
            None if given.remove is None else round(times_odds(given.remove, windows), 4),
        )
        for task, given in thresholds.items()
    }


def times_odds(probability: float, factor: float) -> float:
    return probability * factor / (1 + probability * (factor - 1))


def act_on(scores: Scores, limits: dict[Task, Limits]) -> tuple[Action, list[Reason]]:
    action: Action = "allow"
    reasons = []
    for task, score in zip(TASKS[::-1], (scores.hate, scores.offensive), strict=True):
        limit = limits[task]
        if limit.remove is not None and score >= limit.remove:
            action = "remove"
            reasons.append(_ABOVE[task, "remove"])
        elif score >= limit.review:
            action = strictest(action, "review")
            reasons.append(_ABOVE[task, "review"])
    return action, reasons
