"""The one torch network: trained by the recipes, exported for CPUs, and run as it is on GPUs."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ghirbal.models.format.architecture import Architecture
from ghirbal.models.nn.classifiers import POOLED_KINDS, Classifier


class Layer(nn.Module):
    def __init__(self, shape: Architecture, last: bool) -> None:
        super().__init__()
        inner_width = (last and shape.last_inner_width) or shape.inner_width
        self.heads = shape.attention_heads
        self.head_width = shape.attention_head_width or shape.width // self.heads
        self.query, self.key, self.value = (
            nn.Linear(shape.width, self.heads * self.head_width) for _ in range(3)
        )
        self.attention_output = nn.Linear(self.heads * self.head_width, shape.width)
        self.intermediate = nn.Linear(shape.width, inner_width)
        self.output = nn.Linear(inner_width, shape.width)
        self.attention_norm, self.output_norm = (nn.LayerNorm(shape.width, shape.epsilon) for _ in range(2))

    def forward(self, queries: Tensor, tokens: Tensor, mask: Tensor | None) -> Tensor:
        """New states for `queries`, which is all of `tokens` or one summary of them."""
        query, key, value = (
            states.reshape(-1, states.shape[1], self.heads, self.head_width).transpose(1, 2)
            for states in (self.query(queries), self.key(tokens), self.value(tokens))
        )
        visible = None if mask is None else mask[:, None, None, :]
        if query.is_cuda:
            read = functional.scaled_dot_product_attention(query, key, value, visible)
        else:
            # On CPUs the fused kernel trains more slowly than this, and exports to a messier graph.
            weights = query @ key.transpose(2, 3) * self.head_width**-0.5
            if visible is not None:
                weights = weights.masked_fill(~visible, -1e4)
            read = weights.softmax(-1).to(value.dtype) @ value
        read = read.transpose(1, 2).reshape(-1, queries.shape[1], self.heads * self.head_width)
        states = self.attention_norm(queries + self.attention_output(read))
        return self.output_norm(states + self.output(functional.gelu(self.intermediate(states))))


class Encoder(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.words = nn.Embedding(shape.vocabulary, shape.width, sparse=True)
        self.positions = nn.Parameter(torch.zeros(shape.positions, shape.width))
        self.norm = nn.LayerNorm(shape.width, shape.epsilon)
        self.layers = nn.ModuleList(Layer(shape, at == shape.layers - 1) for at in range(shape.layers))
        self.pooling = shape.pooling if shape.head_kind in POOLED_KINDS else None

    def forward(self, ids: Tensor, mask: Tensor | None) -> Tensor:
        """Where the heads read one vector, the last layer is computed for that vector alone."""
        states = self.norm(self.words(ids) + self.positions[: ids.shape[1]])
        if torch.is_autocast_enabled(ids.device.type):
            # Left in full precision, the states would be converted again at every layer's every input.
            states = states.to(torch.get_autocast_dtype(ids.device.type))
        for number, layer in enumerate(self.layers, 1):
            states = layer(self._pool(states, mask) if number == len(self.layers) else states, states, mask)
        return states if self.layers else self._pool(states, mask)

    def _pool(self, states: Tensor, mask: Tensor | None) -> Tensor:
        if self.pooling is None:
            return states
        if self.pooling == "first":
            return states[:, :1]
        if mask is None:
            # A running total adds in one order whatever the batch, where ONNX Runtime's mean does not.
            return states.cumsum(1)[:, -1:] / states.shape[1]
        shares = mask / mask.sum(1, keepdim=True)
        return (states * shares[..., None]).sum(1, keepdim=True).to(states.dtype)


class Network(nn.Module):
    """Token ids in, each head's logits out. `mask` is true for real tokens; None means no padding."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.encoder = Encoder(shape)
        self.heads = nn.ModuleDict(
            {
                name: Classifier(shape.head_kind, shape.width, len(head.labels))
                for name, head in shape.heads.items()
            }
        )

    def forward(self, ids: Tensor, mask: Tensor | None = None) -> dict[str, Tensor]:
        states = self.encoder(ids, mask)
        return {name: head(states, mask) for name, head in self.heads.items()}
