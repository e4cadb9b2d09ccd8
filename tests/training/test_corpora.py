import random

import pandas as pd
import pytest

from ghirbal import GhirbalError
from ghirbal_training.data.augment.spelling import to_arabizi
from ghirbal_training.data.augment.written import written
from ghirbal_training.data.corpora import load_corpora, read_corpus
from ghirbal_training.data.prepare import prepare
from ghirbal_training.recipe import Recipe


@pytest.fixture
def data(tmp_path):
    """Made-up rows in the layout of two public corpora, with their traps."""
    files = {
        "osact5/OSACT2022-sharedTask-train.txt": '1\t"open quote\tOFF\tHS2\n2\tTested, text!\tNOT_OFF\tNOT_HS\n'
        "3\tshared with another\tOFF\tNOT_HS\n4\tplain\tNOT_OFF\tNOT_HS\n",
        "osact5/OSACT2022-sharedTask-dev.txt": "5\tchosen on\tOFF\tHS6\n6\ttested text\tOFF\tNOT_HS\n",
        "osact5/OSACT2022-sharedTask-test-tweets.txt": "7\ttested text\n8\ttested text\n",
        "osact5/OSACT2022-sharedTask-test-OFF-gold-labels.txt": "OFF\nNOT_OFF\n",
        "osact5/OSACT2022-sharedTask-test-HS-gold-labels.txt": "HS1\nNOT_HS\n",
        "hatecheck/test_suite_cases.csv": "test_case,label_gold\nShared with another.,hateful\n",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
    return tmp_path


def test_no_text_held_out_anywhere_is_trained_on(data):
    posts = load_corpora(["osact5"], data).query("corpus == 'osact5'")
    assert list(zip(posts.split, posts.text, posts.category, strict=True)) == [
        ("train", '"open quote', "religion"),
        ("train", "plain", "none"),
        ("dev", "chosen on", "gender"),
        ("test", "tested text", "race"),
        ("test", "tested text", "none"),
    ]


def test_a_missing_corpus_names_the_download_command(data):
    with pytest.raises(GhirbalError, match=r"ghirbal download .* thsab"):
        load_corpora(["thsab"], data)


def test_a_licensed_run_refuses_unlicensed_corpora(data):
    with pytest.raises(GhirbalError, match="licence"):
        prepare(Recipe(encoder="none", corpora={"osact5": {}}, licensed_only=True), data)


def test_a_users_file_is_read_as_people_save_it(tmp_path):
    (path := tmp_path / "ours.csv").write_text(
        "Our labels\n\nText;Offensive;Category\nhi;No;\nyou;;Social class\nhm;YES;\n"
    )
    posts = read_corpus(str(path), tmp_path)
    assert posts[["offensive", "hate", "category"]].astype(object).fillna("?").to_numpy().tolist() == [
        [0, 0, "none"],
        [1, 1, "social_class"],
        [1, "?", "?"],
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text,offensive\nhi,0\nyou,maybe\n", "row 3: 'offensive'"),
        ("text,hate,weight\nhi,0,-2\n", "row 2: 'weight'"),
        ("text,label\nhi,0\n", "no labels"),
    ],
)
def test_a_bad_label_is_reported_with_its_row(tmp_path, content, message):
    (path := tmp_path / "ours.csv").write_text(content)
    with pytest.raises(GhirbalError, match=message):
        read_corpus(str(path), tmp_path)


@pytest.mark.parametrize("balance", ["weights", "oversample", "undersample"])
def test_balancing_evens_out_the_classes(corpus, tmp_path, balance):
    recipe = Recipe(encoder="none", corpora={str(corpus): {}}, tasks={"three_way": 1}, balance=balance)
    totals = prepare(recipe, tmp_path).train.groupby(["offensive", "hate"]).weight.sum()
    assert totals.tolist() == pytest.approx([totals.mean()] * 3)


def test_augmenting_adds_to_the_training_split_alone(encoder, corpus, tmp_path):
    plain = Recipe(encoder=str(encoder), corpora={str(corpus): {}})
    more = Recipe(**plain.model_dump() | {"augment": {"written": 50, "disguised": 50, "contextual": 50}})
    before, after = prepare(plain, tmp_path), prepare(more, tmp_path)
    assert len(set(after.train.text) - set(before.train.text)) > 100
    assert not set(after.train.key) & set(after.dev.key)
    pd.testing.assert_frame_equal(before.dev, after.dev)


def test_every_template_is_filled():
    ordinary = pd.DataFrame({"text": ["a {slot} or [two|three]", "plain"], "language": "en"})
    assert not written(5000, ordinary, random.Random(0)).text.str.contains(r"[\[\]{}|]").any()


def test_arabizi_is_spelt_in_the_usual_ways():
    rng = random.Random(0)
    assert {"barcha", "barsha"} <= {to_arabizi("برشة", rng) for _ in range(300)}
