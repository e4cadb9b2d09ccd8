"""The project's own labels. A language model gave them all under GUIDE.md, and no person has checked them.

A real post is kept as its corpus and a hash of its text, never as the text. `mined` holds posts that were picked
for being hard or for holding a rare harm. Each `random-*` set was drawn at random from development and test
splits, so it shows what real traffic gets. `written` holds posts that the model wrote, and `lexicon` the terms
that are nearly always abusive.
"""

import csv
import hashlib
from collections.abc import Callable, Collection
from pathlib import Path

import numpy as np
import pandas as pd

from ghirbal.errors import GhirbalError
from ghirbal.schema import CATEGORIES

FOLDER = Path(__file__).parent
RANDOM_SETS = tuple(f"random-{group}" for group in ("arabic", "tunisian", "arabizi", "french", "english"))
SETS = ("mined", *RANDOM_SETS, "written", "lexicon")
# Few corpora but these sets label them, so a model that is trained without such labels goes without the head.
OPTIONAL_HEADS = ("threat", "sexual", "insult", "profanity")
TERMS = "Part of Ghirbal."
CREDIT = "Model-labelled"

_HEADS = {"I": "insult", "P": "profanity", "H": "hate", "T": "threat", "S": "sexual"}
# What training takes a doubtful post for: one that would be taken down, and one that would be left up.
_DOUBTFUL_ABUSE, _DOUBTFUL_HARMLESS = 0.7, 0.3


def text_hash(raw: str) -> str:
    """Of the text as its corpus's reader gives it, so that no change to the normaliser loses a label."""
    return hashlib.sha256(raw.encode(errors="surrogatepass")).hexdigest()[:12]


def read_table(name: str) -> pd.DataFrame:
    return pd.read_csv(
        FOLDER / f"{name}.tsv", sep="\t", dtype=str, keep_default_na=False, quoting=csv.QUOTE_NONE
    )


def read_set(name: str, texts_of: Callable[[str], pd.Series], without: Collection[str] = ()) -> pd.DataFrame:
    """`texts_of` reads a corpus. The posts of the corpora `without` are left out."""
    rows = read_table(name)
    if name == "lexicon":
        return pd.DataFrame({"text": rows.term[rows.strength == "2"], "offensive": 1.0, "split": "train"})
    if "hash" in rows:
        rows = rows[~rows.corpus.isin(without)]
        found = {text_hash(text): text for corpus in rows.corpus.unique() for text in texts_of(corpus)}
        rows = rows.assign(text=rows.hash.map(found).astype(object))
        if missing := sorted(set(rows.corpus[rows.text.isna()])):
            raise GhirbalError(
                f"Posts of {name} are missing from {', '.join(missing)}. Run ghirbal download again."
            )
    return rows.drop(columns=["hash", "corpus"], errors="ignore").assign(**_from_letters(rows))


def pinned_splits(posts: pd.DataFrame) -> pd.Series:
    """A post that was labelled for development or testing stays there, however the normaliser changes."""
    held_out = pd.concat(map(read_table, ("mined", *RANDOM_SETS))).query("split != 'train'")
    pinned = (
        posts.raw[posts.split == "train"]
        .map(text_hash)
        .map(dict(zip(held_out.hash, held_out.split, strict=True)))
    )
    return pinned.reindex(posts.index).fillna(posts.split)


def _from_letters(rows: pd.DataFrame) -> dict[str, pd.Series]:
    """A doubtful post has soft labels for training, and no labels in a development or test split."""
    doubtful = rows.letters.str.contains("?", regex=False)
    certainty = np.where(doubtful, _DOUBTFUL_ABUSE, 1.0)
    labels = {head: rows.letters.str.contains(letter) * certainty for letter, head in _HEADS.items()}
    labels["offensive"] = ((rows.letters != "") * certainty).mask(rows.letters == "?", _DOUBTFUL_HARMLESS)
    # The Arabic corpora count far more as hate than the guide does, so there its silence settles nothing.
    unsettled = rows.text.str.contains("[\u0621-\u064a]{3}") & (rows.letters != "") & (labels["hate"] == 0)
    labels["hate"] = labels["hate"].mask(unsettled)
    unusable = doubtful & (rows.split != "train")
    category = rows.letters.str.extract(r"H(\d)")[0].map(
        {str(at): name for at, name in enumerate(CATEGORIES, 1)}
    )
    return {head: column.mask(unusable) for head, column in labels.items()} | {"category": category}
