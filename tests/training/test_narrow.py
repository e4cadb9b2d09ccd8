import pandas as pd
import pytest
import torch
from torch.nn import functional

from ghirbal import Moderator, Settings
from ghirbal.models.nn.readout import Ensemble
from ghirbal.settings import Routes
from ghirbal_training.fit.encoder import TokenExamples
from ghirbal_training.fit.narrow import prune
from ghirbal_training.fit.pretrained import load_encoder
from ghirbal_training.recipe import load_recipe
from tests.training.conftest import SENTENCE, ghirbal


def teacher_and_posts(encoder, **narrow):
    recipe = load_recipe("arahs", {"encoder": str(encoder), "pooling": "mean", "narrow": narrow})
    shape, tokenizer, weights = load_encoder(recipe, [])
    teacher = Ensemble(shape.model_copy(update={"members": (tuple(recipe.trained_tasks),)})).eval()
    teacher.members[0].encoder.load_state_dict(weights)
    posts = pd.DataFrame({"text": [SENTENCE, "blorp the park", "zarg"], "weight": 1.0})
    return (
        teacher,
        TokenExamples(posts.assign(offensive=0, hate=0, category="none"), tokenizer, recipe),
        recipe,
    )


def test_pruning_drops_the_units_that_change_nothing_and_keeps_what_they_added(encoder):
    teacher, examples, recipe = teacher_and_posts(encoder, inner_width=32, attention_heads=1)
    first, last = teacher.members[0].encoder.layers
    # Every other unit, and one head of each layer, gives the same large output whatever it reads.
    with torch.no_grad():
        first.intermediate.weight[::2], first.intermediate.bias[::2] = 0, 2
        first.value.weight[:16], first.value.bias[:16] = 0, 2
        last.value.weight[16:], last.value.bias[16:] = 0, 2

    half = prune(teacher, examples, recipe)

    assert [layer.heads for layer in half.members[0].encoder.layers] == [1, 1]
    inputs = examples.inputs(examples.drawn)
    assert torch.allclose(half(*inputs), teacher(*inputs), atol=1e-4)


def test_a_kept_unit_takes_over_the_work_of_its_dropped_twin(encoder):
    teacher, examples, recipe = teacher_and_posts(encoder, inner_width=2)
    layer = teacher.members[0].encoder.layers[0]
    with torch.no_grad():
        layer.intermediate.weight[:] = layer.intermediate.weight[0] * 20
        layer.intermediate.bias[:] = 0

    pruned = prune(teacher, examples, recipe).members[0].encoder.layers[0]

    states = torch.randn(50, layer.intermediate.in_features, generator=torch.Generator().manual_seed(0))
    whole, narrow = (each.output(functional.gelu(each.intermediate(states))) for each in (layer, pruned))
    assert (narrow - whole).norm() < 0.02 * whole.norm()


@pytest.mark.parametrize(("least_posts", "widths"), [(10, [4, 64]), (10**6, [64, 64])])
def test_with_enough_posts_an_encoder_is_narrowed_and_still_tells_abuse_apart(
    tmp_path, encoder, corpus, least_posts, widths
):
    keys = "batch_size=32", "rate=3e-3", "epochs=3", "ensemble=0", "further_tuning=[]", 'pooling="mean"'
    keys += "narrow.inner_width=4", "narrow.rate=2e-3", "narrow.epochs=1", "narrow.batch_size=32"
    keys += "narrow.attention_heads=1", f"narrow.least_posts={least_posts}"
    out = tmp_path / "narrow"
    ghirbal(
        *("train", "arahs", "--encoder", encoder, "--corpus", corpus, "--data", tmp_path),
        *("--out", out, "--checkpoints", tmp_path / "checkpoints"),
        *(word for key in keys for word in ("--set", key)),
    )

    layers = Ensemble.load(out / "weights.safetensors").members[0].encoder.layers
    assert [layer.intermediate.out_features for layer in layers] == widths
    moderator = Moderator(Settings(routes=Routes.all_to(str(out))))
    kind, rude, hateful = moderator.moderate(
        ["we like the new park", "we like the blorp park", "we like the blorp zarg park"]
    )
    assert kind.scores["offensive"] < 0.5 < rude.scores["offensive"]
    assert rude.scores["hate"] < 0.5 < hateful.scores["hate"]
