import pandas as pd
import pytest

from ghirbal import GhirbalError
from ghirbal_training.data import labels

POSTS = {"a plain post": "", "a rude post": "IP", "a doubtful post": "IH2?", "يا غبي": "I"}


@pytest.fixture
def labelled(tmp_path, monkeypatch):
    def write(split):
        rows = "".join(
            f"ours\t{split}\t{labels.text_hash(text)}\t{letters}\n" for text, letters in POSTS.items()
        )
        for name in ("mined", *labels.RANDOM_SETS):
            (tmp_path / f"{name}.tsv").write_text("corpus\tsplit\thash\tletters\n" + rows)
        monkeypatch.setattr(labels, "FOLDER", tmp_path)

    return write


def test_letters_become_labels_and_doubt_softens_them(labelled):
    labelled("train")
    rows = labels.read_set("mined", lambda corpus: pd.Series([*POSTS, "not labelled"]))
    assert rows[["offensive", "insult", "profanity", "hate"]].fillna(-1).to_numpy().tolist() == [
        [0, 0, 0, 0],
        [1, 1, 1, 0],
        [0.7, 0.7, 0, 0.7],
        [1, 1, 0, -1],
    ]
    assert rows.category[2] == "religion"


def test_a_doubtful_post_is_left_out_of_every_figure(labelled):
    labelled("test")
    rows = labels.read_set("random-arabic", lambda corpus: pd.Series(list(POSTS)))
    assert rows.offensive.isna().tolist() == [False, False, True, False]


def test_a_labelled_test_post_never_moves_into_training(labelled):
    labelled("test")
    posts = pd.DataFrame({"raw": ["a rude post", "another"], "split": "train"})
    assert labels.pinned_splits(posts).tolist() == ["test", "train"]


def test_a_corpus_that_lacks_a_labelled_post_is_named(labelled):
    labelled("train")
    with pytest.raises(GhirbalError, match="missing from ours"):
        labels.read_set("mined", lambda corpus: pd.Series(["a plain post"]))
    assert labels.read_set("mined", lambda corpus: pd.Series(), without={"ours"}).empty


@pytest.mark.parametrize("name", ["mined", *labels.RANDOM_SETS])
def test_the_kept_labels_hold_no_text(name):
    rows = labels.read_table(name)
    assert list(rows) == ["corpus", "split", "hash", "letters"]
    assert rows.letters.str.fullmatch(r"I?P?(H[1-7]?)?T?S?\??").all()
    assert name == "mined" or set(rows.split) == {"dev", "test"}
