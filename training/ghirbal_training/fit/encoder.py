"""What the training loop needs to train an encoder."""

import numpy as np
import pandas as pd
import torch
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ghirbal.models.nn.network import Network
from ghirbal_training.fit.loop import Examples
from ghirbal_training.hub import DEVICE
from ghirbal_training.recipe import Recipe


class TokenExamples(Examples):
    def __init__(self, posts: pd.DataFrame, tokenizer: Tokenizer, recipe: Recipe) -> None:
        encodings = tokenizer.encode_batch_fast(posts.text.tolist())
        self.ids = [np.array(encoding.ids[: recipe.max_tokens]) for encoding in encodings]
        super().__init__(posts, np.array([len(ids) for ids in self.ids]), recipe)

    def inputs(self, rows: np.ndarray, dropout: float = 0.0) -> tuple[Tensor, Tensor]:
        texts = [torch.from_numpy(self.ids[row]) for row in rows]
        ids = pad_sequence(texts, batch_first=True)
        mask = torch.arange(ids.shape[1]) < torch.from_numpy(self.lengths[rows])[:, None]
        if dropout:
            mask[:, 2:] &= torch.rand(mask[:, 2:].shape) >= dropout
        return ids.to(DEVICE), mask.to(DEVICE)


def optimisers_for(network: Network, recipe: Recipe) -> list[torch.optim.Optimizer]:
    network.to(DEVICE)
    rate, words = recipe.rate[0], network.encoder.words.weight
    word_rate = rate if recipe.embedding_rate is None else recipe.embedding_rate
    network.encoder.requires_grad_(not recipe.frozen)
    words.requires_grad_(word_rate > 0 and not recipe.frozen)
    groups = [
        {
            "params": [weights for weights in network.encoder.parameters() if weights is not words],
            "peak": rate,
        },
        {"params": list(network.heads.parameters()), "peak": recipe.head_rate or rate},
    ]
    # A batch touches few words, and a dense update of the whole table would cost more than the layers do.
    return [
        torch.optim.AdamW(groups, fused=True),
        torch.optim.SparseAdam([{"params": [words], "peak": word_rate}]),
    ]
