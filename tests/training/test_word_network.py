"""A model with a first stage, trained from a recipe on the made-up corpus."""

import json
import sys

import numpy as np
import pytest

from ghirbal import GhirbalError, Moderator, Settings
from ghirbal.models.format import folder as files
from ghirbal.models.local import LocalScorer
from ghirbal.settings import Routes
from ghirbal_training.recipe import load_recipe
from ghirbal_training.train import train
from tests.training.conftest import ghirbal

RECIPE = """
encoder = "{encoder}"
encoder_languages = ["en", "fr", "und", "ar-Latn"]
vocabulary = 40
rate = 3e-3
epochs = 1
ngrams = true
sieve = true
corpora = {{ "{corpus}" = {{}} }}
unlabelled = {{ "{corpus}" = 3000 }}
targets = {{ all = {{ false_alarms = 0.05 }} }}
normalisation = {{ arabic_as_written = true }}

[words]
vectors = {{ width = 16, pieces = 1024, epochs = 3 }}
channels = 32
batch_size = 32
rate = 1e-2
epochs = 2
teachers = 1
student_channels = 32
student_epochs = 2
"""


@pytest.fixture(scope="module")
def staged(tmp_path_factory, encoder, corpus):
    folder = tmp_path_factory.mktemp("staged")
    (recipe := folder / "staged.toml").write_text(RECIPE.format(encoder=encoder, corpus=corpus))
    ghirbal("train", recipe, "--data", folder, "--out", folder / "model", "--checkpoints", folder / "work")
    return folder / "model"


@pytest.fixture(scope="module")
def rows(corpus):
    return [json.loads(line) for line in corpus.read_text().splitlines()[:600]]


def test_the_first_stage_alone_learns_every_head(staged, rows):
    scorer = LocalScorer(staged, encoder="never")
    scores = scorer.score([row["text"] for row in rows], ["en"] * len(rows)).probabilities
    assert np.mean((scores[:, :2] > 0.5) == [[row["offensive"], row["hate"]] for row in rows]) > 0.97


def test_the_encoder_reads_only_what_the_first_stage_cannot_settle(staged, rows):
    texts, offensive = [row["text"] for row in rows], np.array([row["offensive"] for row in rows], bool)
    served, first, whole = (
        LocalScorer(staged, encoder=use).score(texts, ["en"] * len(rows)).probabilities[:, 0]
        for use in ("unsettled", "never", "always")
    )
    assert np.mean((served == first)[~offensive]) > 0.5
    assert np.mean((served == whole)[offensive]) > 0.9
    assert (first != whole)[~offensive].mean() > 0.9


def test_one_policy_setting_moves_along_the_curve(staged, rows, tmp_path):
    harmless, shares = [row["text"] for row in rows if not row["offensive"]], []
    for rate in (0.01, 0.3):
        (policy := tmp_path / "policy.toml").write_text(f"false_alarms = {rate}")
        moderator = Moderator(Settings(routes=Routes.all_to(str(staged)), policy=policy))
        shares.append(np.mean([each.action != "allow" for each in moderator.moderate(harmless)]))
    assert shares[0] <= 0.03
    assert shares[0] <= shares[1] <= 0.4


def test_the_manifest_holds_every_files_checksum(staged):
    present = {name for name in files.CONTENTS if (staged / name).exists()}
    assert set(files.read_manifest(staged).checksums) == present >= {files.WORDS, files.WORD_NETWORK}


def test_training_without_gensim_is_refused_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "gensim", None)
    with pytest.raises(GhirbalError, match="scripts/install-gensim"):
        train(load_recipe("compact"), "compact", tmp_path, tmp_path / "model", tmp_path / "work")
