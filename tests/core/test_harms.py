"""The rules that follow from a model's further heads."""

import numpy as np
import pytest

from ghirbal import GhirbalError
from ghirbal.models.format.manifest import CORE_HEADS, CurvePoint, Head, Manifest, Thresholds
from ghirbal.models.scorer import Answer
from ghirbal.schema import LANGUAGES
from ghirbal.text.rewriting import Normalisation

HEADS = (
    CORE_HEADS[0],
    Head(name="hate", priority=(2, 2.5)),
    CORE_HEADS[2],
    Head(name="threat", priority=(2.5, 3)),
    Head(name="insult"),
    Head(name="profanity", mild=True),
)
BINARY = [head.name for head in HEADS if head.kind == "binary"]


class NamedHeadScorer:
    """Gives 0.99 to each head whose name is in the text, and less for "jibe", "edgy" and "menace"."""

    def __init__(self, **changes):
        thresholds = dict.fromkeys(BINARY, Thresholds()) | {"offensive": Thresholds(remove=0.9)}
        curve = [
            CurvePoint(false_alarms=rate, review=dict.fromkeys(BINARY, review))
            for rate, review in ((0.01, 0.8), (0.1, 0.2))
        ]
        fields = {
            "thresholds": dict.fromkeys(LANGUAGES, thresholds),
            "curve": dict.fromkeys(LANGUAGES, curve),
        }
        self.manifest = Manifest(
            name="named",
            encoder=None,
            tasks=(),
            heads=HEADS,
            languages=LANGUAGES,
            max_tokens=1,
            **fields | changes,
        )
        self.seen = []

    def score(self, texts, languages):
        self.seen += texts
        rows = np.zeros((len(texts), self.manifest.width), np.float32)
        rows[:, self.manifest.columns["category"].start] = 1
        rows[:, self.manifest.binary_columns] = [[0.99 * (head in text) for head in BINARY] for text in texts]
        rows[:, self.manifest.columns["insult"].start] += [0.6 * ("jibe" in text) for text in texts]
        rows[:, self.manifest.columns["threat"].start] += [0.4 * text.count("menace") for text in texts]
        rows[:, 0] += [0.4 * ("edgy" in text) for text in texts]
        return Answer(rows, self.manifest)


@pytest.mark.parametrize(
    ("text", "action", "reasons"),
    [
        ("an insult", "remove", ["insult_above_review", "offensive_above_remove"]),
        ("insult!", "review", ["insult_above_review", "offensive_above_review", "mild_offence"]),
        ("some profanity", "review", ["profanity_above_review", "offensive_above_review", "mild_offence"]),
        (
            "insult profanity",
            "remove",
            ["insult_above_review", "profanity_above_review", "offensive_above_remove"],
        ),
    ],
)
def test_profanity_alone_or_one_word_is_not_removed(moderator_with, text, action, reasons):
    [decision] = moderator_with(scorers={"compact": NamedHeadScorer()}).moderate([text])
    assert (decision.action, decision.reasons) == (action, reasons)


def test_swearing_does_not_turn_a_doubtful_insult_into_a_removal(moderator_with):
    [decision] = moderator_with(scorers={"compact": NamedHeadScorer()}).moderate(["profanity and a jibe"])
    assert (decision.action, decision.labels.insult, decision.reasons[-1]) == ("review", True, "mild_offence")


def test_a_mild_offence_is_held_to_the_review_thresholds(moderator_with):
    moderator = moderator_with("thresholds.named.all.offensive.review = 1", {"compact": NamedHeadScorer()})
    assert [each.action for each in moderator.moderate(["some profanity", "an insult"])] == [
        "allow",
        "remove",
    ]


def test_a_policy_can_still_remove_profanity(moderator_with):
    moderator = moderator_with("thresholds.named.all.profanity.remove = 0.9", {"compact": NamedHeadScorer()})
    assert moderator.moderate(["some profanity"])[0].action == "remove"


def test_raising_the_offensive_threshold_quietens_the_lesser_heads_but_not_threats(moderator_with):
    policy = 'thresholds.named.all.offensive = { review = 0.999, remove = "off" }'
    decisions = moderator_with(policy, {"compact": NamedHeadScorer()}).moderate(["an insult", "a threat"])
    assert [each.action for each in decisions] == ["allow", "review"]


@pytest.mark.parametrize("quoted", ["(({}))", "<<{}>>", "''{}''", "' {} '", '"{}"', "\n> 😡 {}\n"])
def test_swearing_while_reporting_abuse_is_not_removed(moderator_with, quoted):
    text = f"profanity, he wrote {quoted.format('an insult')} to me"
    assert moderator_with(scorers={"compact": NamedHeadScorer()}).moderate([text])[0].action == "review"


def test_a_threat_goes_to_the_head_of_the_queue(moderator_with):
    threat, hate, insult = moderator_with(scorers={"compact": NamedHeadScorer()}).moderate(
        ["threat", "hate", "insult"]
    )
    assert 3 >= threat.priority > hate.priority > insult.priority
    assert threat.labels.threat and threat.labels.offensive and not threat.labels.hate


def test_a_threat_that_is_only_suspected_queues_ahead_of_sure_insults(moderator_with):
    moderator = moderator_with("thresholds.named.all.threat.review = 0.2", {"compact": NamedHeadScorer()})
    suspected, hate, insult = moderator.moderate(["a menace", "some hate", "an insult"])
    assert "threat_above_review" in suspected.reasons and not suspected.labels.threat
    assert hate.priority > suspected.priority > insult.priority


def test_a_removal_for_an_insult_does_not_hide_a_threat_in_another_window(moderator_with):
    text = f"an insult {'and so on ' * 40} menace menace"
    [decision] = moderator_with(scorers={"compact": NamedHeadScorer()}).moderate([text])
    assert (decision.action, decision.reasons[0]) == ("remove", "threat_above_review")
    assert decision.labels.threat and decision.labels.insult and decision.scores.threat == 0.8
    assert decision.priority > 2.5


@pytest.mark.parametrize(
    ("policy", "action"),
    [
        ("false_alarms = 0.01", "allow"),
        ("false_alarms = 0.06", "review"),
        ("false_alarms = 0.06\nthresholds.named.all.offensive.review = 0.5", "allow"),
    ],
)
def test_a_false_alarm_rate_moves_the_thresholds(moderator_with, policy, action):
    assert moderator_with(policy, {"compact": NamedHeadScorer()}).moderate(["so edgy"])[0].action == action


def test_a_rate_is_refused_for_a_model_without_a_curve(moderator_with):
    with pytest.raises(GhirbalError, match="false_alarms"):
        moderator_with("false_alarms = 0.01", {"compact": NamedHeadScorer(curve={})})


@pytest.mark.parametrize(("as_written", "read"), [(False, "علي المايده"), (True, "على المائدة")])
def test_each_model_gets_the_spelling_that_it_was_made_for(moderator_with, as_written, read):
    scorer = NamedHeadScorer(normalisation=Normalisation(arabic_as_written=as_written))
    moderator_with(scorers={"compact": scorer}).moderate(["عَلى المائدة"])
    assert scorer.seen == [read]
