"""What a platform asks for: overrides of a model's thresholds, rules for categories, and lists of terms."""

import hashlib
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import Field, ValidationError, field_validator, model_validator

from ghirbal.errors import GhirbalError, describe_invalid
from ghirbal.models.format.manifest import Manifest, Part, Probability, Thresholds
from ghirbal.schema import ACTIONS, Action, Category, Language, Limits
from ghirbal.settings import read_toml
from ghirbal.text.normalise import normalise
from ghirbal.text.terms import Terms, tokens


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
    remove: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()

    @field_validator("*")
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
    false_alarms: float | None = Field(None, ge=0.002, le=0.3)
    thresholds: dict[str, dict[Language | Literal["all"], dict[str, Override]]] = {}
    categories: dict[Category, CategoryRule] = {}
    terms: TermLists = TermLists()

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json(exclude_defaults=True).encode()).hexdigest()

    @cached_property
    def tag(self) -> str:
        return f"{self.name}@{self.digest[:6]}"

    @cached_property
    def matchers(self) -> dict[str, Terms]:
        """For each term list that is not empty."""
        return {name: Terms(terms, exact=name == "allow") for name, terms in self.terms if terms}

    def lists_found(self, text: str, arabizi: bool) -> set[str]:
        """The names of the lists that have a term in the text. One inside an allowed phrase does not count."""
        allowed = list(self.matchers["allow"].spans(text)) if "allow" in self.matchers else []
        found = {
            name
            for name, terms in self.matchers.items()
            if name != "allow" and terms.found_in(text, arabizi, () if name == "never_remove" else allowed)
        }
        return found | {"allow"} if allowed else found

    def thresholds_for(self, manifest: Manifest, language: Language) -> dict[str, Thresholds]:
        """The model's defaults, under `false_alarms`, the overrides for its name, and those for its fingerprint."""
        tables = [
            self.thresholds.get(model, {}).get(scope, {})
            for model in (manifest.name, manifest.tag)
            for scope in ("all", language)
        ]
        if unknown := {head for table in tables for head in table} - set(manifest.binary_heads):
            raise GhirbalError(
                f"The policy has thresholds for {', '.join(sorted(unknown))}, "
                f"but the heads of {manifest.tag} are {', '.join(manifest.binary_heads)}."
            )
        lesser_heads = {head.name: head.parent for head in manifest.heads if not head.priority}
        chosen: dict[str, Thresholds] = {}
        for head in manifest.binary_heads:
            values = manifest.thresholds.get(language, {}).get(head, Thresholds()).model_dump()
            if self.false_alarms:
                values["review"] = _on_the_curve(manifest, language, head, self.false_alarms)
            parent = lesser_heads.get(head)
            if parent and any(table.get(parent, Override()).review for table in tables):
                # Whoever raises a threshold means to see fewer posts, not the same ones under another head's name.
                values["review"] = max(values["review"], chosen[parent].review)
            for table in tables:
                values |= table.get(head, Override()).model_dump(exclude_none=True)
            chosen[head] = Thresholds(**values | ({"remove": None} if values["remove"] == "off" else {}))
        return chosen


def _on_the_curve(manifest: Manifest, language: Language, head: str, false_alarms: float) -> float:
    if not (points := manifest.curve.get(language)):
        raise GhirbalError(
            f"The policy sets false_alarms, but {manifest.tag} does not know its own. "
            "Train it again, or set its thresholds with ghirbal calibrate."
        )
    rates, reviews = zip(*((point.false_alarms, point.review[head]) for point in points), strict=True)
    return round(float(np.interp(np.log(false_alarms), np.log(rates), reviews)), 4)


def strictest(one: Action, other: Action) -> Action:
    return max(one, other, key=ACTIONS.index)


def limits_for(thresholds: dict[str, Thresholds], windows: int) -> dict[str, Limits]:
    """Each further window is one more chance of a false alarm, so the odds that it takes grow with their number.

    Review stops rising at the label's threshold: no amount of padding hides a window that reads as offensive.
    """
    return {
        head: Limits(
            min(round(times_odds(given.review, windows), 4), max(given.label, given.review)),
            None if given.remove is None else round(times_odds(given.remove, windows), 4),
        )
        for head, given in thresholds.items()
    }


def times_odds[Chances: (float, np.ndarray)](probability: Chances, factor: float) -> Chances:
    return probability * factor / (1 + probability * (factor - 1))


def load_policy(path: Path | None) -> Policy:
    if path is None:
        return Policy()
    try:
        return Policy.model_validate({"name": path.stem} | read_toml(path))
    except ValidationError as error:
        raise GhirbalError(f"Bad policy {path}: {describe_invalid(error)}") from None
