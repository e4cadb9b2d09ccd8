import json

import numpy as np
import pytest
import torch
from tokenizers import Tokenizer
from transformers import BertConfig, BertForSequenceClassification, PreTrainedTokenizerFast

from ghirbal import GhirbalError, Moderator, Settings
from ghirbal.devstack import TritonServer
from ghirbal.devstack.triton_install import why_no_triton
from ghirbal.models.engines.cpu import CpuEngine
from ghirbal.models.engines.gpu import GpuEngine
from ghirbal.models.format import folder as files
from ghirbal.models.nn.readout import Ensemble
from ghirbal.settings import Routes
from tests.training.conftest import TINY, ghirbal

TEXTS = ["thank you for the new park", "our blorp train was on time", "we like the zarg blorp park today"]


def test_a_trained_folder_is_ready_to_serve(trained):
    decisions = Moderator(Settings(routes=Routes.all_to(str(trained)))).moderate(TEXTS)
    assert [(each.labels.offensive, each.labels.category) for each in decisions] == [
        (False, None),
        (True, None),
        (True, "race"),
    ]
    assert decisions[0].action == "allow"
    assert decisions[0].model.startswith("ours@")
    study = json.loads((trained / "training.json").read_text())
    assert study["development_contradictions_percent"]["after_paper_rules"] < 5
    assert study["baselines_test_macro_f1"]["svm"]["offensive"] > 95


@pytest.mark.skipif(bool(why_no_triton()), reason="Triton does not run here")
def test_triton_serves_it_beside_the_bundled_model(trained, tmp_path):
    with TritonServer(tmp_path, trained.parent.parent) as server:
        remote = Moderator(Settings(triton_url=server.address, routes=Routes.all_to("ours"))).moderate(TEXTS)
    local = Moderator(Settings(routes=Routes.all_to(str(trained)))).moderate(TEXTS)
    assert [(each.decision_id, each.scores) for each in remote] == [
        (each.decision_id, each.scores) for each in local
    ]


@pytest.mark.parametrize("device", ["cpu", *["cuda"] * torch.cuda.is_available()])
def test_torch_the_export_and_the_gpu_engine_agree(trained, corpus, device):
    texts = [json.loads(line)["text"] for line in corpus.read_text().splitlines()]
    tokens = [each.ids for each in Tokenizer.from_file(str(trained / files.TOKENIZER)).encode_batch(texts)]
    manifest, model = files.open_manifest(trained), Ensemble.load(trained / files.WEIGHTS)
    with torch.no_grad():
        exact = np.vstack([model(torch.tensor([ids])) for ids in tokens[:200]])
    exported = CpuEngine(trained / files.ENCODER, manifest, 1).run([tokens])
    batched = GpuEngine(trained / files.WEIGHTS, manifest, device).run([tokens[:1000], tokens[1000:]])
    assert np.abs(batched[:200] - exact).max() < (1e-4 if device == "cpu" else 0.05)
    assert np.abs(exported - batched).mean() < 0.1


def test_evaluate_writes_a_report_in_which_names_stay_text(trained, corpus, tmp_path):
    (named := tmp_path / "<b>posts.jsonl").write_bytes(corpus.read_bytes())
    ghirbal("evaluate", named, "--model", trained, "--out", tmp_path)
    overall = json.loads((tmp_path / "report.json").read_text())["groups"][0]
    hate = overall["tasks"]["hate"]
    assert 95 < hate["interval"][0] <= hate["macro_f1"] <= hate["interval"][1]
    assert sum(sum(row.values()) for row in hate["confusion"].values()) == overall["posts"] == 3000
    page = (tmp_path / "report.html").read_text()
    assert "<polyline" in page
    assert "&lt;b&gt;posts" in page
    assert "<b>" not in page


def test_calibrate_writes_a_policy_that_keeps_the_old_rules(trained, corpus, tmp_path):
    (policy := tmp_path / "policy.toml").write_text(
        '# Ours.\n[terms]\nreview = ["park"]\n[thresholds.ours.all]\nhate.remove = "off"\n'
    )
    ghirbal("calibrate", corpus, "--model", trained, "--recall", 0.9, "--out", policy)
    moderator = Moderator(Settings(routes=Routes.all_to(str(trained)), policy=policy))
    assert policy.read_text().startswith("# Ours.")
    assert moderator.policy.thresholds[moderator.manifests[0].tag]["en"]["hate"].remove == "off"
    assert "review_term" in moderator.moderate(TEXTS)[0].reasons


def test_a_hugging_face_classifier_is_imported_with_a_label_mapping(encoder, corpus, tmp_path):
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=64, id2label={0: "fine", 1: "toxic", 2: "racist"}, initializer_range=0.2, **TINY
    )
    theirs, tokenizer = (
        BertForSequenceClassification(config).eval(),
        PreTrainedTokenizerFast.from_pretrained(encoder),
    )
    for part in (theirs, tokenizer):
        part.save_pretrained(tmp_path / "theirs")
    command = ("import", tmp_path / "theirs", "--corpus", corpus, "--out", tmp_path / "ours", "--label")
    with pytest.raises(GhirbalError, match="fine, toxic, racist"):
        ghirbal(*command, "nasty=hate")
    ghirbal(*command, "toxic=offensive", "--label", "racist=race")

    tokens = tokenizer(TEXTS).input_ids
    logits = CpuEngine(tmp_path / "ours" / files.ENCODER, files.open_manifest(tmp_path / "ours"), 1).run(
        [tokens]
    )
    with torch.no_grad():
        chances = np.vstack([theirs(torch.tensor([ids])).logits.softmax(1) for ids in tokens])
    assert 1 / (1 + np.exp(-logits[:, :2])) == pytest.approx(
        np.c_[1 - chances[:, 0], chances[:, 2]], abs=0.05
    )
