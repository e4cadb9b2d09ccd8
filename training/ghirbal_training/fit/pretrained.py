"""Starts a network from a BERT-family encoder on the Hugging Face hub or on disk."""

from collections.abc import Sequence
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer
from transformers import AutoModel, AutoTokenizer

from ghirbal.errors import GhirbalError
from ghirbal.models.format.architecture import Architecture
from ghirbal_training.fit import vocabulary
from ghirbal_training.recipe import Recipe
from ghirbal_training.tasks import HEADS

_FAMILY = ("bert", "roberta", "xlm-roberta", "camembert")
_LAYER_PARTS = {
    "query": "attention.self.query",
    "key": "attention.self.key",
    "value": "attention.self.value",
    "mix": "attention.output.dense",
    "mix_norm": "attention.output.LayerNorm",
    "widen": "intermediate.dense",
    "narrow": "output.dense",
    "out_norm": "output.LayerNorm",
}


def from_hub(auto_class: Any, name: str) -> tuple[Any, Tokenizer]:
    """Only safetensors are read: nothing is ever unpickled."""
    # transformers reports at length on the pre-training heads that an encoder leaves behind.
    transformers.logging.set_verbosity_error()
    try:
        model = auto_class.from_pretrained(name, use_safetensors=True, dtype=torch.float32).eval()
        tokenizer = AutoTokenizer.from_pretrained(name).backend_tokenizer
    except (OSError, ValueError) as error:
        raise GhirbalError(f"Cannot load '{name}': {error}") from None
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return model, tokenizer


def load_encoder(
    recipe: Recipe, texts: Sequence[str]
) -> tuple[Architecture, Tokenizer, dict[str, torch.Tensor]]:
    """The network's shape, its tokenizer and the encoder's first weights."""
    model, tokenizer = from_hub(AutoModel, recipe.encoder)
    config, theirs = model.config, model.state_dict()
    if config.model_type not in _FAMILY or config.hidden_act != "gelu":
        raise GhirbalError(
            f"'{recipe.encoder}' is a {config.model_type} model; recipes train {', '.join(_FAMILY)}."
        )
    words = theirs["embeddings.word_embeddings.weight"]
    if recipe.vocabulary and vocabulary.can_refit(tokenizer):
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
        heads={task: HEADS[task] for task in recipe.tasks},
    )
    return shape, tokenizer, weights
