"""A user's own labelled posts."""

import math
from pathlib import Path
from typing import Any

import pandas as pd

from ghirbal.errors import BadRecordError, GhirbalError
from ghirbal.files import read_rows
from ghirbal.schema import CATEGORIES
from ghirbal_training.data.corpora.registry import CORPORA

_YES_NO = dict.fromkeys(["1", "1.0", "true", "yes", "y"], 1.0) | dict.fromkeys(
    ["0", "0.0", "false", "no", "n"], 0.0
)
_CHOICES: dict[str, dict[str, Any]] = {
    "offensive": _YES_NO,
    "hate": _YES_NO,
    "category": {name: name for name in CATEGORIES} | {"none": None},
    "split": {"train": "train", "dev": "dev", "val": "dev", "validation": "dev", "test": "test"},
}


def read_labelled(path: Path) -> pd.DataFrame:
    if not path.is_file():
        raise GhirbalError(f"'{path}' is neither a file nor a corpus. The corpora are: {', '.join(CORPORA)}.")
    posts = []
    for number, row in read_rows(path):
        try:
            if isinstance(row, BadRecordError):
                raise row
            posts.append(_post(row))
        except GhirbalError as error:
            raise GhirbalError(f"{path}, row {number}: {error}") from None
    table = pd.DataFrame(posts, columns=["text", "weight", *_CHOICES])
    if table[["offensive", "hate"]].isna().all(axis=None):
        raise GhirbalError(f"{path} has no labels. It needs a column 'offensive' or 'hate' of 0 and 1.")
    return table


def _post(row: dict[str, Any]) -> dict[str, Any]:
    post: dict[str, Any] = {"text": str(row["text"] or "").encode(errors="replace").decode()}
    for column, choices in _CHOICES.items():
        cell = "" if row.get(column) is None else str(row[column]).strip().lower().replace(" ", "_")
        if cell and cell not in choices:
            raise GhirbalError(f"'{column}' must be empty or one of {', '.join(choices)}.")
        post[column] = choices.get(cell)
    if post["category"] and post["hate"] is None:
        post["hate"] = 1.0
    if post["hate"] == 1:
        post["offensive"] = 1.0
    try:
        post["weight"] = 1.0 if row.get("weight") in (None, "") else float(row["weight"])
    except (TypeError, ValueError):
        post["weight"] = math.nan
    if not 0 < post["weight"] < math.inf:
        raise GhirbalError("'weight' must be empty or a positive number, such as 12.5.")
    return post
