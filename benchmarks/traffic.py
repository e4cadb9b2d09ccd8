"""Distinct posts from the corpora's test splits, a third each in Arabic, Arabizi and English."""

import random
from pathlib import Path

import pandas as pd

from ghirbal_training.data.corpora import held_out

HOSTILE_SHARE = {"everyday": 0.05, "hostile": 1.0}
_CORPORA = {
    "ar": ["arabic-tweets", "dart-east", "osact5", "osact4"],
    "ar-Latn": ["tsac-positive", "tunizi-positive", "arabizi-offensive"],
    "en": ["tweeteval-emoji", "olid", "offenseval2020"],
}


def mixes(data: Path, count: int) -> dict[str, list[str]]:
    pools = {}
    for language, names in _CORPORA.items():
        posts = held_out(names, data, "test").drop_duplicates("key")
        posts = posts[posts.language.replace("aeb", "ar") == language]
        pools[language] = posts.raw[posts.kind == "ordinary"], posts.raw[posts.offensive == 1]
    return {name: _mix(list(pools.values()), share, count) for name, share in HOSTILE_SHARE.items()}


def _mix(pools: list[tuple[pd.Series, pd.Series]], hostile: float, count: int) -> list[str]:
    rng, uses, texts = random.Random(0), {}, []
    lists = [[pool.tolist() for pool in pair] for pair in pools]
    for _ in range(count):
        text = rng.choice(rng.choice(lists)[rng.random() < hostile])
        uses[text] = uses.get(text, -1) + 1
        # A number keeps a text that is drawn again from being scored only once.
        texts.append(f"{text} {uses[text]}" if uses[text] else text)
    return texts
