"""Labelled and unlabelled posts as one table.

Columns: `raw`, `text` (normalised), `key`, `corpus`, `kind`, `split`, `weight`, then a label for each head
(0 or 1, or a choice's label or "none") and any aspects. A missing label is unknown, and is left out of every loss.
"""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ghirbal.errors import GhirbalError
from ghirbal.models.format.folder import IDENTIFIER, read_linear
from ghirbal.models.format.manifest import CORE_HEADS, Head
from ghirbal.text.language import identify
from ghirbal.text.normalise import normalise
from ghirbal_training.data import labels
from ghirbal_training.data.corpora.registry import CORPORA
from ghirbal_training.data.corpora.splits import assign_splits, drop_leaks, text_key


def load_corpora(
    names: Iterable[str], data: Path, heads: Sequence[Head] = CORE_HEADS, without: Collection[str] = ()
) -> pd.DataFrame:
    """The named corpora and files, and every other corpus in `data`, so that none trains on another's tests."""
    present = [name for name, corpus in CORPORA.items() if (data / corpus.folder).is_dir()]
    parts = [read_corpus(name, data, heads, without) for name in dict.fromkeys([*names, *present])]
    posts = pd.concat([part.assign(split=assign_splits(part)) for part in parts], ignore_index=True)
    return drop_leaks(posts.assign(split=labels.pinned_splits(posts)))


def read_corpus(
    name: str, data: Path, heads: Sequence[Head] = CORE_HEADS, without: Collection[str] = ()
) -> pd.DataFrame:
    """`name` is a public corpus, one of the project's labelled sets, or the path of a file of labelled posts."""
    if name in labels.SETS:
        rows = labels.read_set(name, lambda corpus: _read_public(corpus, data).text, without)
        return as_posts(rows, name, heads, "random" if name.startswith("random-") else "labelled")
    if name in CORPORA:
        return as_posts(_read_public(name, data), name, heads, CORPORA[name].kind)
    from ghirbal_training.data.corpora.own import read_labelled

    return as_posts(read_labelled(Path(name), heads), name, heads)


def _read_public(name: str, data: Path) -> pd.DataFrame:
    corpus = CORPORA[name]
    try:
        return corpus.read(data / corpus.folder)
    except FileNotFoundError as error:
        raise GhirbalError(
            f"{error.filename} is missing. Fetch it with: ghirbal download --data {data} {corpus.folder}"
        ) from None


def as_posts(rows: pd.DataFrame, corpus: str, heads: Sequence[Head], kind: str = "labelled") -> pd.DataFrame:
    """Adds the common columns."""
    rows = rows.reindex(columns=rows.columns.union(["split", "weight"], sort=False))
    text = [normalise(raw) for raw in rows.text]
    return (
        with_implied_labels(rows, heads)
        .assign(
            raw=rows.text,
            text=text,
            key=list(map(text_key, text)),
            corpus=corpus,
            kind=kind,
            split=rows.split.astype(object),
            weight=rows.weight.astype(float).fillna(1),
        )
        .drop(columns="label", errors="ignore")
    )


def with_implied_labels(rows: pd.DataFrame, heads: Sequence[Head]) -> pd.DataFrame:
    """A post that lacks a head's label lacks those of its children."""
    rows = rows.reindex(columns=rows.columns.union([head.name for head in heads], sort=False))
    for head in heads:
        parent = rows[head.parent] if head.parent else pd.Series(1, rows.index)
        if head.kind == "choice":
            rows[head.name] = rows[head.name].astype(object).where(parent == 1).mask(parent == 0, "none")
        else:
            rows[head.name] = rows[head.name].astype(float).mask(parent == 0, 0)
    return rows


def standards(posts: pd.DataFrame) -> np.ndarray:
    """Numbers the corpora, since each draws the line of offence in its own place. The project's own line is 0."""
    return pd.factorize(posts.corpus.where(posts.corpus.isin(CORPORA) & (posts.kind != "ordinary")))[0] + 1


def with_languages(posts: pd.DataFrame) -> pd.DataFrame:
    """Adds `language`, as the moderator would identify it."""
    return posts.assign(language=identify(read_linear(IDENTIFIER)["languages"], posts.text.tolist()))


def as_harmless(posts: pd.DataFrame, heads: Sequence[Head] = CORE_HEADS) -> pd.DataFrame:
    """Labels the ordinary posts harmless."""
    return with_implied_labels(
        posts.assign(offensive=posts.offensive.mask(posts.kind == "ordinary", 0)), heads
    )


def held_out(names: list[str], data: Path, split: str, heads: Sequence[Head] = CORE_HEADS) -> pd.DataFrame:
    """That split of each public corpus; of a file, every row, or that split if the file has a `split` column."""
    parts = []
    for name in dict.fromkeys(names):
        posts = read_corpus(name, data, heads)
        if name in CORPORA or name in labels.SETS or posts.split.notna().any():
            posts = posts[assign_splits(posts) == split]
        if posts.empty:
            raise GhirbalError(f"{name} has no {split} split.")
        parts.append(posts)
    return with_languages(pd.concat(parts, ignore_index=True))
