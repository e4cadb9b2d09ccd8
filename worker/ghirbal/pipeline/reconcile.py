"""Makes the three heads' answers agree: a category exactly when hate, and hate only when offensive.

AlKhamissi and Diab (2022, section 4) correct the category when the other two heads agree. They leave two
cases open, and both are settled here toward enforcement.
"""

from collections.abc import Sequence

from ghirbal.schema import CATEGORIES, Labels, Scores


def reconcile_scores(offensive: float, hate: float) -> Scores:
    """Hate is a kind of offence, so the evidence for it counts for both."""
    return Scores(round(max(offensive, hate), 4), round(hate, 4))


def reconcile_labels(offensive: bool, hate: bool, category: Sequence[float]) -> Labels:
    """`category` holds the probability of "none", then of each of the categories."""
    if not (offensive or hate):
        return Labels(False, False, None)
    none, *named = category
    likeliest = max(named)
    if not hate and likeliest <= none:
        return Labels(True, False, None)
    # A model without a category head has no opinion among the categories.
    return Labels(True, True, CATEGORIES[named.index(likeliest)] if likeliest > min(named) else "other")
