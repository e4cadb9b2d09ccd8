"""Readers of the corpora that nobody checked for offence."""

from pathlib import Path
from xml.etree import ElementTree

import pandas as pd

from ghirbal_training.data.corpora.readers.tables import as_table, join_splits, read_csv, read_lines


def tweeteval_text(folder: Path) -> pd.DataFrame:
    files = {"train": "train", "dev": "val", "test": "test"}
    return join_splits(
        **{
            split: as_table(
                read_lines(folder / f"{name}_text.txt"), label=read_lines(folder / f"{name}_labels.txt")
            )
            for split, name in files.items()
        }
    )


def tsac(folder: Path, mood: str) -> pd.DataFrame:
    return join_splits(
        **{name: as_table(read_lines(folder / f"{name}_{mood}.txt")) for name in ("train", "test")}
    )


def tunizi(folder: Path, mood: str) -> pd.DataFrame:
    rows = [line.rpartition(";") for line in read_lines(folder / "TUNIZI_V1.txt")]
    return as_table([text for text, _, label in rows if label.strip() == mood])


def arabizi_sentences(folder: Path) -> pd.DataFrame:
    """Sentences whose words are all Arabizi or all English, to check the language identifier."""
    rows = read_csv(folder / "sen_annotated.csv", dtype=str)
    language = rows.Language.str[:4].map({"1000": "ar-Latn", "0100": "en"})
    return as_table(rows.Text, written_in=language, split="test").dropna()


def dart(folder: Path, groups: tuple[str, ...]) -> pd.DataFrame:
    return as_table(
        [line.split("\t")[-1] for group in groups for line in read_lines(folder / f"{group}.txt")[1:]]
    )


def astd(folder: Path) -> pd.DataFrame:
    return as_table([line.rpartition("\t")[0] for line in read_lines(folder / "Tweets.txt")])


def arabic_tweets(folder: Path) -> pd.DataFrame:
    files = (folder / f"Arabic_tweets_{mood}_20190413.tsv" for mood in ("positive", "negative"))
    return as_table([line.partition("\t")[2] for file in files for line in read_lines(file)])


def plain_lines(folder: Path, pattern: str) -> pd.DataFrame:
    return as_table([line.strip() for path in sorted(folder.glob(pattern)) for line in read_lines(path)])


def csv_column(folder: Path, files: tuple[str, ...], column: str) -> pd.DataFrame:
    return as_table(pd.concat(read_csv(folder / name)[column] for name in files))


def pan17(folder: Path) -> pd.DataFrame:
    """`variety` is the author's dialect group."""
    authors = [line.split(":::") for line in read_lines(folder / "truth.txt")]
    tweets = [
        (tweet.text or "", variety)
        for author, _, variety in authors
        for tweet in ElementTree.parse(folder / f"{author}.xml").iter("document")
    ]
    return pd.DataFrame(tweets, columns=["text", "variety"])


def myc(folder: Path) -> pd.DataFrame:
    """Text and label share one quoted field, so a line is cut at its last comma."""
    lines = (folder / "DATA_RAW.csv").read_text("utf-16").splitlines()[1:]
    return as_table([line.rsplit(",", 1)[0].strip('" ') for line in lines])


def tunisian_covid(folder: Path) -> pd.DataFrame:
    rows = pd.read_excel(folder / "Train_tunDialect.xlsx", dtype=str, keep_default_na=False)
    return as_table(rows[rows.apply(lambda column: column.str.len().sum()).idxmax()].str.strip("[] "))


def goemotions(folder: Path) -> pd.DataFrame:
    rows = join_splits(
        **{name: read_csv(folder / f"{name}.tsv", sep="\t", header=None) for name in ("train", "dev", "test")}
    )
    return as_table(rows[0], split=rows.split)
