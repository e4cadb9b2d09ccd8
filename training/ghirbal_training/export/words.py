"""Exports the word network, whose logits come out in the order that Ghirbal reads."""

import copy
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_linear_bn_eval

from ghirbal.models.nn.readout import read_out
from ghirbal.models.nn.words import Convolution, WordNetwork, beside_neighbours
from ghirbal_training.export.onnx import Int8Linear, input_ranges, save_onnx, to_int8
from ghirbal_training.recipe import Recipe


class Int8Convolution(nn.Module):
    """Quantises each word once, and only then lays it beside its neighbours."""

    def __init__(self, convolution: Convolution, inputs: Tensor) -> None:
        super().__init__()
        middle = inputs.chunk(3, 1)[1]
        self.linear = Int8Linear(
            fuse_linear_bn_eval(convolution.linear, convolution.norm), middle.repeat(1, 3)
        )

    def forward(self, states: Tensor) -> Tensor:
        whole, edge = self.linear.quantise(states), self.linear.zero.expand(1, states.shape[1])
        return self.linear.multiply(beside_neighbours(torch.cat([edge, whole, edge]))).relu()


class OnnxPooling(nn.Module):
    def forward(self, states: Tensor, owners: Tensor, lengths: Tensor) -> tuple[Tensor, ...]:
        empty = states.new_zeros(lengths.shape[0], states.shape[1])
        return tuple(
            torch.onnx.ops.symbolic(
                "ScatterND",
                (empty, owners, states),
                {"reduction": reduction},
                dtype=states.dtype,
                shape=empty.shape,
            )
            for reduction in ("max", "add")
        )


class _ReadOut(nn.Module):
    def __init__(self, network: WordNetwork, recipe: Recipe) -> None:
        super().__init__()
        self.network, self.heads, self.tasks = network, recipe.declared_heads, recipe.trained_tasks

    def forward(
        self, vectors: Tensor, marks: Tensor, inside: Tensor, owners: Tensor, lengths: Tensor
    ) -> Tensor:
        return read_out(self.heads, self.tasks, self.network(vectors, marks, inside, owners, lengths))


def export_words(network: WordNetwork, recipe: Recipe, sample: dict[str, Tensor], path: Path) -> None:
    """`sample` holds the inputs of some typical posts."""
    model = _ReadOut(copy.deepcopy(network).cpu(), recipe).eval()
    convolutions = {name: layer for name, layer in model.named_modules() if isinstance(layer, Convolution)}
    ranges = input_ranges(model, [tuple(sample.values())])
    for name, layer in convolutions.items():
        model.set_submodule(name, Int8Convolution(layer, ranges[layer.linear]))
    to_int8(model, ranges)
    model.set_submodule("network.pooling", OnnxPooling())
    save_onnx(model, sample, {0: torch.export.Dim.DYNAMIC}, path)
