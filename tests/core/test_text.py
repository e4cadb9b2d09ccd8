import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ghirbal.models.format.manifest import Normalisation
from ghirbal.text.language import unsupported_language
from ghirbal.text.ngrams import LinearModel, Ngrams
from ghirbal.text.normalise import normalise, tidy
from ghirbal.text.rewriting import Rewriter
from ghirbal.text.terms import Terms
from ghirbal.text.windows import OVERLAP_CHARS, WINDOW_CHARS, script_parts, windows

anything = st.text(st.characters(), max_size=80) | st.text(st.integers(0, 0xFFFF).map(chr), max_size=20)
words = st.lists(st.text("abcتونس", min_size=1, max_size=9), min_size=1, max_size=8).map(" ".join)


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("STUPID Moron", "stupid moron"),
        ("mo\u200bro\u00adn", "moron"),
        ("ѕtuріd mοrοn", "stupid moron"),
        ("𝐦𝐨𝐫𝐨𝐧 ᴍᴏʀᴏɴ ⓜⓞⓡⓞⓝ ｍｏｒｏｎ m̶o̶r̶o̶n̶", "moron moron moron moron moron"),
        ("stup1d m0r0n sh!t a$$ h4t3", "stupid moron shit ass hate"),
        ("you m o r o n", "you moron"),
        ("m.o.r.o.n!", "moron!"),
        ("m  o  r  o  n, 7 m a r", "moron, 7mar"),
        ("ΜΟRΟΝ\u3164here", "moron here"),
        ("stuuuuupid", "stupid"),
        ("#YouStupidMoron", "you stupid moron"),
        ("غَبِيّ غـــبـي غبييييي", "غبي غبي غبي"),
        ("يا غ ب ي", "يا غبي"),
        ("#انت_غبي", "انت غبي"),
        ("ﻏﺒﻲ", "غبي"),
        ("RT @someone: fish &amp; chips https://example.com/a?b=1<LF>yes", "@ fish & chips yes"),
        ("https://example.com/غبي", "غبي"),
        ("ha😂😂😂ha 👍🏽", "ha 😂 ha 👍"),
    ],
)
def test_a_disguise_is_undone(written, read):
    assert normalise(written) == read


@pytest.mark.parametrize(
    "text",
    [
        "ya3tik sa7a 9albi",
        "see you at 10am on the 1st",
        "it costs $100",
        "wow!nice",
        "ok!thanks",
        "sa7a!m3ak",
        "4ever 1 2 3",
    ],
)
def test_arabizi_and_numbers_are_left_alone(text):
    assert normalise(text) == text


@given(anything)
def test_any_text_becomes_plain_unicode_on_one_line(text):
    result = normalise(text)
    assert result.encode().decode() == " ".join(result.split())
    assert "\0" not in result
    assert unsupported_language(tidy(text)[0]) != ""


@given(st.lists(st.text("ab", min_size=1, max_size=30), min_size=1, max_size=200))
def test_every_short_phrase_is_whole_in_some_window(parts):
    parts = [f"{part}{number}" for number, part in enumerate(parts)]
    pieces = windows(" ".join(parts))
    assert max(map(len, pieces)) <= WINDOW_CHARS
    for start in range(len(parts)):
        phrase = " ".join(parts[start:])[:OVERLAP_CHARS].strip()
        assert any(phrase in piece for piece in pieces)


def test_a_text_without_spaces_is_covered_too():
    text = "".join(chr(0x4E00 + at) for at in range(2000))
    assert set("".join(windows(text))) == set(text)


def test_a_mixed_window_is_split_by_script():
    assert script_parts("well played يا بطل today") == ["يا بطل", "well played today"]
    assert script_parts("well played 😂") == []


@pytest.fixture(scope="module")
def linear():
    table = np.random.default_rng(0).integers(-127, 128, (1024, 3), dtype=np.int8)
    table[:, 0] = np.abs(table[:, 0])
    return LinearModel(table, np.ones(3), np.zeros(2))


@given(st.lists(words | st.just(""), min_size=1, max_size=6))
def test_ngram_scores_do_not_depend_on_the_batch(linear, texts):
    together = np.hstack(linear.whole_and_peak(Ngrams(texts)))
    alone = np.vstack([np.hstack(linear.whole_and_peak(Ngrams([text]))) for text in texts])
    assert (together == alone).all()


@given(words, words)
def test_padding_in_front_never_lowers_the_peak(linear, padding, text):
    (alone, padded) = linear.whole_and_peak(Ngrams([text, f"{padding} {text}"]))[1]
    assert (padded >= alone).all()


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("so GR1FTER!", True),
        ("grifters", False),
        ("a g r i f t e r", True),
        ("grifterrrr", True),
        ("as if", False),
        ("snake-oil man", True),
        ("والنصاب هنا", True),
        ("انتصاب", False),
    ],
)
def test_terms_match_whole_words_in_any_spelling(text, found):
    assert Terms(["Grifter", "ass", "snake oil", "نصّاب"]).found_in(normalise(text)) == found


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("Mañana vamos todos juntos a la playa con los niños", "es"),
        ("Сегодня вечером мы идём в театр", "ru"),
        ("فردا صبح با دوستانم به کتابخانه می‌رویم", "fa"),
        ("Der Zug \x01 hat heute leider wieder Verspätung", "de"),
        ("Die neue mp3 von meinem Bruder ist wirklich sehr schön", "de"),
        (
            "We will all meet outside the station at noon and then walk to the museum together. пойдём гулять",
            "und",
        ),
        ("sbe7 el 5ir ya jme3a, ghodwa nemchiw lel b7ar", None),
        ("on se voit demain matin devant la gare", None),
        ("fine by me ¯\\_(ツ)_/¯", None),
    ],
)
def test_only_clearly_foreign_text_is_unsupported(text, code):
    assert unsupported_language(tidy(text)[0]) == code


def test_rewriting_follows_the_posts_language():
    rewriter = Rewriter(
        Normalisation(emoji_words=True, contractions=True, spelling=True), ["friend", "people"]
    )
    english, arabic = rewriter.rewrite(["i can't see my freind 🐶", "شوف 🐶"], ["en", "ar"])
    assert english == "i can not see my friend dog face"
    assert arabic == "شوف وجه كلب"


@pytest.mark.parametrize(
    "text", ["(ノ益ಥ)ノ", "Congratulations to Мария Иванова", "Giovanna Esposito Della Valle Lombardi"]
)
def test_a_name_or_an_emoticon_is_no_unsupported_language(text):
    assert unsupported_language(text) is None


@pytest.mark.parametrize(
    "text", ["ты дурак", "Дурак", "死ね", "hello иди отсюда", "Иди Отсюда lol", "तू पागल है"]
)
def test_a_few_words_in_another_script_are_unsupported(text):
    assert unsupported_language(text)
