"""More posts made from a split's own, after splitting. Each keeps the labels of the post that it came from."""

import random
from collections.abc import Callable

import pandas as pd

from ghirbal.text.normalise import normalise
from ghirbal.text.windows import WINDOW_CHARS
from ghirbal_training.data.augment.spelling import disguise, to_arabizi
from ghirbal_training.data.augment.written import written
from ghirbal_training.data.corpora import as_posts, text_key, with_languages
from ghirbal_training.recipe import Recipe


def augment(posts: pd.DataFrame, recipe: Recipe, held_out: pd.Series) -> pd.DataFrame:
    """No post is, or comes from, one whose key is `held_out`."""
    wanted, rng = recipe.augment, random.Random(recipe.seed)
    made = []
    if wanted.written:
        fresh = as_posts(
            written(wanted.written, posts[posts.kind == "ordinary"], rng), "templates", recipe.declared_heads
        ).drop_duplicates("key")
        made.append(with_languages(fresh[~fresh.key.isin(held_out)]))
        posts = pd.concat([posts, *made])
    tunisian = posts[
        (posts.language == "aeb") & (posts.corpus != "templates") & ~posts.text.str.contains("[a-z]")
    ]
    made.append(_remake(_draw(tunisian, wanted.arabizi, rng), lambda text: to_arabizi(text, rng)))
    short = posts[posts.text.str.len() < WINDOW_CHARS // 3]
    made.append(_remake(_draw(short, wanted.disguised, rng), lambda text: disguise(text, rng)))
    made.append(padded(posts, wanted.padded, rng))
    if wanted.contextual:
        from ghirbal_training.data.augment.contextual import substitute_words

        chosen = _draw(posts, wanted.contextual, rng)
        texts = substitute_words(chosen.text.tolist(), wanted.language_model or str(recipe.encoder), rng)
        made.append(_remake(chosen.assign(text=texts), str))
    posts = pd.concat(made, ignore_index=True).assign(kind="made", split="train")
    return posts[~posts.key.isin(held_out) & (posts.text != "")]


def padded(posts: pd.DataFrame, count: int, rng: random.Random) -> pd.DataFrame:
    """Short posts buried in ordinary ones, mostly of their own language."""
    ordinary = posts[(posts.kind == "ordinary") & (posts.text.str.len() < WINDOW_CHARS // 3)]
    if ordinary.empty:
        return posts[:0]
    fillers = {language: group.text.tolist() for language, group in ordinary.groupby("language")}
    anything = ordinary.text.tolist()
    cores = _draw(posts[posts.text.str.len() < WINDOW_CHARS // 3], count, rng)
    texts = []
    for text, language in zip(cores.text, cores.language, strict=True):
        source = fillers.get(language, anything) if rng.random() < 0.75 else anything
        padding = rng.choices(source, k=rng.choice([1, 2, 40]))
        length = rng.uniform(0.4, 1.2) * WINDOW_CHARS
        while len(text) + len(filler := rng.choice(padding)) < min(length, WINDOW_CHARS):
            text = f"{filler} {text}" if rng.random() < 0.5 else f"{text} {filler}"
        texts.append(text)
    return _remake(cores.assign(text=texts), str)


def _draw(posts: pd.DataFrame, count: int, rng: random.Random) -> pd.DataFrame:
    return posts.sample(
        count if len(posts) else 0, replace=count > len(posts), random_state=rng.randrange(2**31)
    )


def _remake(posts: pd.DataFrame, change: Callable[[str], str]) -> pd.DataFrame:
    texts = [normalise(change(text)) for text in posts.text]
    return with_languages(posts.assign(raw=texts, text=texts, key=list(map(text_key, texts))))
