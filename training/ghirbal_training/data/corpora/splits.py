"""Train, development and test splits, fixed by a post's normalised text."""

import re
import zlib

import pandas as pd

_NOT_LETTERS = re.compile(r"[\W\d_]+")
_TEST_PERCENT = _DEV_PERCENT = 10


def text_key(normalised: str) -> str:
    """The same for copies that differ only in spacing, punctuation, numbers or emoji."""
    return _NOT_LETTERS.sub("", normalised) or normalised


def assign_splits(posts: pd.DataFrame) -> pd.Series:
    """Official splits stand. A hash of the text carves whichever of dev and test is missing out of train."""
    split = posts.split.fillna("train")
    if (posts.corpus == "lexicon").all():
        return split
    percentile = posts.key.map(lambda key: zlib.crc32(key.encode()) % 100)
    for name, chosen in (
        ("test", percentile < _TEST_PERCENT),
        ("dev", percentile.between(_TEST_PERCENT, _TEST_PERCENT + _DEV_PERCENT, inclusive="left")),
    ):
        if not (split == name).any():
            split = split.mask(chosen & (split == "train"), name)
    return split


def drop_leaks(posts: pd.DataFrame) -> pd.DataFrame:
    """Test rows all stay. A text tested anywhere leaves every dev set; one held out leaves every train set."""
    tested = posts.key.isin(posts.key[posts.split == "test"])
    held_out = tested | posts.key.isin(posts.key[posts.split == "dev"])
    usable = (posts.text != "") & ~posts.duplicated(["corpus", "split", "text"])
    keep = (posts.split == "test") | usable & ((posts.split == "dev") & ~tested | ~held_out)
    return posts[keep].reset_index(drop=True)
