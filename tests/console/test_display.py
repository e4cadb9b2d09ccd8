"""What a card shows."""

from string import Formatter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ghirbal import Moderator, Settings
from ghirbal.console.display import direction, lines, visible
from ghirbal.console.explain import MAX_OMISSIONS, PASSAGE_CHARS, driving_words
from ghirbal.console.render import WORDING
from ghirbal.schema import CATEGORIES, LANGUAGES
from tests.console.samples import WordListScorer


def marked(text, scorer=None):
    moderator = Moderator(Settings(), scorers={"compact": scorer or WordListScorer()})
    return [text[start:end] for start, end in driving_words(moderator, text, "offensive")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("what an IDIOT you are", ["IDIOT"]),
        ("انت غبي جدا", ["غبي"]),
        ("idiot", ["idiot"]),
        ("idiot, you are an idiot and a big idiot", ["idiot", "idiot"]),
        ("good day", []),
        (" ", []),
    ],
)
def test_only_the_words_that_raise_the_score_are_marked(text, expected):
    assert marked(text) == expected


def test_a_word_deep_in_a_long_post_is_found_at_a_bounded_cost():
    filler, scorer = " ".join(f"word{number}" for number in range(3000)), WordListScorer()
    text = f"{filler} idiot {filler}"
    [found] = marked(text, scorer)
    assert "idiot" in found and len(found) < 30
    assert scorer.characters < 2 * (len(text) + MAX_OMISSIONS * PASSAGE_CHARS)


@given(st.lists(st.sampled_from(["a", "ب", " ", "\n", "@x", "http://y", "\u202e", "\0", "<"])), st.data())
def test_marking_loses_no_character_and_leaves_no_override(parts, data):
    text = "".join(parts)
    edges = sorted(data.draw(st.lists(st.integers(0, len(text)), min_size=4, max_size=4)))
    shown = [it for line in lines(text, [edges[:2], edges[2:]]) for run in line.runs for it in run.pieces]
    in_marks = text[edges[0] : edges[1]] + text[edges[2] : edges[3]]
    for pieces, expected in [(shown, text), ([it for it in shown if it.marked], in_marks)]:
        assert "".join(it.text for it in pieces).replace(" ", "") == "".join(visible(expected).split())
    assert not {"\u202e", "\0"} & set(visible(text))


def test_a_latin_name_or_link_does_not_turn_an_arabic_post_around():
    assert direction("@somebody_else https://example.org/page صباح الخير") == "rtl"
    assert direction("غربال means a sieve") == "ltr"


def placeholders(wording):
    if isinstance(wording, dict):
        return {key: placeholders(value) for key, value in wording.items()}
    return {name for _, name, _, _ in Formatter().parse(wording) if name}


def test_both_languages_have_words_for_everything():
    assert placeholders(WORDING["ar"]) == placeholders(WORDING["en"])
    assert {"hate_above_review", "model_failed"} <= set(WORDING["en"]["reason"])
    assert set(WORDING["en"]["category"]) >= set(CATEGORIES)
    assert set(WORDING["en"]["language"]) == set(LANGUAGES)
