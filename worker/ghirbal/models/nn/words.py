"""The word network: residual convolutions over word vectors, then pooling over each text."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ghirbal.models.format.architecture import Task
from ghirbal.text.words import LEARNT_UNIT, SPREAD


def beside_neighbours(padded: Tensor) -> Tensor:
    return torch.cat([padded[:-2], padded[1:-1], padded[2:]], 1)


class Convolution(nn.Module):
    """Of width 3, as a linear layer so that it exports to int8 like any other."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear = nn.Linear(3 * inputs, outputs)
        # Without it, a third of the channels die in training. The export folds it into the linear layer.
        self.norm = nn.BatchNorm1d(outputs)

    def forward(self, states: Tensor) -> Tensor:
        return self.norm(self.linear(beside_neighbours(functional.pad(states, (0, 0, 1, 1))))).relu()


class Pooling(nn.Module):
    """Each text's greatest and total value of each channel. No state is negative."""

    def forward(self, states: Tensor, owners: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        totals = states.new_zeros(len(lengths), states.shape[1]).index_add(0, owners[:, 0], states)
        return torch.segment_reduce(states, "max", lengths=lengths[:, 0].long()), totals


class WordNetwork(nn.Module):
    """Takes the inputs of `engines.words.network_inputs`, and gives each task's logits.

    The gaps are zeroed after every layer, so no text sees its neighbours.
    """

    def __init__(
        self, tasks: dict[str, Task], *, width: int, learnt: int, channels: int, layers: int, dropout: float
    ) -> None:
        super().__init__()
        self.units = nn.Buffer(torch.tensor([SPREAD] * width + [LEARNT_UNIT] * learnt))
        self.mark = nn.Parameter(torch.randn(2, width + learnt) * 0.5)
        self.first = Convolution(width + learnt, channels)
        self.others = nn.ModuleList(Convolution(channels, channels) for _ in range(layers - 1))
        self.pooling = Pooling()
        self.dropout = nn.Dropout(dropout)
        self.hidden = nn.Linear(2 * channels, channels)
        self.widths = {name: len(task.labels) for name, task in tasks.items()}
        self.output = nn.Linear(channels, sum(self.widths.values()))

    def forward(
        self, vectors: Tensor, marks: Tensor, inside: Tensor, owners: Tensor, lengths: Tensor
    ) -> dict[str, Tensor]:
        marked = torch.cat([marks == 1, marks == 2], 1).float() @ self.mark
        states = self.first(vectors.float() / self.units + marked) * inside
        for layer in self.others:
            states = states + layer(states) * inside
        greatest, totals = self.pooling(states, owners, lengths)
        pooled = self.dropout(torch.cat([greatest, totals / lengths], 1))
        logits = self.output(functional.gelu(self.hidden(pooled)))
        return dict(zip(self.widths, logits.split(list(self.widths.values()), 1), strict=True))
