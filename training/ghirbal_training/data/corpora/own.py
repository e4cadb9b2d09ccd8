"""A user's own labelled posts."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ghirbal.errors import BadRecordError, GhirbalError
from ghirbal.files import read_rows
from ghirbal.models.format.manifest import Head
from ghirbal_training.data.corpora.registry import CORPORA
from ghirbal_training.data.labels import SETS

_YES_NO = dict.fromkeys(["1", "1.0", "true", "yes", "y"], 1.0) | dict.fromkeys(
    ["0", "0.0", "false", "no", "n"], 0.0
)
_SPLITS = {"train": "train", "dev": "dev", "val": "dev", "validation": "dev", "test": "test"}


def read_labelled(path: Path, heads: Sequence[Head]) -> pd.DataFrame:
    if not path.is_file():
        raise GhirbalError(
            f"'{path}' is neither a file nor a corpus. The corpora are: {', '.join([*CORPORA, *SETS])}."
        )
    columns: dict[str, dict[str, Any]] = {
        head.name: {label: label for label in head.labels} | {"none": None} if head.labels else _YES_NO
        for head in heads
    }
    columns["split"] = _SPLITS
    posts = []
    for number, row in read_rows(path):
        try:
            if isinstance(row, BadRecordError):
                raise row
            posts.append(_post(row, columns, heads))
        except GhirbalError as error:
            raise GhirbalError(f"{path}, row {number}: {error}") from None
    table = pd.DataFrame(posts, columns=["text", "weight", *columns])
    if table[[head.name for head in heads]].isna().all(axis=None):
        raise GhirbalError(f"{path} has no labels. It needs a column 'offensive' or 'hate' of 0 and 1.")
    return table


def _post(row: dict[str, Any], columns: dict[str, dict[str, Any]], heads: Sequence[Head]) -> dict[str, Any]:
    post: dict[str, Any] = {"text": str(row["text"] or "").encode(errors="replace").decode()}
    for column, choices in columns.items():
        cell = "" if row.get(column) is None else str(row[column]).strip().lower().replace(" ", "_")
        if cell and cell not in choices:
            raise GhirbalError(f"'{column}' must be empty or one of {', '.join(choices)}.")
        post[column] = choices.get(cell)
    for head in reversed(heads):
        if head.parent and post[head.name] and (head.kind == "binary" or post[head.parent] is None):
            post[head.parent] = 1.0
    try:
        post["weight"] = 1.0 if row.get("weight") in (None, "") else float(row["weight"])
    except (TypeError, ValueError):
        post["weight"] = math.nan
    if not 0 < post["weight"] < math.inf:
        raise GhirbalError("'weight' must be empty or a positive number, such as 12.5.")
    return post
