"""The kinds of classifier that turn an encoder's states into one task's logits."""

import torch
from torch import Tensor, nn

from ghirbal.models.format.architecture import ClassifierKind

POOLED_KINDS = ("mlp", "dense")
_LSTM_WIDTH = 64
_FILTERS = 128


class Classifier(nn.Module):
    def __init__(self, kind: ClassifierKind, width: int, labels: int) -> None:
        super().__init__()
        self.pooled = kind in POOLED_KINDS
        self.hidden = (
            nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.LayerNorm(width)) if kind == "mlp" else None
        )
        directions = 2 if "bilstm" in kind else 1 if "lstm" in kind else 0
        self.lstms = nn.ModuleList(nn.LSTM(width, _LSTM_WIDTH, batch_first=True) for _ in range(directions))
        width = _LSTM_WIDTH * directions or width
        self.convolution = None
        if "cnn" in kind:
            self.convolution = nn.Sequential(
                nn.Conv1d(width, _FILTERS, 3, padding=1), nn.BatchNorm1d(_FILTERS), nn.ReLU()
            )
            width = _FILTERS
        self.dropout = nn.Dropout(0.0 if self.pooled else 0.3)
        self.out = nn.Linear(width, labels)

    def forward(self, states: Tensor, mask: Tensor | None) -> Tensor:
        if self.pooled:
            return self.out(states[:, 0] if self.hidden is None else self.hidden(states[:, 0]))
        if self.lstms:
            states = self.dropout(self._recur(states, mask))
        if self.convolution is not None:
            states = self.convolution(_blank(states, mask, 0).transpose(1, 2)).transpose(1, 2)
        return self.out(self.dropout(_blank(states, mask, -1e4).amax(1)))

    def _recur(self, states: Tensor, mask: Tensor | None) -> Tensor:
        passes = [self.lstms[0](states)[0]]
        if len(self.lstms) == 2:
            passes.append(_reverse(self.lstms[1](_reverse(states, mask))[0], mask))
        return torch.cat(passes, -1)


def _blank(states: Tensor, mask: Tensor | None, value: float) -> Tensor:
    return states if mask is None else states.masked_fill(~mask[..., None], value)


def _reverse(states: Tensor, mask: Tensor | None) -> Tensor:
    """Reverses the real tokens and leaves the padding last, where it cannot reach them."""
    if mask is None:
        return states.flip(1)
    order = (mask.sum(1, keepdim=True) - 1 - torch.arange(mask.shape[1], device=mask.device)) % mask.shape[1]
    return states.gather(1, order[..., None].expand_as(states))
