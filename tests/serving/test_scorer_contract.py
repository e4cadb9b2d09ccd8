"""What the moderator may assume of a scorer, wherever the model runs."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ghirbal import Settings
from ghirbal.errors import ScoringError
from ghirbal.models.connect import connect_scorer
from tests.serving.conftest import assert_close

LANGUAGES = ["en", "en", "ar"]


@pytest.fixture(scope="module")
def reference():
    return connect_scorer("compact", Settings())


@pytest.fixture(scope="module", params=["in-process", "triton", "cached in-process", "cached triton"])
def scorer(request):
    settings = {}
    if "triton" in request.param:
        settings |= {"triton_url": request.getfixturevalue("triton").address, "triton_timeout_seconds": 120}
    if "cached" in request.param:
        settings |= {"redis_url": request.getfixturevalue("redis_server").url}
    return connect_scorer("compact", Settings(**settings))


def assert_same(answer, expected):
    assert answer.manifest.model_dump() == expected.manifest.model_dump()
    assert_close(answer.probabilities, expected.probabilities)


def test_each_text_gets_a_row_of_probabilities_from_the_named_model(scorer, reference, texts):
    probabilities, manifest = scorer.score(texts, LANGUAGES)
    assert (probabilities.shape, probabilities.dtype) == ((3, manifest.width), np.float32)
    assert ((probabilities >= 0) & (probabilities <= 1)).all()
    assert probabilities[0, 0] < probabilities[1:, 0].min()
    assert manifest.tag == scorer.manifest.tag == reference.manifest.tag


def test_no_texts_give_no_rows_and_still_name_the_model(scorer, reference):
    assert_same(scorer.score([], []), reference.score([], []))


def test_order_repeats_and_earlier_calls_change_no_score(scorer, reference, texts):
    expected = reference.score(texts, LANGUAGES)
    for order in ([1], [2, 1, 1, 0], [0, 1, 2]):
        answer = scorer.score([texts[it] for it in order], tuple(LANGUAGES[it] for it in order))
        assert_same(answer, expected._replace(probabilities=expected.probabilities[order]))


def test_the_same_text_in_another_language_is_scored_as_that_language(scorer, reference, texts):
    for language in ("ar", "aeb", "und"):
        assert_same(scorer.score(texts[2:], [language]), reference.score(texts[2:], [language]))


def test_odd_characters_arrive_unchanged(scorer, reference):
    odd = ['a\0b "quoted" \\', "trailing nul\0", "😀\n\u2028", "."]
    assert_same(scorer.score(odd, ["und"] * 4), reference.score(odd, ["und"] * 4))


def test_a_batch_of_several_requests_keeps_its_order(scorer, reference, texts):
    many = [f"{texts[number % 3]} {number}" for number in range(240)]
    assert_same(scorer.score(many, LANGUAGES * 80), reference.score(many, LANGUAGES * 80))


def test_threads_each_get_their_own_scores(scorer, reference, texts):
    batches = [[f"{text} {number}" for text in texts[: 1 + number % 3]] for number in range(12)]
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda batch: scorer.score(batch, LANGUAGES[: len(batch)]), batches)
    for batch, answer in zip(batches, answers, strict=True):
        assert_same(answer, reference.score(batch, LANGUAGES[: len(batch)]))


def test_a_text_that_cannot_be_scored_is_a_scoring_error_without_the_text(scorer, texts):
    with pytest.raises(ScoringError) as failure:
        scorer.score(["secret \ud83d"], ["en"])
    assert "secret" not in str(failure.value)
    assert len(scorer.score(texts, LANGUAGES).probabilities) == 3
