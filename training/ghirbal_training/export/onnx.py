"""Exports a network to ONNX with int8 weights and activations.

Activation ranges are fixed here, from sample posts, so that a score never depends on its batch. Weights use
seven bits: without VNNI, x86 adds pairs of 8-bit products in 16 bits, and full-range weights would saturate.
"""

import copy
import logging
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

_WEIGHT_LIMIT = 63
# Tables of positions are smaller than this, and are left exact.
_LEAST_WORD_WEIGHTS = 1_000_000


class Int8Linear(nn.Module):
    """A few channels of a transformer's states are far larger than the rest. Part of each channel's range moves
    into the weights, as in SmoothQuant (Xiao et al. 2023), so that the small ones keep their precision."""

    def __init__(self, linear: nn.Linear, inputs: Tensor) -> None:
        super().__init__()
        low, high = inputs
        reach = torch.maximum(-low, high)
        spread = reach.clamp(min=reach.median()).clamp(min=1e-3) ** 0.75
        least, most = float((low / spread).min().clamp(max=0)), float((high / spread).max().clamp(min=1e-6))
        step = (most - least) / 255
        weights = linear.weight.detach() * spread
        steps = weights.abs().amax(1).clamp(min=1e-9) / _WEIGHT_LIMIT
        self.shrink, self.step = nn.Buffer(1 / spread), nn.Buffer(torch.tensor(step))
        self.zero = nn.Buffer(torch.tensor(round(-least / step), dtype=torch.uint8))
        self.weights = nn.Buffer((weights / steps[:, None]).round().to(torch.int8).T.contiguous())
        self.steps, self.bias = nn.Buffer(steps), linear.bias

    def forward(self, states: Tensor) -> Tensor:
        return self.multiply(self.quantise(states))

    def quantise(self, states: Tensor) -> Tensor:
        inputs = (states * self.shrink[: states.shape[-1]], self.step, self.zero)
        return torch.onnx.ops.symbolic("QuantizeLinear", inputs, dtype=torch.uint8, shape=states.shape)

    def multiply(self, whole: Tensor) -> Tensor:
        inputs = (whole, self.weights, self.step, self.steps, self.zero, None, self.bias)
        shape = (*whole.shape[:-1], len(self.steps))
        return torch.onnx.ops.symbolic(
            "com.microsoft::MatMulIntegerToFloat", inputs, dtype=torch.float32, shape=shape, version=1
        )


class Int8Embedding(nn.Module):
    def __init__(self, embedding: nn.Embedding) -> None:
        super().__init__()
        rows = embedding.weight.detach()
        self.steps = nn.Buffer(rows.abs().amax(1, keepdim=True).clamp(min=1e-9) / 127)
        self.rows = nn.Buffer((rows / self.steps).round().to(torch.int8))

    def forward(self, ids: Tensor) -> Tensor:
        return nn.functional.embedding(ids, self.rows).float() * nn.functional.embedding(ids, self.steps)


class OnnxLstm(nn.Module):
    """torch's exporter can unroll an LSTM to the length of its example, so the operator is written out."""

    def __init__(self, lstm: nn.LSTM) -> None:
        super().__init__()
        self.width = lstm.hidden_size
        # torch orders the gates input, forget, cell, output; ONNX, input, output, forget, cell.
        inward, again, *biases = (
            torch.cat([each.detach().chunk(4)[gate] for gate in (0, 3, 1, 2)])[None]
            for each in lstm.parameters()
        )
        self.inward, self.again, self.bias = (
            nn.Buffer(inward),
            nn.Buffer(again),
            nn.Buffer(torch.cat(biases, 1)),
        )

    def forward(self, states: Tensor) -> tuple[Tensor]:
        inputs = states.transpose(0, 1), self.inward, self.again, self.bias
        shape = states.shape[1], 1, states.shape[0], self.width
        steps = torch.onnx.ops.symbolic(
            "LSTM", inputs, {"hidden_size": self.width}, dtype=states.dtype, shape=shape
        )
        return (steps[:, 0].transpose(0, 1),)


def export(model: nn.Module, samples: Sequence[Sequence[int]], path: Path) -> None:
    """`model` maps a batch of unpadded ids to logits; `samples` are the ids of typical posts."""
    model = copy.deepcopy(model).cpu().eval()
    lengths = {len(ids) for ids in samples}
    batches = [(torch.tensor([ids for ids in samples if len(ids) == length]),) for length in lengths]
    to_int8(model, input_ranges(model, batches))
    example = torch.tensor([max(samples, key=len)[:16]] * 3)
    save_onnx(model, {"ids": example}, dict.fromkeys([0, 1], torch.export.Dim.DYNAMIC), path)


def to_int8(model: nn.Module, ranges: dict[nn.Module, Tensor]) -> None:
    """Replaces the model's layers with ones that can only be exported."""
    for name, module in list(model.named_modules()):
        if isinstance(module, nn.Linear) and module in ranges:
            model.set_submodule(name, Int8Linear(module, ranges[module]))
        elif isinstance(module, nn.LSTM) and not module.bidirectional and module.num_layers == 1:
            model.set_submodule(name, OnnxLstm(module))
        elif type(module) is nn.Embedding and module.weight.numel() > _LEAST_WORD_WEIGHTS:
            model.set_submodule(name, Int8Embedding(module))


def save_onnx(model: nn.Module, inputs: dict[str, Tensor], any_size: dict[int, Any], path: Path) -> None:
    """`any_size` names the axes of every input that may differ from the example's."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            model,
            tuple(inputs.values()),
            input_names=list(inputs),
            dynamic_shapes=[any_size] * len(inputs),
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with the paths of the machine that trained it.
    program.save(path, external_data=False)


@torch.no_grad()
def input_ranges(model: nn.Module, batches: Sequence[tuple[Tensor, ...]]) -> dict[nn.Module, Tensor]:
    """The least and greatest value of each input channel of each linear layer."""
    ranges: dict[nn.Module, Tensor] = {}

    def observe(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        seen = inputs[0].flatten(0, -2)
        ranges[layer] = torch.stack(torch.cat([seen, ranges.get(layer, seen)]).aminmax(dim=0))

    layers = [each for each in model.modules() if isinstance(each, nn.Linear)]
    hooks = [layer.register_forward_pre_hook(observe) for layer in layers]
    for batch in batches:
        model(*batch)
    for hook in hooks:
        hook.remove()
    return ranges
