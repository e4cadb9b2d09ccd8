"""Real posts at their own lengths: the random samples in Arabic, Tunisian, Arabizi, French and English."""

import random
from itertools import count as numbers
from itertools import islice
from pathlib import Path

from ghirbal_training.data.corpora import held_out
from ghirbal_training.data.labels import RANDOM_SETS


def mixes(data: Path, count: int, split: str = "test") -> dict[str, list[str]]:
    """`everyday` has the samples' own share of abuse, and `hostile` only their abuse. Tune on the `dev` split."""
    posts = held_out(list(RANDOM_SETS), data, split).drop_duplicates("text")
    return {
        "everyday": repeated(posts.raw.tolist(), count),
        "hostile": repeated(posts.raw[posts.offensive == 1].tolist(), count),
        "english": repeated(posts.raw[posts.corpus == "random-english"].tolist(), count),
    }


def repeated(texts: list[str], count: int) -> list[str]:
    """A number keeps a text that comes round again from being scored only once."""
    random.Random(0).shuffle(texts)
    return list(islice((f"{text} {turn}" if turn else text for turn in numbers() for text in texts), count))
