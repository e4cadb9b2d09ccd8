"""How each of Perspective's attributes comes from a model's heads."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from ghirbal.models.format.manifest import Manifest


class Attribute(NamedTuple):
    heads: tuple[str, ...]
    rule: Callable[..., float] = float

    def score(self, scores: Mapping[str, float]) -> float | None:
        """None where a head is missing, since a zero would say that the comment is harmless."""
        if not all(head in scores for head in self.heads):
            return None
        return self.rule(*(scores[head] for head in self.heads))


def _severe(hate: float, threat: float, insult: float, profanity: float) -> float:
    """Perspective means it to pass over mild rudeness and friendly swearing, so an insult must be profane too."""
    return max(hate, threat, round(insult * profanity, 4))


ATTRIBUTES = {
    "TOXICITY": Attribute(("offensive",)),
    "SEVERE_TOXICITY": Attribute(("hate", "threat", "insult", "profanity"), _severe),
    "IDENTITY_ATTACK": Attribute(("hate",)),
    "INSULT": Attribute(("insult",)),
    "PROFANITY": Attribute(("profanity",)),
    "THREAT": Attribute(("threat",)),
    "SEXUALLY_EXPLICIT": Attribute(("sexual",)),
}


def attribute_named(name: str) -> Attribute | None:
    """Perspective once served its newer languages under names such as INSULT_EXPERIMENTAL."""
    return ATTRIBUTES.get(name.removesuffix("_EXPERIMENTAL"))


def trained_scores(scores: Mapping[str, float], manifest: Manifest | None) -> dict[str, float]:
    """Every model has a `hate` head, but one that was trained only on other heads always gives it zero."""
    untrained = manifest and manifest.tasks and set(manifest.tasks) <= scores.keys() - {"hate"}
    return {head: score for head, score in scores.items() if not (untrained and head == "hate")}
