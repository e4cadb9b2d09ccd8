"""Readers of the labelled Arabic and Arabizi corpora: their files' quirks, and their labels in Ghirbal's terms."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd

from ghirbal.schema import CATEGORIES
from ghirbal_training.data.corpora.readers.tables import as_table, join_splits, read_csv, read_tsv

_OSACT_CATEGORIES = {f"HS{number}": name for number, name in enumerate(CATEGORIES[:6], 1)}


def _three_way(text: pd.Series, label: pd.Series) -> pd.DataFrame:
    return as_table(text, offensive=label != "normal", hate=label == "hate")


def osact5(folder: Path) -> pd.DataFrame:
    def part(text: pd.Series, offensive: pd.Series, hate: pd.Series) -> pd.DataFrame:
        category = hate.map(_OSACT_CATEGORIES)
        return as_table(text, offensive=offensive == "OFF", hate=hate != "NOT_HS", category=category)

    train, dev, test, offensive, hate = (
        read_tsv(folder / f"OSACT2022-sharedTask-{name}.txt", header=None)
        for name in ("train", "dev", "test-tweets", "test-OFF-gold-labels", "test-HS-gold-labels")
    )
    return join_splits(
        train=part(train[1], train[2], train[3]),
        dev=part(dev[1], dev[2], dev[3]),
        test=part(test[1], offensive[0], hate[0]),
    )


def osact4(folder: Path) -> pd.DataFrame:
    train, dev, *test = (
        read_tsv(folder / f"OSACT2020-sharedTask-{name}.txt", header=None)
        for name in ("train", "dev", "test-tweets", "test-taskA-gold-labels", "test-taskB-gold-labels")
    )
    rows = join_splits(train=train, dev=dev, test=pd.concat(test, axis=1, ignore_index=True))
    return as_table(rows[0], offensive=rows[1] == "OFF", hate=rows[2] == "HS", split=rows.split)


def thsab(folder: Path) -> pd.DataFrame:
    rows = pd.read_excel(folder / "T-HSAB.xlsx", header=None, dtype=str, keep_default_na=False)
    return _three_way(rows[0], rows[1].str.strip())


def lhsab(folder: Path) -> pd.DataFrame:
    rows = read_csv(folder / "L-HSAB", sep="\t")
    return _three_way(rows.Tweet, rows.Class)


def mlma(folder: Path, file: str) -> pd.DataFrame:
    """Posts that some annotators called normal and others hostile say nothing about offence."""
    rows = read_csv(folder / file)
    escapes = re.compile(r"\\u([0-9a-f]{4})")
    hostile = rows.sentiment != "normal"
    return as_table(
        rows.tweet.map(
            lambda text: escapes.sub(
                lambda code: chr(int(code[1], 16)).encode(errors="ignore").decode(), text
            )
        ),
        offensive=hostile.astype(float).mask(hostile & rows.sentiment.str.contains("normal")),
        hate=np.where(rows.sentiment.str.contains("hateful"), 1.0, np.nan),
        directness=rows.directness,
        hostility=rows.sentiment.str.replace("_", "+"),
        target=rows.target,
        group=rows.group,
        annotator_sentiment=rows.annotator_sentiment.str.replace("_", "+"),
    )


def arabizi_offensive(folder: Path) -> pd.DataFrame:
    rows = read_csv(folder / "Arabizi-Off_Lang_Dataset.csv")
    original = rows["Original class"]
    category = original.map(
        {"Hate": "race", "Racism": "race", "Sectarianism": "religion", "Sexism": "gender"}
    )
    hate = np.select([category.notna(), original.isin(["Foul language", "Bullying"])], [1, 0], np.nan)
    return as_table(rows.Text, offensive=rows["Generic Class"] == "offensive", hate=hate, category=category)


def dziriofn(folder: Path) -> pd.DataFrame:
    rows = pd.concat(
        pd.DataFrame(json.loads((folder / f"final_{name}.json").read_bytes())["annotation"])
        for name in ("normal", "offensive", "abusive")
    )
    return as_table(rows.comment, offensive=rows.ofn_abus != 0)


def omcd(folder: Path) -> pd.DataFrame:
    rows = join_splits(train=read_csv(folder / "train.csv"), test=read_csv(folder / "test.csv"))
    return as_table(rows.comment, offensive=rows.off, split=rows.split)


def taxonomy_sheet(folder: Path, file: str) -> pd.DataFrame:
    rows = pd.read_excel(folder / file, usecols=["text", "offensive"]).dropna()
    return as_table(rows.text.astype(str), offensive=rows.offensive)


def egyptian(folder: Path) -> pd.DataFrame:
    rows = join_splits(
        **{name: pd.read_parquet(folder / f"{name}-egyptian-5-way.parquet") for name in ("train", "test")}
    )
    category = rows.label.map({"Racism": "race", "Sexism": "gender", "Religious Discrimination": "religion"})
    offensive = rows.label != "Neutral"
    return as_table(
        rows.text, offensive=offensive, hate=category.notna(), category=category, split=rows.split
    )


def darija(folder: Path) -> pd.DataFrame:
    """Its emoji are spelt out between asterisks."""
    rows = taxonomy_sheet(folder, "arabic_off_lang_dataset_ID11.xlsx")
    return rows.assign(text=rows.text.str.replace(r"\*[a-zA-Z_ :-]{3,}\*", " ", regex=True))


def dangerous(folder: Path) -> pd.DataFrame:
    """A safe post holds no threat, but may still be an insult."""
    rows = read_tsv(folder / "Dangerous_Dataset.tsv")
    return as_table(rows.Tweet.str.replace("<USER>", "@USER"), threat=rows.Label.str.strip() == "dangerous")
