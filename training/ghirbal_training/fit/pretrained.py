"""Starts a network from a BERT-family encoder on the Hugging Face hub or on disk."""

from collections.abc import Sequence

import torch
from tokenizers import Tokenizer
from transformers import AutoModel

from ghirbal.errors import GhirbalError
from ghirbal.models.format.architecture import Architecture
from ghirbal_training.fit import vocabulary
from ghirbal_training.hub import from_hub
from ghirbal_training.recipe import Recipe

_FAMILY = ("bert", "roberta", "xlm-roberta", "camembert")
_LAYER_PARTS = {
    "query": "attention.self.query",
    "key": "attention.self.key",
    "value": "attention.self.value",
    "attention_output": "attention.output.dense",
    "attention_norm": "attention.output.LayerNorm",
    "intermediate": "intermediate.dense",
    "output": "output.dense",
    "output_norm": "output.LayerNorm",
}


def load_encoder(
    recipe: Recipe, texts: Sequence[str]
) -> tuple[Architecture, Tokenizer, dict[str, torch.Tensor]]:
    """The network's shape, its tokenizer and the encoder's first weights."""
    assert recipe.encoder
    model, tokenizer = from_hub(AutoModel, recipe.encoder)
    config, theirs = model.config, model.state_dict()
    if config.model_type not in _FAMILY or config.hidden_act != "gelu":
        raise GhirbalError(
            f"'{recipe.encoder}' is a {config.model_type} model; recipes train {', '.join(_FAMILY)}."
        )
    words = theirs["embeddings.word_embeddings.weight"]
    if recipe.vocabulary:
        tokenizer, rows = vocabulary.refit(tokenizer, words.numpy(), texts, recipe.vocabulary)
        words = torch.from_numpy(rows).float()
    # RoBERTa counts positions from just past its padding index, and a post is always one segment.
    first = 0 if config.model_type == "bert" else config.pad_token_id + 1
    positions = (
        theirs["embeddings.position_embeddings.weight"][first:]
        + theirs["embeddings.token_type_embeddings.weight"][0]
    )
    layers = min(
        config.num_hidden_layers, config.num_hidden_layers if recipe.layers is None else recipe.layers
    )

    weights = {"words.weight": words, "positions": positions}
    for kind in ("weight", "bias"):
        weights[f"norm.{kind}"] = theirs[f"embeddings.LayerNorm.{kind}"]
        for layer in range(layers):
            for ours, name in _LAYER_PARTS.items():
                weights[f"layers.{layer}.{ours}.{kind}"] = theirs[f"encoder.layer.{layer}.{name}.{kind}"]
    shape = Architecture(
        vocabulary=len(words),
        positions=len(positions),
        width=config.hidden_size,
        layers=layers,
        attention_heads=config.num_attention_heads,
        inner_width=config.intermediate_size,
        epsilon=config.layer_norm_eps,
        pooling=recipe.pooling,
        head_kind=recipe.head,
        heads=recipe.trained_tasks,
        declared=recipe.declared_heads,
    )
    return shape, tokenizer, weights
