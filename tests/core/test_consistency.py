import pytest
from hypothesis import given
from hypothesis import strategies as st

from ghirbal.pipeline.reconcile import reconcile_labels, reconcile_scores
from ghirbal.schema import Labels

chance = st.floats(0, 1)
SAYS_NONE = [0.7, 0, 0.2, 0.1, 0, 0, 0, 0, 0]
SAYS_RELIGION = [0.2, 0, 0.7, 0.1, 0, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("offensive", "hate", "category", "expected"),
    [
        (True, True, SAYS_NONE, Labels(True, True, "religion")),
        (False, False, SAYS_RELIGION, Labels(False, False, None)),
        (False, True, SAYS_NONE, Labels(True, True, "religion")),
        (True, False, SAYS_RELIGION, Labels(True, True, "religion")),
        (True, False, SAYS_NONE, Labels(True, False, None)),
        (True, True, [1] + [0] * 8, Labels(True, True, "other")),
    ],
)
def test_disagreeing_heads_are_settled(offensive, hate, category, expected):
    assert reconcile_labels(offensive, hate, category) == expected


@given(st.booleans(), st.booleans(), st.lists(chance, min_size=9, max_size=9))
def test_labels_keep_the_hierarchy_and_never_soften(offensive, hate, category):
    labels = reconcile_labels(offensive, hate, category)
    assert (labels.category is not None) == labels.hate
    assert labels.offensive >= labels.hate >= hate
    assert labels.offensive >= offensive


@given(chance, chance)
def test_hate_never_scores_above_offence(offensive, hate):
    scores = reconcile_scores(offensive, hate)
    assert 0 <= scores.hate <= scores.offensive <= 1
