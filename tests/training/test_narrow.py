import pandas as pd
import torch

from ghirbal import Moderator, Settings
from ghirbal.models.nn.readout import Ensemble
from ghirbal.settings import Routes
from ghirbal_training.fit.encoder import TokenExamples
from ghirbal_training.fit.narrow import prune
from ghirbal_training.fit.pretrained import load_encoder
from ghirbal_training.recipe import load_recipe
from tests.training.conftest import SENTENCE, ghirbal


def test_pruning_drops_the_units_that_change_nothing_and_keeps_what_they_added(encoder):
    recipe = load_recipe("arahs", {"encoder": str(encoder), "pooling": "mean"})
    shape, tokenizer, weights = load_encoder(recipe, [])
    # Every other unit gives the same large output whatever it reads.
    weights["layers.0.intermediate.weight"][::2] = 0
    weights["layers.0.intermediate.bias"][::2] = 2
    teacher = Ensemble(shape.model_copy(update={"members": (tuple(recipe.trained_tasks),)})).eval()
    teacher.members[0].encoder.load_state_dict(weights)
    posts = pd.DataFrame({"text": [SENTENCE, "blorp the park", "zarg"], "weight": 1.0})
    examples = TokenExamples(posts.assign(offensive=0, hate=0, category="none"), tokenizer, recipe)

    half, quarter = (prune(teacher, examples, width, recipe) for width in (32, 16))

    inputs = examples.inputs(examples.drawn)
    assert torch.allclose(half(*inputs), teacher(*inputs), atol=1e-4)
    assert not torch.allclose(quarter(*inputs), teacher(*inputs), atol=1e-4)


def test_a_narrowed_encoder_is_served_and_still_tells_abuse_apart(tmp_path, encoder, corpus):
    keys = "batch_size=32", "rate=3e-3", "epochs=3", "ensemble=0", "further_tuning=[]", 'pooling="mean"'
    keys += "narrow.inner_width=4", "narrow.rate=2e-3", "narrow.epochs=1"
    out = tmp_path / "narrow"
    ghirbal(
        *("train", "arahs", "--encoder", encoder, "--corpus", corpus, "--data", tmp_path),
        *("--out", out, "--checkpoints", tmp_path / "checkpoints"),
        *(word for key in keys for word in ("--set", key)),
    )

    layers = Ensemble.load(out / "weights.safetensors").members[0].encoder.layers
    assert [layer.intermediate.out_features for layer in layers] == [4, 64]
    moderator = Moderator(Settings(routes=Routes.all_to(str(out))))
    kind, rude, hateful = moderator.moderate(
        ["we like the new park", "we like the blorp park", "we like the blorp zarg park"]
    )
    assert kind.scores["offensive"] < 0.5 < rude.scores["offensive"]
    assert rude.scores["hate"] < 0.5 < hateful.scores["hate"]
