"""Readers of the labelled English and French corpora."""

import ast
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from ghirbal_training.data.corpora.readers.tables import as_table, join_splits, read_csv, read_tsv
from ghirbal_training.data.corpora.readers.unlabelled import tweeteval_text


def _joined_by_id(tweets: Path, labels: Path) -> pd.DataFrame:
    rows = read_tsv(tweets).merge(read_csv(labels, names=["id", "label"], dtype=str))
    return as_table(rows.tweet, offensive=rows.label == "OFF", split="test")


def olid(folder: Path) -> pd.DataFrame:
    """An insult aimed at a group may or may not be hate; any other post is not."""
    rows = read_csv(folder / "olid-training-v1.0.tsv", sep="\t")
    hate = np.where(rows.subtask_c == "GRP", np.nan, 0)
    train = as_table(rows.tweet, offensive=rows.subtask_a == "OFF", hate=hate)
    return join_splits(
        train=train, test=_joined_by_id(folder / "testset-levela.tsv", folder / "labels-levela.csv")
    )


def solid_test(folder: Path) -> pd.DataFrame:
    return _joined_by_id(folder / "test_a_tweets.tsv", folder / "englishA-goldlabels.csv")


def solid_extended(folder: Path) -> pd.DataFrame:
    return _joined_by_id(folder / "test_a_tweets_all.tsv", folder / "test_a_labels_all.csv")


def davidson(folder: Path) -> pd.DataFrame:
    rows = read_csv(folder / "labeled_data.csv")
    return as_table(rows.tweet, offensive=rows["class"] != 2, hate=rows["class"] == 0)


def hatexplain(folder: Path) -> pd.DataFrame:
    """Its "normal" includes swearing, and its "offensive" slurs, so only hate against normal is kept."""

    def held_out(name: str) -> pd.DataFrame:
        rows = read_csv(folder / f"df_{name}_processed.csv")
        votes = rows.annotators.map(
            lambda cell: Counter(ast.literal_eval(cell)["label"]).most_common(1)[0][0]
        )
        text = rows.post_tokens.map(lambda cell: " ".join(ast.literal_eval(cell)))
        return as_table(text, label=votes.map({0: "hatespeech", 1: "normal", 2: "offensive"}))

    flat = read_csv(folder / "final_hateXplain.csv").rename(columns={"comment": "text"})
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
    rows = join_splits(train=flat, dev=held_out("val"), test=held_out("test"))
    return as_table(
        rows.text.str.replace(r"<\w+>", " ", regex=True),
        hate=rows.label.map({"hatespeech": 1, "normal": 0}),
        category=rows.category,
        split=rows.split,
    )


def hateval(folder: Path) -> pd.DataFrame:
    rows = tweeteval_text(folder)
    return as_table(rows.text, hate=rows.label == "1", split=rows.split)


def dynahate(folder: Path) -> pd.DataFrame:
    names = ("train_20000_rs1", "dev_500", "test_2000")
    rows = pd.concat(read_csv(folder / f"{name}.csv", lineterminator="\n") for name in names)
    return as_table(rows.text, hate=rows.label, split=rows.iloc[:, 2].str.strip())


def ftr(folder: Path) -> pd.DataFrame:
    rows = read_csv(folder / "FTR_new_labels.csv")
    return as_table(
        rows.tweet, offensive=rows.label.map({1: 1}), hate=rows.label, category=rows.label.map({1: "race"})
    )


def hatecheck(folder: Path) -> pd.DataFrame:
    rows = read_csv(folder / "test_suite_cases.csv")
    return as_table(rows.test_case, hate=rows.label_gold == "hateful", split="test")


def edos(folder: Path) -> pd.DataFrame:
    """Posts that are not sexist may be racist, so only the sexist ones have a label."""
    rows = read_csv(folder / "edos_labelled_aggregated.csv")
    sexist = (rows.label_sexist == "sexist").map({True: 1.0})
    return as_table(
        rows.text.str.replace("[USER]", "@USER").str.replace("[URL]", "URL"),
        hate=sexist,
        category=sexist.map({1.0: "gender"}),
        threat=rows.label_category.str.startswith("1.").map({True: 1.0}),
        split=rows.split,
    )


def toxic_spans(folder: Path) -> pd.DataFrame:
    """Every comment is toxic. A kind of harm counts when two raters marked it."""
    rows = read_csv(folder / "comments.csv")
    marks = read_csv(folder / "spans.csv").merge(read_csv(folder / "annotations.csv"))
    raters = marks.groupby(["type", "comment_id"]).worker.nunique()
    kinds = {"insult": "Insult", "profanity": "Profane/Obscene", "threat": "Threat"}
    heads = {head: (rows.comment_id.map(raters[kind]) >= 2).map({True: 1.0}) for head, kind in kinds.items()}
    return as_table(rows.comment_text, offensive=1.0, **heads)


def convabuse(folder: Path) -> pd.DataFrame:
    """One row is one rater's answer, so a label is the share of raters who gave it."""
    rows = read_csv(folder / "ConvAbuseEMNLPfull.csv")
    abusive = rows[["is_abuse.-1", "is_abuse.-2", "is_abuse.-3"]].max(axis=1)
    shares = as_table(rows.user, offensive=abusive, sexual=rows["type.sex_harassment"]).groupby("text").mean()
    return (shares >= 0.5).reset_index()


def measuring_hate(folder: Path) -> pd.DataFrame:
    files = {"train": "train_20692", "dev": "dev_500", "test": "test_2000"}
    rows = join_splits(
        **{split: read_csv(folder / f"{name}.csv", lineterminator="\n") for split, name in files.items()}
    )
    return as_table(rows.text, hate=rows.iloc[:, 1], split=rows.split)
