"""From a post's predictions to its action and the reasons for it. No other step chooses an action."""

import logging
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ghirbal.models.format.manifest import ROOT, Manifest
from ghirbal.pipeline.policy import Policy, limits_for, strictest
from ghirbal.pipeline.prepare import PreparedPost, Window
from ghirbal.pipeline.reconcile import reconcile_labels
from ghirbal.pipeline.route import Prediction
from ghirbal.schema import ACTIONS, LANGUAGES, Action, Labels, Language, Limits, Scores

# Above any score alone, and below the heads that have a priority of their own.
UNSCORED_PRIORITY = 1.5
# A term is listed because the model misses it, so its score would put the card last.
LISTED_PRIORITY = 1.25

Predictions = Mapping[Window, Sequence[Prediction | None]]
_WORD = re.compile(r"\w[\w*]*")

log = logging.getLogger(__name__)


class ModelRules:
    """One model's heads and thresholds under a policy, worked out once and not for each post."""

    def __init__(self, manifest: Manifest, policy: Policy) -> None:
        if policy.thresholds and not {manifest.name, manifest.tag} & policy.thresholds.keys():
            message = "The policy has thresholds for %s but not for %s, whose own defaults apply."
            log.warning(message, ", ".join(policy.thresholds), manifest.tag)
        self.manifest, self.columns, self.binary_heads = manifest, manifest.columns, manifest.binary_heads
        self.choices = [head.name for head in manifest.heads if head.kind == "choice"]
        self.mild_heads = {head.name for head in manifest.heads if head.mild}
        self.priorities = {head.name: head.priority for head in manifest.heads if head.priority}
        self.gravest_first = sorted(
            self.binary_heads,
            key=lambda head: (self.priorities.get(head, (0, 0)), head != ROOT),
            reverse=True,
        )
        self.graver_than_hate = manifest.graver_than_hate
        self.thresholds = {language: policy.thresholds_for(manifest, language) for language in LANGUAGES}
        self.least_threshold = {
            language: min(
                min(each.label, each.review, 1 if each.remove is None else each.remove)
                for each in heads.values()
            )
            for language, heads in self.thresholds.items()
        }
        self.no_labels = reconcile_labels(manifest.heads, dict.fromkeys(self.binary_heads, False), {})
        self._limits: dict[Language, dict[str, Limits]] = {}

    def limits(self, language: Language, window_count: int) -> dict[str, Limits]:
        if language not in self._limits:
            if language not in (*self.manifest.languages, "und"):
                log.warning("%s was not trained on %s, but is given it.", self.manifest.tag, language)
            self._limits[language] = limits_for(self.thresholds[language], 1)
        return (
            limits_for(self.thresholds[language], window_count)
            if window_count > 1
            else self._limits[language]
        )


class Assessment(NamedTuple):
    """One prediction held to the thresholds of the very model that gave it."""

    action: Action
    reasons: list[str]
    labels: Labels
    scores: Scores
    limits: dict[str, Limits]
    prediction: Prediction
    rules: ModelRules

    def priority(self) -> float:
        """A harm that flags the post without reaching its label climbs toward that label's place."""
        ranked = []
        for head, (low, high) in self.rules.priorities.items():
            score = self.scores[head]
            if self.labels[head]:
                ranked.append(low + (high - low) * score)
            elif score >= self.limits[head].review:
                label = self.rules.thresholds[self.prediction.language][head].label
                ranked.append(max(self.scores[ROOT], low * score / label))
        return round(max(ranked), 4) if ranked else self.scores[ROOT]

    def with_gravest_harms(self, others: Sequence["Assessment"]) -> "Assessment":
        """A removal for an insult must not hide a threat in another window, which somebody may have to act on."""
        merged = self
        for head in self.rules.graver_than_hate:
            found = [
                each for each in others if each.labels.get(head) and f"{head}_above_review" in each.reasons
            ]
            if found and not self.labels[head]:
                other = max(found, key=lambda each: each.scores[head])
                scores = {head: other.scores[head], ROOT: max(merged.scores[ROOT], other.scores[head])}
                merged = merged._replace(
                    reasons=list(dict.fromkeys([f"{head}_above_review", *merged.reasons])),
                    labels=Labels(merged.labels | {head: True}),
                    scores=Scores(merged.scores | scores),
                    limits=merged.limits | {head: other.limits[head]},
                )
        return merged

    def severity(self) -> tuple[int, bool, list[bool], float]:
        """A post takes its most severe assessment. A translation speaks only where it asks for more."""
        labels = [self.labels[head] for head in self.rules.gravest_first]
        return ACTIONS.index(self.action), not self.prediction.translated, labels, sum(self.scores.values())

    def sparing(self, text: str) -> "Assessment":
        """A mild offence is judged as if the offensive score could not remove."""
        if self.action != "remove" or not self._is_mild(text):
            return self
        limits = self.limits | {ROOT: Limits(self.limits[ROOT].review, None)}
        action, reasons = act_on(self.scores, limits, self.rules.gravest_first)
        return self._replace(action=action, reasons=reasons and [*reasons, "mild_offence"])

    def _is_mild(self, text: str) -> bool:
        """Whether only the offensive score asks for removal, of a single word or of no more than a mild harm."""
        removing = [reason for reason in self.reasons if not reason.endswith("_above_review")]
        if not self.rules.mild_heads or removing != [f"{ROOT}_above_remove"]:
            return False
        harms = {head for head in self.rules.binary_heads if self.labels[head]} - {ROOT}
        graver = harms - self.rules.mild_heads
        if graver != harms:
            # Swearing alone fills the offensive score, so beside it a graver harm must be as sure by itself.
            graver = {head for head in graver if self.scores[head] >= (self.limits[ROOT].remove or 0)}
        return not graver or len(_WORD.findall(text)) < 2

    def aspects(self) -> dict[str, list[str]] | None:
        found = {}
        for name, aspect in self.prediction.manifest.aspects.items():
            chances = self.prediction.probabilities[self.rules.columns[name]]
            if not any(chances):
                return None  # The first stage answered, and it knows no aspects.
            least = min(0.5, max(chances)) if aspect.multi_label else max(chances)
            found[name] = [
                label for label, chance in zip(aspect.labels, chances, strict=True) if chance >= least
            ]
        return found or None


class Decider:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._rules: dict[str, ModelRules] = {}

    def rules_for(self, manifest: Manifest) -> ModelRules:
        if manifest.fingerprint not in self._rules:
            self._rules[manifest.fingerprint] = ModelRules(manifest, self._policy)
        return self._rules[manifest.fingerprint]

    def decide(
        self, prepared: PreparedPost, by_window: Predictions
    ) -> tuple[Action, list[str], Assessment | None]:
        """The action, its reasons, and the assessment that the post takes its scores from."""
        post, policy = prepared.normalised, self._policy
        predictions = [each for window in prepared.windows for each in by_window[window]]
        assessments = [
            self._assess(each, prepared.window_count).sparing(post.text) for each in predictions if each
        ]
        worst = (
            assessments[0]
            if len(assessments) == 1
            else max(assessments, key=Assessment.severity, default=None)
        )
        if worst and worst.action == "remove":
            worst = worst.with_gravest_harms(assessments)
        action: Action = worst.action if worst else "allow"
        reasons = list(worst.reasons) if worst else []
        if post.unquoted is not None and action != "allow" and self._unquoted(prepared, by_window) != action:
            # The writer may be reporting the abuse, or only dressing it up. A person can tell.
            action, reasons = "review", [*reasons, "quoted_abuse"]

        if policy.matchers:
            action, reasons = self._apply_terms(prepared, action, reasons)

        unread = [post.unscored] if post.unscored else []
        if len(assessments) < len(predictions):
            unread.append("model_failed")
        if post.unsupported_language and policy.unsupported_language == "review":
            unread.append("unsupported_language")
        if unread and unread != ["no_text"]:
            action = strictest(action, "review")
        return action, reasons + unread, worst

    def _apply_terms(
        self, prepared: PreparedPost, action: Action, reasons: list[str]
    ) -> tuple[Action, list[str]]:
        post = prepared.normalised
        arabizi = any(window.language == "ar-Latn" for window in prepared.windows)
        in_text = self._policy.lists_found(post.text, arabizi)
        listed = in_text | self._policy.lists_found(post.stripped, arabizi)
        in_own_words = in_text if post.unquoted is None else self._policy.lists_found(post.unquoted, arabizi)
        reasons = reasons + [f"{name}_term" for name in ("allow", "review", "remove") if name in listed]
        if "remove" in in_text & in_own_words:
            action, reasons = "remove", [reason for reason in reasons if reason != "quoted_abuse"]
        elif listed & {"review", "remove"}:
            action = strictest(action, "review")
            if "remove" in in_text and action == "review" and "quoted_abuse" not in reasons:
                reasons.append("quoted_abuse")
        if "never_remove" in listed and action == "remove":
            action, reasons = "review", [*reasons, "never_remove_term"]
        return action, reasons

    def _unquoted(self, prepared: PreparedPost, by_window: Predictions) -> Action:
        """The action that the writer's own words call for."""
        predictions = [each for window in prepared.unquoted_windows for each in by_window[window] if each]
        own_words = prepared.normalised.unquoted or ""
        actions = [
            self._assess(each, prepared.window_count).sparing(own_words).action for each in predictions
        ]
        return max(actions, key=ACTIONS.index, default="allow")

    def _assess(self, prediction: Prediction, window_count: int) -> Assessment:
        rules = self.rules_for(prediction.manifest)
        thresholds = rules.thresholds[prediction.language]
        limits = rules.limits(prediction.language, window_count)
        scores = Scores(zip(rules.binary_heads, prediction.scores, strict=True))
        if prediction.scores[0] < rules.least_threshold[prediction.language]:
            # No head outscores the first, so most posts need no further look.
            return Assessment("allow", [], Labels(rules.no_labels), scores, limits, prediction, rules)
        labels = reconcile_labels(
            prediction.manifest.heads,
            {head: score >= thresholds[head].label for head, score in scores.items()},
            {head: prediction.probabilities[rules.columns[head]] for head in rules.choices},
        )
        action, reasons = act_on(scores, limits, rules.gravest_first)
        if rule := self._policy.categories.get(labels["category"]):
            ruled = min(strictest(action, rule.at_least), rule.at_most, key=ACTIONS.index)
            if ruled != action:
                action, reasons = ruled, [*reasons, "category_rule"]
        if prediction.translated and action != "allow":
            # Translators soften and invent insults, so one is never enough to remove a post.
            action, reasons = "review", ["translation_above_review"]
        return Assessment(action, reasons, labels, scores, limits, prediction, rules)


def priority_of(worst: Assessment | None, reasons: list[str]) -> float:
    priority = worst.priority() if worst else UNSCORED_PRIORITY
    return (
        max(priority, LISTED_PRIORITY) if "review_term" in reasons or "remove_term" in reasons else priority
    )


def act_on(scores: Scores, limits: dict[str, Limits], heads: Sequence[str]) -> tuple[Action, list[str]]:
    action: Action = "allow"
    reasons = []
    for head in heads:
        score, limit = scores[head], limits[head]
        if limit.remove is not None and score >= limit.remove:
            action = "remove"
            reasons.append(f"{head}_above_remove")
        elif score >= limit.review:
            action = strictest(action, "review")
            reasons.append(f"{head}_above_review")
    return action, reasons
