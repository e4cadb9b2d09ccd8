import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ghirbal.models.format.manifest import CORE_HEADS, Head, Manifest
from ghirbal.pipeline.reconcile import reconcile_labels, reconcile_scores

chance = st.floats(0, 1)
SAYS_NONE = [0.7, 0, 0.2, 0.1, 0, 0, 0, 0, 0]
SAYS_RELIGION = [0.2, 0, 0.7, 0.1, 0, 0, 0, 0, 0]
HEADS = (*CORE_HEADS, Head(name="threat"), Head(name="bomb", parent="threat"))
MANIFEST = Manifest(name="any", encoder="none", tasks=(), heads=HEADS, languages=(), max_tokens=512)


@pytest.mark.parametrize(
    ("offensive", "hate", "category", "expected"),
    [
        (True, True, SAYS_NONE, [True, True, "religion"]),
        (False, False, SAYS_RELIGION, [False, False, None]),
        (False, True, SAYS_NONE, [True, True, "religion"]),
        (True, False, SAYS_RELIGION, [True, True, "religion"]),
        (True, False, SAYS_NONE, [True, False, None]),
        (True, True, [1] + [0] * 8, [True, True, "other"]),
    ],
)
def test_disagreeing_heads_are_settled(offensive, hate, category, expected):
    labels = reconcile_labels(CORE_HEADS, {"offensive": offensive, "hate": hate}, {"category": category})
    assert list(labels.values()) == expected


@given(
    st.fixed_dictionaries(dict.fromkeys(MANIFEST.binary_heads, st.booleans())),
    st.lists(chance, min_size=9, max_size=9),
)
def test_labels_keep_the_hierarchy_and_never_soften(reached, category):
    labels = reconcile_labels(HEADS, reached, {"category": category})
    assert (labels.category is not None) == labels.hate
    assert labels.offensive >= labels.hate
    assert labels.offensive >= labels.threat >= labels.bomb
    assert all(labels[head] >= reached[head] for head in reached)


@given(st.lists(chance, min_size=MANIFEST.width, max_size=MANIFEST.width))
def test_a_child_never_outscores_its_parent(row):
    [[offensive, hate, threat, bomb]] = reconcile_scores(np.array([row]), MANIFEST)
    assert 0 <= hate <= offensive <= 1
    assert 0 <= bomb <= threat <= offensive


@pytest.mark.parametrize(
    "head", [Head(name="hate"), Head(name="slur", parent="category"), Head(name="kind", kind="choice")]
)
def test_heads_that_form_no_tree_are_refused(head):
    with pytest.raises(ValueError, match=f"the head '{head.name}'"):
        Manifest(name="any", encoder="none", tasks=(), heads=(*CORE_HEADS, head), languages=(), max_tokens=1)
