"""Trains the word network: on labelled posts, and then, with teachers, on what they make of all the text."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional

from ghirbal.models.engines.words import network_inputs, pack
from ghirbal.models.nn.words import WordNetwork
from ghirbal.text.lexicon import Lexicon
from ghirbal.text.normalise import normalise
from ghirbal.text.words import LEARNT_UNIT, WordVectors, pieces_of
from ghirbal_training.data import labels
from ghirbal_training.data.corpora import standards
from ghirbal_training.data.corpora.registry import CORPORA
from ghirbal_training.fit.loop import Examples, fit
from ghirbal_training.hub import DEVICE
from ghirbal_training.recipe import Recipe, Words

_CHUNK = 50_000


def project_lexicon() -> Lexicon:
    terms = labels.read_table("lexicon").sort_values("strength", kind="stable")
    return Lexicon({normalise(term): int(strength) for term, strength in terms.to_numpy() if normalise(term)})


class WordExamples(Examples):
    """Each distinct word's vector and pieces are held once, so a million posts fit in memory."""

    def __init__(self, posts: pd.DataFrame, vectors: WordVectors, lexicon: Lexicon, recipe: Recipe) -> None:
        words, lengths = pack(posts.text.tolist())
        super().__init__(posts, lengths, recipe)
        self._rows, distinct = pd.factorize(np.array(words, object))
        self._table = np.vstack(
            [vectors.look_up(distinct[at : at + _CHUNK]) for at in range(0, len(distinct), _CHUNK)]
        )
        self.width, self.table_size = self._table.shape[1], len(vectors.pieces)
        # A gap has no pieces. It takes those of any word, and the network's input is zeroed there.
        pieces, self._first_letters = pieces_of([word or "_" for word in distinct], self.table_size)
        self._pieces, self._letters = pieces.T.copy(), np.diff(self._first_letters, append=pieces.shape[1])
        self._marks, self._starts = lexicon.marks(words), np.cumsum(lengths) - lengths
        self.corpora = standards(posts)

    def batches(self, size: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Not by length: nothing is padded, and batch normalisation needs every batch to be a fair sample."""
        return np.array_split(rng.permutation(self.drawn), math.ceil(len(self) / size))

    def arrays(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        places = _runs(self._starts[rows], self.lengths[rows])
        return network_inputs(self._table[self._rows[places]], self._marks[places], self.lengths[rows])

    def inputs(self, rows: np.ndarray, dropout: float = 0.0) -> tuple[Tensor, ...]:
        """Those of `Trainee`, which does its own dropping out."""
        words, word_at = np.unique(
            self._rows[_runs(self._starts[rows], self.lengths[rows])], return_inverse=True
        )
        pieces = self._pieces[_runs(self._first_letters[words], self._letters[words])]
        counts = self._letters[words] * pieces.shape[1]
        arrays = (
            self.corpora[rows],
            pieces.ravel().astype(np.int64),
            counts,
            word_at,
            *self.arrays(rows).values(),
        )
        return tuple(torch.from_numpy(each).to(DEVICE) for each in arrays)


def _runs(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The consecutive numbers from each start, joined."""
    return np.arange(lengths.sum()) + np.repeat(starts - np.cumsum(lengths) + lengths, lengths)


class Trainee(nn.Module):
    """The word network, with two tables that are trained beside it.

    The learnt pieces go into the word vectors. The biases are dropped: corpora draw the line of offence in
    different places, and a bias for each takes that up.
    """

    def __init__(self, network: WordNetwork, table_size: int, words: Words) -> None:
        super().__init__()
        self.network, self._words = network, words
        self.pieces = nn.EmbeddingBag(table_size, words.learnt, mode="sum", sparse=True)
        self.biases = nn.Embedding(len(CORPORA) + 1, sum(network.widths.values()), padding_idx=0)
        nn.init.zeros_(self.pieces.weight)
        nn.init.zeros_(self.biases.weight)

    def learnt(self) -> np.ndarray:
        return (
            (self.pieces.weight.detach() * LEARNT_UNIT).round().clip(-127, 127).to(torch.int8).cpu().numpy()
        )

    def forward(
        self, corpora: Tensor, pieces: Tensor, counts: Tensor, word_at: Tensor, *inputs: Tensor
    ) -> dict[str, Tensor]:
        vectors, marks, inside, owners, lengths = inputs
        shares = functional.dropout(
            counts.float().rsqrt().repeat_interleave(counts), self._words.piece_dropout, self.training
        )
        vectors = functional.dropout(vectors.float(), self._words.vector_dropout, self.training)
        learnt = self.pieces(pieces, counts.cumsum(0) - counts, shares)[word_at] * inside * LEARNT_UNIT
        answers = self.network(torch.cat([vectors, learnt], 1), marks, inside, owners, lengths)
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
) -> Trainee:
    words = recipe.words
    assert words
    torch.manual_seed(seed)
    shape = {"width": train.width, "learnt": words.learnt, "channels": channels, "layers": words.layers}
    network = WordNetwork(recipe.trained_tasks, **shape, dropout=words.dropout)
    trainee = Trainee(network, train.table_size, words).to(DEVICE)
    dense = [*network.parameters(), trainee.biases.weight]
    optimisers = [
        torch.optim.AdamW([{"params": dense, "peak": words.rate}], weight_decay=0.05, fused=True),
        torch.optim.SparseAdam([{"params": [trainee.pieces.weight], "peak": words.piece_rate}]),
    ]
    schedule = {"batch_size": (words.batch_size,), "epochs": epochs}
    fit(
        trainee,
        optimisers,
        train,
        dev,
        recipe.model_copy(update=schedule | {"seed": seed, "warm_up_steps": 200}),
        folder,
    )
    return trainee.eval()
