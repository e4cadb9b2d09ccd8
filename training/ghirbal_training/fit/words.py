"""Trains the word network: on labelled posts, and then, with teachers, on what they make of all the text."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from ghirbal.models.engines.words import network_inputs, pack
from ghirbal.models.nn.words import WordNetwork
from ghirbal.text.lexicon import Lexicon
from ghirbal.text.normalise import normalise
from ghirbal.text.words import WordVectors
from ghirbal_training.data import labels
from ghirbal_training.data.corpora.registry import CORPORA
from ghirbal_training.fit.loop import Examples, fit
from ghirbal_training.hub import DEVICE
from ghirbal_training.recipe import Recipe

_CHUNK = 50_000


def project_lexicon() -> Lexicon:
    terms = labels.read_table("lexicon").sort_values("strength", kind="stable")
    return Lexicon({normalise(term): int(strength) for term, strength in terms.to_numpy() if normalise(term)})


class WordExamples(Examples):
    """Each distinct word's vector is held once, so a million posts fit in memory."""

    def __init__(self, posts: pd.DataFrame, vectors: WordVectors, lexicon: Lexicon, recipe: Recipe) -> None:
        words, lengths = pack(posts.text.tolist())
        super().__init__(posts, lengths, recipe)
        self._rows, distinct = pd.factorize(np.array(words, object))
        self._table = np.vstack(
            [vectors.look_up(distinct[at : at + _CHUNK]) for at in range(0, len(distinct), _CHUNK)]
        )
        self.width = self._table.shape[1]
        self._marks, self._starts = lexicon.marks(words), np.cumsum(lengths) - lengths
        # The project's own labels are corpus 0, the standard that the others are held against.
        self.corpora = (
            pd.factorize(posts.corpus.where(posts.corpus.isin(CORPORA) & (posts.kind != "ordinary")))[0] + 1
        )

    def arrays(self, rows: np.ndarray, dropout: float = 0.0) -> dict[str, np.ndarray]:
        lengths = self.lengths[rows]
        places = np.arange(lengths.sum()) + np.repeat(
            self._starts[rows] - np.cumsum(lengths) + lengths, lengths
        )
        vectors, marks = self._table[self._rows[places]], self._marks[places]
        if dropout:
            # Apart, so that either a word's vector or its mark is enough to know it by.
            vectors[torch.rand(len(places)).numpy() < dropout] = 0
            marks[torch.rand(len(places)).numpy() < dropout] = 0
        return network_inputs(vectors, marks, lengths)

    def inputs(self, rows: np.ndarray, dropout: float = 0.0) -> tuple[Tensor, ...]:
        arrays = self.corpora[rows], *self.arrays(rows, dropout).values()
        return tuple(torch.from_numpy(each).to(DEVICE) for each in arrays)


class WithCorpusBias(nn.Module):
    """Corpora draw the line of offence in different places. A bias for each, learnt and then dropped, takes that up."""

    def __init__(self, network: WordNetwork) -> None:
        super().__init__()
        self.network = network
        self.biases = nn.Embedding(len(CORPORA) + 1, sum(network.widths.values()), padding_idx=0)
        nn.init.zeros_(self.biases.weight)

    def forward(self, corpora: Tensor, *inputs: Tensor) -> dict[str, Tensor]:
        answers = self.network(*inputs)
        if not self.training:
            return answers
        biases = self.biases(corpora).split(list(self.network.widths.values()), 1)
        return {task: logits + bias for (task, logits), bias in zip(answers.items(), biases, strict=True)}


def fit_word_network(
    train: WordExamples,
    dev: WordExamples,
    recipe: Recipe,
    folder: Path,
    *,
    epochs: float,
    seed: int,
    channels: int,
) -> WithCorpusBias:
    words = recipe.words
    assert words
    torch.manual_seed(seed)
    shape = {"width": train.width, "channels": channels, "layers": words.layers}
    network = WithCorpusBias(WordNetwork(recipe.trained_tasks, **shape, dropout=words.dropout)).to(DEVICE)
    optimiser = torch.optim.AdamW(
        [{"params": network.parameters(), "peak": words.rate}], weight_decay=0.05, fused=True
    )
    schedule = {"batch_size": (words.batch_size,), "epochs": epochs, "token_dropout": words.word_dropout}
    fit(
        network,
        [optimiser],
        train,
        dev,
        recipe.model_copy(update=schedule | {"seed": seed, "warm_up_steps": 200}),
        folder,
    )
    return network.eval()
