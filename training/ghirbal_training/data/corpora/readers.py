"""One reader for each public corpus: its files' quirks, and its labels in Ghirbal's terms.

A reader returns `text`, the labels that the corpus can vouch for (missing values where it cannot), and
`split` where the corpus has official ones.
"""

import ast
import csv
import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ghirbal.schema import CATEGORIES

_OSACT_CATEGORIES = {f"HS{number}": name for number, name in enumerate(CATEGORIES[:6], 1)}


def _lines(path: Path) -> list[str]:
    return path.read_bytes().decode("utf-8-sig").removesuffix("\n").replace("\r", "").split("\n")


def _csv(path: Path, **options: Any) -> pd.DataFrame:
    return pd.read_csv(path, keep_default_na=False, encoding_errors="replace", **options)


def _tsv(path: Path, **options: Any) -> pd.DataFrame:
    return _csv(path, sep="\t", quoting=csv.QUOTE_NONE, dtype=str, **options)


def _posts(text: Any, **columns: Any) -> pd.DataFrame:
    return pd.DataFrame({"text": text, **columns}).reset_index(drop=True)


def _splits(**parts: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([part.assign(split=split) for split, part in parts.items()], ignore_index=True)


def _three_way(text: pd.Series, label: pd.Series) -> pd.DataFrame:
    return _posts(text, offensive=label != "normal", hate=label == "hate")


def osact5(folder: Path) -> pd.DataFrame:
    def part(text: pd.Series, offensive: pd.Series, hate: pd.Series) -> pd.DataFrame:
        category = hate.map(_OSACT_CATEGORIES)
        return _posts(text, offensive=offensive == "OFF", hate=hate != "NOT_HS", category=category)

    train, dev, test, offensive, hate = (
        _tsv(folder / f"OSACT2022-sharedTask-{name}.txt", header=None)
        for name in ("train", "dev", "test-tweets", "test-OFF-gold-labels", "test-HS-gold-labels")
    )
    return _splits(
        train=part(train[1], train[2], train[3]),
        dev=part(dev[1], dev[2], dev[3]),
        test=part(test[1], offensive[0], hate[0]),
    )


def osact4(folder: Path) -> pd.DataFrame:
    train, dev, *test = (
        _tsv(folder / f"OSACT2020-sharedTask-{name}.txt", header=None)
        for name in ("train", "dev", "test-tweets", "test-taskA-gold-labels", "test-taskB-gold-labels")
    )
    rows = _splits(train=train, dev=dev, test=pd.concat(test, axis=1, ignore_index=True))
    return _posts(rows[0], offensive=rows[1] == "OFF", hate=rows[2] == "HS", split=rows.split)


def thsab(folder: Path) -> pd.DataFrame:
    rows = pd.read_excel(folder / "T-HSAB.xlsx", header=None, dtype=str, keep_default_na=False)
    return _three_way(rows[0], rows[1].str.strip())


def lhsab(folder: Path) -> pd.DataFrame:
    rows = _csv(folder / "L-HSAB", sep="\t")
    return _three_way(rows.Tweet, rows.Class)


def mlma(folder: Path, file: str) -> pd.DataFrame:
    """Posts that some annotators called normal and others hostile say nothing about offence."""
    rows = _csv(folder / file)
    escapes = re.compile(r"\\u([0-9a-f]{4})")
    hostile = rows.sentiment != "normal"
    return _posts(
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
    rows = _csv(folder / "Arabizi-Off_Lang_Dataset.csv")
    original = rows["Original class"]
    category = original.map(
        {"Hate": "race", "Racism": "race", "Sectarianism": "religion", "Sexism": "gender"}
    )
    hate = np.select([category.notna(), original.isin(["Foul language", "Bullying"])], [1, 0], np.nan)
    return _posts(rows.Text, offensive=rows["Generic Class"] == "offensive", hate=hate, category=category)


def dziriofn(folder: Path) -> pd.DataFrame:
    rows = pd.concat(
        pd.DataFrame(json.loads((folder / f"final_{name}.json").read_bytes())["annotation"])
        for name in ("normal", "offensive", "abusive")
    )
    return _posts(rows.comment, offensive=rows.ofn_abus != 0)


def omcd(folder: Path) -> pd.DataFrame:
    rows = _splits(train=_csv(folder / "train.csv"), test=_csv(folder / "test.csv"))
    return _posts(rows.comment, offensive=rows.off, split=rows.split)


def taxonomy_sheet(folder: Path, file: str) -> pd.DataFrame:
    rows = pd.read_excel(folder / file, usecols=["text", "offensive"]).dropna()
    return _posts(rows.text.astype(str), offensive=rows.offensive)


def egyptian(folder: Path) -> pd.DataFrame:
    rows = _splits(
        **{name: pd.read_parquet(folder / f"{name}-egyptian-5-way.parquet") for name in ("train", "test")}
    )
    category = rows.label.map({"Racism": "race", "Sexism": "gender", "Religious Discrimination": "religion"})
    offensive = rows.label != "Neutral"
    return _posts(rows.text, offensive=offensive, hate=category.notna(), category=category, split=rows.split)


def _joined_by_id(tweets: Path, labels: Path) -> pd.DataFrame:
    rows = _tsv(tweets).merge(_csv(labels, names=["id", "label"], dtype=str))
    return _posts(rows.tweet, offensive=rows.label == "OFF", split="test")


def olid(folder: Path) -> pd.DataFrame:
    """An insult aimed at a group may or may not be hate; any other post is not."""
    rows = _csv(folder / "olid-training-v1.0.tsv", sep="\t")
    hate = np.where(rows.subtask_c == "GRP", np.nan, 0)
    train = _posts(rows.tweet, offensive=rows.subtask_a == "OFF", hate=hate)
    return _splits(
        train=train, test=_joined_by_id(folder / "testset-levela.tsv", folder / "labels-levela.csv")
    )


def solid_test(folder: Path) -> pd.DataFrame:
    return _joined_by_id(folder / "test_a_tweets.tsv", folder / "englishA-goldlabels.csv")


def solid_extended(folder: Path) -> pd.DataFrame:
    return _joined_by_id(folder / "test_a_tweets_all.tsv", folder / "test_a_labels_all.csv")


def davidson(folder: Path) -> pd.DataFrame:
    rows = _csv(folder / "labeled_data.csv")
    return _posts(rows.tweet, offensive=rows["class"] != 2, hate=rows["class"] == 0)


def hatexplain(folder: Path) -> pd.DataFrame:
    """Its "normal" includes swearing, and its "offensive" slurs, so only hate against normal is kept."""

    def held_out(name: str) -> pd.DataFrame:
        rows = _csv(folder / f"df_{name}_processed.csv")
        votes = rows.annotators.map(
            lambda cell: Counter(ast.literal_eval(cell)["label"]).most_common(1)[0][0]
        )
        text = rows.post_tokens.map(lambda cell: " ".join(ast.literal_eval(cell)))
        return _posts(text, label=votes.map({0: "hatespeech", 1: "normal", 2: "offensive"}))

    flat = _csv(folder / "final_hateXplain.csv").rename(columns={"comment": "text"})
    targets = {
        "religion": flat.Religion != "Nonreligious",
        "race": (flat.Race != "No_race") | (flat.Miscellaneous == "Refugee"),
        "sexual_orientation": flat["Sexual Orientation"] != "No_orientation",
        "gender": flat.Gender == "Women",
        "disability": flat.Miscellaneous == "Disability",
    }
    flat["category"] = pd.Series(np.select(list(targets.values()), list(targets), "")).where(
        sum(targets.values()) == 1
    )
    rows = _splits(train=flat, dev=held_out("val"), test=held_out("test"))
    return _posts(
        rows.text.str.replace(r"<\w+>", " ", regex=True),
        hate=rows.label.map({"hatespeech": 1, "normal": 0}),
        category=rows.category,
        split=rows.split,
    )


def tweeteval_text(folder: Path) -> pd.DataFrame:
    files = {"train": "train", "dev": "val", "test": "test"}
    return _splits(
        **{
            split: _posts(_lines(folder / f"{name}_text.txt"), label=_lines(folder / f"{name}_labels.txt"))
            for split, name in files.items()
        }
    )


def hateval(folder: Path) -> pd.DataFrame:
    rows = tweeteval_text(folder)
    return _posts(rows.text, hate=rows.label == "1", split=rows.split)


def dynahate(folder: Path) -> pd.DataFrame:
    names = ("train_20000_rs1", "dev_500", "test_2000")
    rows = pd.concat(_csv(folder / f"{name}.csv", lineterminator="\n") for name in names)
    return _posts(rows.text, hate=rows.label, split=rows.iloc[:, 2].str.strip())


def ftr(folder: Path) -> pd.DataFrame:
    rows = _csv(folder / "FTR_new_labels.csv")
    return _posts(
        rows.tweet, offensive=rows.label.map({1: 1}), hate=rows.label, category=rows.label.map({1: "race"})
    )


def hatecheck(folder: Path) -> pd.DataFrame:
    rows = _csv(folder / "test_suite_cases.csv")
    return _posts(rows.test_case, hate=rows.label_gold == "hateful", split="test")


def tsac(folder: Path, mood: str) -> pd.DataFrame:
    return _splits(**{name: _posts(_lines(folder / f"{name}_{mood}.txt")) for name in ("train", "test")})


def tunizi(folder: Path, mood: str) -> pd.DataFrame:
    rows = [line.rpartition(";") for line in _lines(folder / "TUNIZI_V1.txt")]
    return _posts([text for text, _, label in rows if label.strip() == mood])


def tunisian_arabizi(folder: Path) -> pd.DataFrame:
    return _posts(_csv(folder / "train.csv").text)


def arabizi_sentences(folder: Path) -> pd.DataFrame:
    """Sentences whose words are all Arabizi or all English, to check the language identifier."""
    rows = _csv(folder / "sen_annotated.csv", dtype=str)
    language = rows.Language.str[:4].map({"1000": "ar-Latn", "0100": "en"})
    return _posts(rows.Text, written_in=language, split="test").dropna()


def dart(folder: Path, groups: tuple[str, ...]) -> pd.DataFrame:
    return _posts([line.split("\t")[-1] for group in groups for line in _lines(folder / f"{group}.txt")[1:]])


def astd(folder: Path) -> pd.DataFrame:
    return _posts([line.rpartition("\t")[0] for line in _lines(folder / "Tweets.txt")])


def arabic_tweets(folder: Path) -> pd.DataFrame:
    files = (folder / f"Arabic_tweets_{mood}_20190413.tsv" for mood in ("positive", "negative"))
    return _posts([line.partition("\t")[2] for file in files for line in _lines(file)])
