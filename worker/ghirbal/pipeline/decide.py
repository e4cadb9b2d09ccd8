"""What one reading of one window amounts to: scores, labels and an action."""

import logging
from typing import NamedTuple

from ghirbal.models.format.manifest import CATEGORY, HATE, OFFENSIVE, Manifest, Thresholds
from ghirbal.pipeline.policy import Policy, act_on, limits_for
from ghirbal.pipeline.reconcile import reconcile_labels, reconcile_scores
from ghirbal.pipeline.route import Reading
from ghirbal.schema import ACTIONS, Action, Labels, Language, Limits, Reason, Scores, Task


class Finding(NamedTuple):
    action: Action
    reasons: list[Reason]
    labels: Labels
    scores: Scores
    limits: dict[Task, Limits]
    reading: Reading

    def severity(self) -> tuple[int, bool, bool, bool, float]:
        """A post takes its most severe finding. A translation speaks only where it asks for more."""
        total = self.scores.offensive + self.scores.hate
        return (
            ACTIONS.index(self.action),
            not self.reading.translated,
            self.labels.hate,
            self.labels.offensive,
            total,
        )

    def aspects(self) -> dict[str, list[str]] | None:
        found, column = {}, CATEGORY.stop
        for name, aspect in self.reading.manifest.aspects.items():
            chances = self.reading.probabilities[column : (column := column + len(aspect.labels))]
            if not any(chances):
                return None  # The sieve answered, and it knows no aspects.
            least = min(0.5, max(chances)) if aspect.multi_label else max(chances)
            found[name] = [
                label for label, chance in zip(aspect.labels, chances, strict=True) if chance >= least
            ]
        return found or None


class Assessor:
    """Holds a reading to the thresholds of the very model that gave it."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._known: dict[tuple[str, Language], tuple[dict[Task, Thresholds], dict[Task, Limits]]] = {}

    def assess(self, reading: Reading, windows: int) -> Finding:
        row, manifest, language, translated = reading
        thresholds, limits = self._known.get((manifest.fingerprint, language)) or self._learn(
            manifest, language
        )
        if windows > 1:
            limits = limits_for(thresholds, windows)
        scores = reconcile_scores(row[OFFENSIVE], row[HATE])
        labels = reconcile_labels(
            scores.offensive >= thresholds["offensive"].label,
            scores.hate >= thresholds["hate"].label,
            row[CATEGORY],
        )
        action, reasons = act_on(scores, limits)
        if (ruled := self._policy.apply_category(action, labels.category)) != action:
            action, reasons = ruled, [*reasons, "category_rule"]
        if translated and action != "allow":
            # Translators soften and invent insults, so one is never enough to remove a post.
            action, reasons = "review", ["translation_above_review"]
        return Finding(action, reasons, labels, scores, limits, reading)

    def _learn(
        self, manifest: Manifest, language: Language
    ) -> tuple[dict[Task, Thresholds], dict[Task, Limits]]:
        named = self._policy.thresholds
        first_sight = all(fingerprint != manifest.fingerprint for fingerprint, _ in list(self._known))
        if first_sight and named and not {manifest.name, manifest.tag} & named.keys():
            logging.getLogger(__name__).warning(
                "The policy has thresholds for %s but not for %s, whose own defaults apply.",
                ", ".join(named),
                manifest.tag,
            )
        if language not in (*manifest.languages, "und"):
            logging.getLogger(__name__).warning(
                "%s was not trained on %s, but is given it.", manifest.tag, language
            )
        thresholds = self._policy.thresholds_for(manifest, language)
        self._known[manifest.fingerprint, language] = known = thresholds, limits_for(thresholds, 1)
        return known
