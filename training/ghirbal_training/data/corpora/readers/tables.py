"""What the readers share.

A reader returns `text`, the labels that its corpus can vouch for (missing values where it cannot), and
`split` where the corpus has official ones.
"""

import csv
from pathlib import Path
from typing import Any

import pandas as pd


def read_lines(path: Path) -> list[str]:
    return path.read_bytes().decode("utf-8-sig").removesuffix("\n").replace("\r", "").split("\n")


def read_csv(path: Path, **options: Any) -> pd.DataFrame:
    return pd.read_csv(path, keep_default_na=False, encoding_errors="replace", **options)


def read_tsv(path: Path, **options: Any) -> pd.DataFrame:
    return read_csv(path, sep="\t", quoting=csv.QUOTE_NONE, dtype=str, **options)


def as_table(text: Any, **columns: Any) -> pd.DataFrame:
    return pd.DataFrame({"text": text, **columns}).reset_index(drop=True)


def join_splits(**parts: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([part.assign(split=split) for split, part in parts.items()], ignore_index=True)
