"""Sorts what `calibrate` is given into labelled posts and plain traffic."""

import heapq
import random
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from ghirbal import GhirbalError
from ghirbal.files import read_rows
from ghirbal.models.format.manifest import Head
from ghirbal_training.calibration.figures import with_sampling
from ghirbal_training.data.corpora import as_harmless, held_out


def is_plain(name: str, heads: Sequence[Head]) -> bool:
    """Whether this is a file of posts in which no row has a label."""
    if name == "-" or not Path(name).is_file():
        return name == "-"
    try:
        return not any(
            isinstance(row, dict) and any(row.get(head.name) not in (None, "") for head in heads[:2])
            for _, row in read_rows(name)
        )
    except GhirbalError:
        # Its text may be in the column that the settings name. If not, reading it as posts says what is wrong.
        return True


def labelled_posts(names: list[str], data: Path, heads: Sequence[Head]) -> pd.DataFrame:
    return with_sampling(as_harmless(held_out(names, data, "dev", heads), heads)) if names else pd.DataFrame()


def sample_traffic(texts: Iterable[str], size: int) -> pd.DataFrame:
    """Drawn from the whole range, since an hour's traffic is not a day's."""
    rng = random.Random(0)
    drawn = heapq.nsmallest(size, texts, key=lambda _: rng.random())
    return pd.DataFrame({"raw": pd.Series(drawn, dtype=object), "weight": 1.0})
