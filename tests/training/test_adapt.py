"""`ghirbal adapt`, from a version 1 folder that knows only the made-up insults of its corpus."""

import json
import random
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ghirbal import GhirbalError, Moderator, Settings
from ghirbal.models.correction import Correction
from ghirbal.models.format import folder as files
from ghirbal.models.format.manifest import Manifest, Thresholds
from ghirbal.models.local import LocalScorer
from ghirbal.settings import Routes
from ghirbal.text.ngrams import LinearModel
from ghirbal_training.adapt.adapt import no_more_removed
from ghirbal_training.adapt.learn import Learner
from tests.training.conftest import PLAIN, ghirbal

RELEASED = Path(__file__).parents[1] / "released/repository/ours/1"
SLURS = ["snivvet", "drazzle", "za3bouch"]


def sentence(rng, *words):
    words = [*rng.choices(PLAIN, k=rng.randint(5, 10)), *words]
    return " ".join(rng.sample(words, len(words)))


def save(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def moderate(folder, texts):
    return Moderator(Settings(routes=Routes.all_to(str(folder)), device="cpu")).moderate(texts)


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    rng = random.Random(0)
    rows = [{"text": sentence(rng, slur), "hate": 1} for slur in SLURS for _ in range(20)]
    rows += [{"text": sentence(rng), "offensive": 0} for _ in range(200)]
    rows += [rows[0], rows[1], {"text": "", "offensive": 0}, {"text": "nobody judged this"}]
    return save(tmp_path_factory.mktemp("labels") / "labels.jsonl", rows)


@pytest.fixture(scope="module")
def adapted(tmp_path_factory, labels):
    """Made where torch cannot be imported, as with the `evaluate` extra alone."""
    out = tmp_path_factory.mktemp("adapted") / "repository/site/1"
    program = (
        "import sys\n"
        "class NoTorch:\n"
        "    def find_spec(name, *_):\n"
        "        if name == 'torch': raise ModuleNotFoundError(name=name)\n"
        "sys.meta_path.insert(0, NoTorch)\n"
        "from ghirbal.cli import main; main()"
    )
    command = [sys.executable, "-c", program, "adapt", labels, "--model", RELEASED, "--out", out]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return out, result.stdout


def test_new_slurs_are_caught_in_new_sentences_and_the_rest_stays(adapted):
    rng = random.Random(1)
    slurs = [sentence(rng, slur) for slur in SLURS for _ in range(10)]
    others = [sentence(rng, *words) for words in ([], ["blorp"], ["blorp", "zarg"]) for _ in range(10)]
    assert {each.action for each in moderate(RELEASED, slurs)} == {"allow"}
    assert all(each.action != "allow" and each.labels.hate for each in moderate(adapted[0], slurs))
    before, after = ([each.labels for each in moderate(folder, others)] for folder in (RELEASED, adapted[0]))
    assert before == after
    assert len({each.offensive for each in after}) == 2


def test_it_accounts_for_every_post_and_shows_before_and_after(adapted):
    _, output = adapted
    assert "from 260 posts. Left out: 1 without a label, 1 without text, 2 copies of another." in output
    before, after = next(line for line in output.splitlines() if "Macro-F1, hate" in line).split("│")[2:4]
    assert float(before) < 50 < 95 < float(after)
    assert all(slur in output for slur in SLURS)


def test_the_folder_is_a_sealed_model_of_its_own_that_triton_can_serve(adapted, tmp_path):
    folder, _ = adapted
    manifest = files.open_manifest(folder)
    assert (manifest.name, manifest.trained_on[-1].posts) == ("site", 260)
    assert manifest.fingerprint != files.open_manifest(RELEASED).fingerprint
    assert (folder.parent / "config.pbtxt").exists()
    (shutil.copytree(folder, tmp_path / "copy") / files.CORRECTION).unlink()
    with pytest.raises(GhirbalError, match=files.CORRECTION):
        LocalScorer(tmp_path / "copy")


def test_labels_that_do_no_better_than_the_present_model_write_nothing(adapted, labels, tmp_path):
    with pytest.raises(GhirbalError, match="no better"):
        ghirbal("adapt", labels, "--model", adapted[0], "--out", tmp_path / "again")
    assert not (tmp_path / "again").exists()


def test_too_few_labels_are_refused_with_the_number_needed(tmp_path):
    rng = random.Random(0)
    few = save(tmp_path / "few.jsonl", [{"text": sentence(rng), "offensive": int(n < 5)} for n in range(50)])
    with pytest.raises(GhirbalError, match="at least 25 more abusive posts"):
        ghirbal("adapt", few, "--model", RELEASED, "--out", tmp_path / "ours")


def test_the_model_that_it_starts_from_is_never_overwritten(adapted, labels):
    with pytest.raises(GhirbalError, match="is the model being adapted"):
        ghirbal("adapt", labels, "--model", adapted[0], "--out", adapted[0])


def test_removal_rises_above_harmless_posts_that_adapting_lifted():
    limits = {"en": {"offensive": Thresholds(remove=0.9)}}
    manifest = Manifest(name="a", encoder=None, tasks=(), languages=(), max_tokens=8, thresholds=limits)
    before = pd.DataFrame({"language": "en", "offensive": [0, 0, 0, 1], "hate": 0, "p_offensive": 0.5})
    after = before.assign(p_offensive=[0.1, 0.92, 0.95, 0.99])
    assert no_more_removed(manifest, before, after)["en"]["offensive"].remove == 0.9501
    assert no_more_removed(manifest, after, before) == limits


def test_a_word_counts_once_however_it_is_padded_and_unlearning_hate_lowers_its_category():
    manifest = Manifest(name="a", encoder=None, tasks=(), languages=(), max_tokens=8)
    no_ngrams = LinearModel(np.zeros((2, 3), np.int8), np.ones(3), np.zeros(2))
    rows = np.zeros((3, manifest.width))
    rows[:, :4] = 0.5, 0.5, 0.4, 0.6
    texts = ["zork", "zork zork" + " fine" * 40, "fine"]
    short, padded, other = Correction(no_ngrams, {"zork": [2.0, -2.0]}, np.zeros((4, 2)), []).apply(
        rows, texts, ["en"] * 3, manifest
    )
    assert short[:2] == pytest.approx([0.881, 0.119], abs=1e-3)
    assert short[2] > short[3]
    assert padded == pytest.approx(short)
    assert other == pytest.approx(rows[2])


def test_a_team_that_calls_all_offence_hate_moves_that_line_for_unseen_words_in_its_language_alone():
    manifest, rng = Manifest(name="a", encoder=None, tasks=(), languages=(), max_tokens=8), random.Random(0)
    abusive = np.arange(200) % 2
    texts = ["".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=12)) for _ in abusive]
    posts = pd.DataFrame({"text": texts, "language": "en", "offensive": abusive, "hate": abusive})
    posts = posts.assign(p_offensive=np.where(abusive, 0.95, 0.002), p_hate=np.where(abusive, 0.1, 0.002))
    rows = np.zeros((3, manifest.width))
    rows[:, :2] = (0.95, 0.1), (0.95, 0.1), (0.002, 0.002)
    correction = Learner(posts, posts[:0], manifest).fit()
    english, french, ordinary = correction.apply(rows, ["1"] * 3, ["en", "fr", "en"], manifest)[:, 1]
    assert english > 0.5
    assert (french, ordinary) == pytest.approx((0.1, 0.002), abs=1e-3)
