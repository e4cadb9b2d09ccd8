import typing

import numpy as np
import onnxruntime
import pytest
import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoModel

from ghirbal import GhirbalError
from ghirbal.models.format.architecture import ClassifierKind
from ghirbal.models.nn.network import Network
from ghirbal.models.nn.readout import Ensemble
from ghirbal.text.ngrams import Ngrams
from ghirbal_training.data.corpora.registry import CORPORA
from ghirbal_training.data.labels import SETS
from ghirbal_training.data.prepare import prepare
from ghirbal_training.export.onnx import export
from ghirbal_training.fit import loop as fitting
from ghirbal_training.fit import vocabulary
from ghirbal_training.fit.encoder import TokenExamples, optimisers_for
from ghirbal_training.fit.pretrained import load_encoder
from ghirbal_training.linear import Features
from ghirbal_training.recipe import RECIPES, Recipe, load_recipe


def start(recipe):
    shape, tokenizer, weights = load_encoder(recipe, [])
    torch.manual_seed(0)
    network = Network(shape)
    network.encoder.load_state_dict(weights)
    return network, tokenizer


@pytest.mark.parametrize("name", [path.stem for path in sorted(RECIPES.glob("*.toml"))])
def test_a_bundled_recipe_names_real_corpora_and_trains_on_no_test_suite(name):
    recipe = load_recipe(name)
    used = {*recipe.corpora, *recipe.development, *recipe.unlabelled}
    assert recipe.corpora
    assert used <= (CORPORA.keys() | set(SETS)) - {"hatecheck", "offenseval2020", "solid-extended"}


def test_a_misspelt_recipe_key_is_named(tmp_path):
    (path := tmp_path / "ours.toml").write_text('extends = "teet"\nepoch = 2')
    with pytest.raises(GhirbalError, match="epoch: Extra"):
        load_recipe(str(path))


def test_the_lean_encoder_gives_the_first_token_that_transformers_does(encoder):
    ids = torch.randint(4, 20, (3, 7))
    ours = start(Recipe(encoder=str(encoder)))[0].encoder(ids, None)
    assert torch.allclose(ours, AutoModel.from_pretrained(encoder)(ids).last_hidden_state[:, :1], atol=1e-5)


@pytest.mark.parametrize("head", typing.get_args(ClassifierKind))
@pytest.mark.parametrize("layers", [0, 2])
def test_padding_changes_no_heads_answer(encoder, head, layers):
    network = start(Recipe(encoder=str(encoder), head=head, layers=layers, pooling="mean"))[0].eval()
    ids = torch.randint(4, 20, (1, 9))
    padded = network(ids, torch.arange(9)[None] < 5)["category"]
    assert torch.allclose(padded, network(ids[:, :5])["category"], atol=1e-5)


def test_a_recurrent_head_is_exported_for_any_length(encoder, tmp_path):
    shape = load_encoder(Recipe(encoder=str(encoder), head="bilstm-cnn", layers=0, tasks={"hate": 1}), [])[0]
    torch.manual_seed(0)
    model, tokens = (
        Ensemble(shape.model_copy(update={"members": (("hate",),)})).eval(),
        torch.randint(4, 20, (40, 9)),
    )
    export(model, tokens.tolist(), tmp_path / "model.onnx")
    exported = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(
        None, {"ids": tokens[:, :6].numpy()}
    )[0]
    assert exported == pytest.approx(model(tokens[:, :6]).detach().numpy(), abs=0.005)


def test_a_killed_run_resumes_to_the_same_weights(encoder, corpus, tmp_path, monkeypatch):
    recipe = Recipe(
        encoder=str(encoder), corpora={str(corpus): {}}, batch_size=256, epochs=2, token_dropout=0.1
    )
    posts, learn, steps = prepare(recipe, tmp_path), fitting._learn, []

    def run(folder, dies_at=None):
        def counted(*arguments):
            steps.append(folder)
            if len(steps) == dies_at:
                raise KeyboardInterrupt
            return learn(*arguments)

        monkeypatch.setattr(fitting, "_learn", counted)
        network, tokenizer = start(recipe)
        examples = (TokenExamples(rows, tokenizer, recipe) for rows in (posts.train, posts.dev))
        fitting.fit(network, optimisers_for(network, recipe), *examples, recipe, tmp_path / folder)
        return load_file(tmp_path / folder / "resume.safetensors")

    with pytest.raises(KeyboardInterrupt):
        run("killed", dies_at=13)
    resumed, whole = run("killed"), run("whole")
    assert steps.count("killed") < steps.count("whole") + 13
    assert all(torch.allclose(resumed[name], whole[name], atol=1e-6) for name in whole)


def test_the_served_ngram_model_scores_as_the_fitted_one():
    texts = [f"{'rude' if number % 3 else 'kind'} word {number} تونس" for number in range(60)]
    features = Features(texts, bits=14)
    weights, bias = column = features.fit(np.array([float("rude" in text) for text in texts]), np.ones(60), 4)
    assert features.model([column]).whole(Ngrams(texts))[:, 0] == pytest.approx(
        features.rows @ weights + bias, abs=0.05
    )


def test_a_refitted_vocabulary_merges_spellings_and_learns_emoji():
    pieces = ["▁Dog", "▁dog", "▁face", "▁unused", *"▁dogface"]
    tokenizer = Tokenizer(
        models.Unigram(
            [(each, 0.0) for each in ("<s>", "<pad>", "</s>", "<unk>")] + [(each, -5.0) for each in pieces], 3
        )
    )
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    embeddings = np.eye(len(pieces) + 4)
    refitted, rows = vocabulary.refit(tokenizer, embeddings, ["dog face 🐶"] * 3, size=15)
    assert refitted.encode("dog 🐶").tokens == ["<s>", "▁dog", "▁🐶"]
    assert refitted.token_to_id("▁unused") is None
    assert rows[refitted.token_to_id("▁dog")][4:6].tolist() == [0.5, 0.5]
    assert np.flatnonzero(rows[refitted.token_to_id("▁🐶")]).tolist() == [4, 5, 6]


def test_a_recipe_written_for_the_first_release_means_what_it_did(tmp_path):
    (path := tmp_path / "ours.toml").write_text(
        'extends = "compact"\nencoder = "ours"\npromise.all.recall = 0.9'
    )
    recipe = load_recipe(str(path), assignments=["promise.all.budget=50"])
    assert "ar" in recipe.encoder_languages
    assert (
        recipe.targets["all"].recall,
        recipe.targets["all"].budget,
        recipe.targets["all"].false_alarms,
    ) == (0.9, 50, None)
