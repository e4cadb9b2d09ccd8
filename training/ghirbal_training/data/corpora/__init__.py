"""Labelled and unlabelled posts as one table.

Columns: `raw`, `text` (normalised), `key`, `corpus`, `kind`, `split`, `weight`, then the labels `offensive`
and `hate` (0 or 1), `category` and any aspects. A missing label is unknown, and is left out of every loss.
"""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from ghirbal.errors import GhirbalError
from ghirbal.models.format.folder import IDENTIFIER, read_linear
from ghirbal.text.language import identify
from ghirbal.text.normalise import normalise
from ghirbal_training.data.corpora.registry import CORPORA
from ghirbal_training.data.corpora.splits import assign_splits, drop_leaks, text_key


def load_corpora(names: Iterable[str], data: Path) -> pd.DataFrame:
    """The named corpora and files, and every other corpus in `data`, so that none trains on another's tests."""
    present = [name for name, corpus in CORPORA.items() if (data / corpus.folder).is_dir()]
    parts = [read_corpus(name, data) for name in dict.fromkeys([*names, *present])]
    return drop_leaks(
        pd.concat([part.assign(split=assign_splits(part)) for part in parts], ignore_index=True)
    )


def read_corpus(name: str, data: Path) -> pd.DataFrame:
    """`name` is a public corpus, or the path of a file of labelled posts."""
    if name not in CORPORA:
        from ghirbal_training.data.corpora.own import read_labelled

        return as_posts(read_labelled(Path(name)), name)
    corpus = CORPORA[name]
    try:
        return as_posts(corpus.read(data / corpus.folder), name, corpus.kind)
    except FileNotFoundError as error:
        raise GhirbalError(
            f"{error.filename} is missing. Fetch it with: ghirbal download --data {data} {corpus.folder}"
        ) from None


def as_posts(rows: pd.DataFrame, corpus: str, kind: str = "labelled") -> pd.DataFrame:
    """Adds the common columns, and the labels that the hierarchy implies."""
    rows = rows.reindex(
        columns=rows.columns.union(["offensive", "hate", "category", "split", "weight"], sort=False)
    )
    text = [normalise(raw) for raw in rows.text]
    offensive = rows.offensive.astype(float)
    hate = rows.hate.astype(float).mask(offensive == 0, 0)
    return rows.assign(
        raw=rows.text,
        text=text,
        key=list(map(text_key, text)),
        corpus=corpus,
        kind=kind,
        split=rows.split.astype(object),
        weight=rows.weight.astype(float).fillna(1),
        offensive=offensive,
        hate=hate,
        category=rows.category.astype(object).where(hate == 1).mask(hate == 0, "none"),
    ).drop(columns="label", errors="ignore")


def with_languages(posts: pd.DataFrame) -> pd.DataFrame:
    """Adds `language`, as the moderator would identify it."""
    model, texts = read_linear(IDENTIFIER)["languages"], posts.text.tolist()
    return posts.assign(
        language=[
            each for at in range(0, len(texts), 5000) for each in identify(model, texts[at : at + 5000])
        ]
    )


def as_harmless(posts: pd.DataFrame) -> pd.DataFrame:
    """Labels the ordinary posts harmless."""
    posts = posts.copy()
    posts.loc[posts.kind == "ordinary", ["offensive", "hate", "category"]] = 0, 0, "none"
    return posts


def held_out(names: list[str], data: Path, split: str) -> pd.DataFrame:
    """That split of each public corpus; of a file, every row, or that split if the file has a `split` column."""
    parts = []
    for name in dict.fromkeys(names):
        posts = read_corpus(name, data)
        if name in CORPORA or posts.split.notna().any():
            posts = posts[assign_splits(posts) == split]
        if posts.empty:
            raise GhirbalError(f"{name} has no {split} split.")
        parts.append(posts)
    return with_languages(pd.concat(parts, ignore_index=True))
