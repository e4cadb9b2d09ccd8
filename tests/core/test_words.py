"""What the word network is given: vectors, the lexicon's marks, and mended spellings."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ghirbal.models.engines.words import network_inputs, pack
from ghirbal.text.letters import as_written, fold_letters
from ghirbal.text.lexicon import Lexicon
from ghirbal.text.normalise import normalise
from ghirbal.text.spelling import Speller
from ghirbal.text.words import GAP, SPREAD, WordVectors

STRENGTHS = {"moron": 2, "pig": 1, "shut up": 1, "غبي": 2, "خنزير": 1}
KNOWN = [GAP, "what", "a", "you", "total", "together", "to", "get", "her", "moron", "انت", "غبي", "عني"]
SPELLER = Speller({word: rank for rank, word in enumerate(KNOWN)}, STRENGTHS)
rng = np.random.default_rng(0)
VECTORS = WordVectors(KNOWN, *(rng.integers(-5, 6, (rows, 32), np.int8) for rows in (len(KNOWN), 1024)))


@pytest.mark.parametrize(
    ("text", "marks"),
    [
        ("oh shut up, morons", [0, 1, 1, 0, 2]),
        ("shut the pigment up", [0, 0, 0, 0]),
        ("والخنزير ياغبي بغبي", [1, 2, 0]),
    ],
)
def test_terms_are_marked_as_whole_words(text, marks):
    assert Lexicon(STRENGTHS).marks(pack([text])[0]).tolist() == [*marks, 0]


def test_a_phrase_does_not_reach_into_the_next_text():
    words, lengths = pack(["it is shut", "up we go"])
    marks = Lexicon(STRENGTHS).marks(words)
    assert not marks.any()
    inputs = network_inputs(VECTORS.look_up(words), marks, lengths)
    assert inputs["inside"].ravel().tolist() == [1, 1, 1, 0] * 2
    assert inputs["owners"].ravel().tolist() == [0] * 4 + [1] * 4


@given(st.lists(st.text("abcتنس37", min_size=1, max_size=60), min_size=1, max_size=20))
def test_an_unknown_words_vector_is_the_same_in_any_batch(words):
    together = VECTORS.look_up(words)
    assert together.tolist() == [VECTORS.look_up([word])[0].tolist() for word in words]
    unknown = together[[word not in KNOWN for word in words]].astype(float)
    assert np.sqrt((unknown**2).mean(1)) == pytest.approx(SPREAD, abs=0.3)


@pytest.mark.parametrize(
    ("disguised", "mended"),
    [
        ("you mor*n", "you moron"),
        ("you m***n", "you moron"),
        ("2*3 is 6", "2*3 is 6"),
        ("whatatotalmoron", "what a total moron"),
        ("togetheryou", "togetheryou"),
        ("اٮٮ عٮى", "انت غبي"),
        ("عني", "عني"),
        ("انت عني ڡي", "انت عني ڡي"),
        ("thanks M***", "thanks m**"),
    ],
)
def test_a_disguise_is_undone_and_other_text_is_left(disguised, mended):
    assert SPELLER.respell(normalise(disguised)) == mended


def test_arabic_words_get_their_own_letters_back():
    raw = "إلى المدرسةِ على الــقدمين ح م ا ر OK"
    assert as_written(normalise(raw), raw) == "إلى المدرسة على القدمين حمار ok"


@given(st.text("أإآاىيةهؤءبـَ !a", max_size=40))
def test_the_written_spelling_folds_back_to_the_normalised_text(raw):
    assert fold_letters(as_written(normalise(raw), raw)) == normalise(raw)


@given(st.lists(st.text("abcتنس37", min_size=1, max_size=60), min_size=1, max_size=20))
def test_a_words_learnt_pieces_sum_alike_whether_the_table_holds_it_or_not(words):
    learnt = np.random.default_rng(1).integers(-127, 128, (1024, 4), np.int8)
    known = [GAP, *dict.fromkeys(words)]
    with_them = WordVectors(known, np.ones((len(known), 32), np.int8), VECTORS.pieces).with_learnt(learnt)
    without = VECTORS.with_learnt(learnt)
    assert with_them.look_up(words)[:, 32:].tolist() == without.look_up(words)[:, 32:].tolist()
    assert not without.look_up([GAP])[:, 32:].any()
    assert without.with_learnt(None).look_up(words).tolist() == VECTORS.look_up(words).tolist()
