import pytest
from hypothesis import given
from hypothesis import strategies as st

from ghirbal import GhirbalError
from ghirbal.models.format.manifest import Thresholds
from ghirbal.pipeline.decide import act_on
from ghirbal.pipeline.policy import limits_for
from ghirbal.schema import ACTIONS, Scores

chance = st.integers(0, 10_000).map(lambda number: number / 10_000)
KOREAN = "내일 아침에 도서관에서 만나기로 했습니다"


def judge(moderator, text):
    [decision] = moderator.moderate([text])
    return decision.action, decision.reasons


def test_an_override_applies_to_its_model_alone(moderator_with, word_scorer, caplog):
    policy = '[thresholds.words.all]\noffensive = { review = 0.8, remove = "off" }'
    assert judge(moderator_with(policy), "rude")[0] == "allow"
    assert judge(moderator_with(policy), "vile")[0] == "review"
    assert judge(moderator_with(policy, {"compact": word_scorer("newer")}), "rude")[0] == "review"
    assert "not for newer@" in caplog.text


def test_the_exact_fingerprint_outranks_the_name(moderator_with, word_scorer):
    tag = word_scorer().manifest.tag
    policy = f'thresholds.words.all.offensive.review = 0.8\nthresholds."{tag}".all.offensive.review = 0.6'
    assert judge(moderator_with(policy), "rude")[0] == "review"


def test_a_listed_term_forces_a_review(moderator_with):
    moderator = moderator_with('terms.review = ["zorblat"]')
    assert judge(moderator, "what a Z0RBLAT") == ("review", ["review_term"])
    assert judge(moderator, "vile zorblat")[0] == "remove"


def test_a_protected_term_turns_a_removal_into_a_review(moderator_with):
    action, reasons = judge(moderator_with('terms.never_remove = ["court report"]'), "court report: vile")
    assert (action, reasons[-1]) == ("review", "never_remove_term")


def test_a_category_rule_bounds_the_action(moderator_with):
    assert judge(moderator_with('categories.religion.at_least = "remove"'), "bigot")[0] == "remove"
    assert judge(moderator_with('categories.race.at_least = "remove"'), "bigot")[0] == "review"


def test_an_excused_category_does_not_excuse_another_window(moderator_with):
    moderator, filler = (
        moderator_with('categories.religion.at_most = "allow"'),
        " ".join(map(str, range(100, 300))),
    )
    assert [judge(moderator, text)[0] for text in ("bigot", f"bigot {filler} rude")] == ["allow", "review"]


def test_an_unsupported_language_goes_to_review_unless_the_policy_says_otherwise(moderator_with):
    assert judge(moderator_with(), KOREAN) == ("review", ["unsupported_language"])
    assert judge(moderator_with('unsupported_language = "score"'), KOREAN) == ("allow", [])


@pytest.mark.parametrize(
    ("policy", "named"),
    [
        ("treshold = 1", "treshold"),
        ("thresholds.words.en.hate.review = 40", "thresholds.words.en.hate.review"),
        ("thresholds.words.en.haet.review = 0.4", "haet"),
        ("thresholds.words.klingon.hate.review = 0.4", "klingon"),
        ('terms.review = ["ok", " "]', "term 2"),
        ('categories.race = { at_least = "remove", at_most = "review" }', "at_least"),
        ("format_version = 2", "format_version"),
        ("terms = [", "TOML"),
    ],
)
def test_a_bad_policy_names_the_fault(moderator_with, policy, named):
    with pytest.raises(GhirbalError, match=named):
        moderator_with(policy)


@given(chance, chance, chance, st.lists(chance, min_size=3, max_size=3).map(sorted), st.integers(1, 500))
def test_a_higher_score_is_never_treated_more_kindly(low, high, hate, levels, windows):
    review, label, remove = levels
    limits = limits_for(
        dict.fromkeys(["offensive", "hate"], Thresholds(review=review, label=label, remove=remove)), windows
    )
    low, high = sorted([low, high])
    milder, harsher = (
        act_on(Scores(offensive=score, hate=hate), limits, list(limits))[0] for score in (low, high)
    )
    assert ACTIONS.index(milder) <= ACTIONS.index(harsher)
    assert high < label or harsher != "allow"
