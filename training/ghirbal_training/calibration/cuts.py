"""What the searches for review thresholds share. Each tries rising cuts, and a cut sets every head's threshold."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

# A head that has a priority flags at this part of the odds that the others need.
PRIORITY_ODDS = 1 / 3


def cuts_reached(reviews: Mapping[str, np.ndarray], scores: pd.DataFrame, prefix: str = "") -> np.ndarray:
    """For each post, how many of the cuts it reaches on any head. A head's column is `prefix` and its name."""
    return np.max(
        [np.searchsorted(each, scores[prefix + head], "right") for head, each in reviews.items()], 0
    )
