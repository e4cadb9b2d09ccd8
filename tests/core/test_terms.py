import pytest
from hypothesis import given
from hypothesis import strategies as st

from ghirbal.text.normalise import normalise
from ghirbal.text.terms import Terms

POLICY = """
[terms]
remove = ["zorblat", "snake oil"]
review = ["grifter"]
allow = ["vile weather", "zorblat street", "grass snake"]
never_remove = ["court report"]
"""
phrases = st.lists(st.text("abc7تونسك", min_size=2, max_size=5), min_size=1, max_size=3).map(" ".join)


@pytest.mark.parametrize(
    ("term", "text", "found"),
    [
        ("ta7an*", "ya TA7ANAA", True),
        ("ta7an*", "ta77an", True),
        ("ta7an*", "mta7an", False),
        ("big grift* club", "the big grifters club", True),
        ("نصاب*", "والنصابين", True),
        ("f*", "fine", False),
        ("sh**", "oh sh**", True),
        ("نصاب", "يا نصابين", True),
        ("نصاب", "هي نصابة", True),
        ("نصابة", "النصابات", True),
        ("نصابة", "نصابتكم", True),
        ("نصاب", "نصابلس", False),
        ("زب", "زبون", False),
        ("3asba", "3sba lik", True),
        ("3asba", "3isaba", False),
        ("3asba", "3asb", False),
        ("moron", "this morn", False),
    ],
)
def test_a_term_matches_its_forms_and_no_other_word(term, text, found):
    assert Terms([term]).found_in(normalise(text)) == found


@given(phrases, st.booleans())
def test_a_term_is_found_in_a_post_that_has_it(term, exact):
    assert Terms([term], exact).found_in(f"so {normalise(term)} then")


def test_a_term_without_digits_drops_vowels_only_in_an_arabizi_post(moderator_with):
    texts = ["chbik ya mboun ma t7ebech tefhem 3la rou7ek", "we drove through the town of Mboun yesterday"]
    decisions = moderator_with('terms.review = ["miboun"]').moderate(texts)
    assert [each.action for each in decisions] == ["review", "allow"]


@pytest.mark.parametrize("text", ["a bitter end", "hot, dog", "biters"])
def test_an_allowed_phrase_matches_no_looser_spelling(text):
    assert Terms(["biter", "hot dog"], exact=True).masked(text) == text


def test_overlapping_allowed_phrases_leave_one_placeholder():
    assert Terms(["a b", "b c", "e"], exact=True).masked("x a b c d e") == "x @ d @"


@pytest.mark.parametrize(
    ("text", "action", "reasons"),
    [
        ("you z0rblat", "remove", ["remove_term"]),
        ('he called me "zorblat"', "review", ["remove_term", "quoted_abuse"]),
        ('" so vile " zorblat', "remove", ["offensive_above_remove", "remove_term"]),
        ("ask @zorblat", "review", ["remove_term"]),
        ("court report: zorblat", "review", ["remove_term", "never_remove_term"]),
        ("such vile weather", "allow", ["allow_term"]),
        ("vile weather", "allow", ["allow_term"]),
        ("meet me on Zorblat Street", "allow", ["allow_term"]),
        ("vile weather and a vile man", "remove", ["offensive_above_remove", "allow_term"]),
        ("zorblat street , you zorblat", "remove", ["allow_term", "remove_term"]),
        ("grass snake oil", "remove", ["allow_term", "remove_term"]),
        ("vile weather, grifter", "review", ["allow_term", "review_term"]),
    ],
)
def test_each_list_does_its_part_and_no_more(moderator_with, text, action, reasons):
    [decision] = moderator_with(POLICY).moderate([text])
    assert (decision.action, decision.reasons) == (action, reasons)


def test_a_listed_terms_card_comes_before_plain_offence_and_after_hate(moderator_with):
    hate, listed, offence = moderator_with(POLICY).moderate(["bigot grifter", "a grifter", "so vile"])
    assert hate.priority > listed.priority > offence.priority


def test_a_policy_of_the_first_release_keeps_its_digest(moderator_with):
    policy = 'terms = { review = ["zorblat", "ta7an*"], never_remove = ["court report"] }'
    assert moderator_with(policy).policy.tag == "ours@82a116"
