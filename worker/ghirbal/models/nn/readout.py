"""A whole model in torch: its member networks, their vote, and the logits in the order that Ghirbal reads."""

from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from ghirbal.models.format.architecture import Architecture, Head, Output
from ghirbal.models.format.manifest import CATEGORY_LABELS
from ghirbal.models.nn.network import Network

_IMPOSSIBLE = -30.0
# The meanings that count toward each of the first columns of an answer.
_NAMED = set(CATEGORY_LABELS[1:])
_COLUMNS: list[tuple[Output, set[str]]] = [
    ("offensive", {"offensive", "hate", *_NAMED}),
    ("hate", {"hate", *_NAMED}),
    ("category", {"none", "offensive"}),
    *(("category", {label}) for label in CATEGORY_LABELS[1:]),
]


def read_out(heads: dict[str, Head], answers: dict[str, Tensor]) -> Tensor:
    """Each output comes from the most specialised head that gives it. What no head gives is all but impossible."""
    nothing = torch.zeros_like(next(iter(answers.values()))[:, :1]).float()
    columns = []
    for output, meanings in _COLUMNS:
        givers = [name for name, head in heads.items() if output in head.gives]
        name = min(givers, key=lambda name: len(heads[name].gives), default=None)
        if name is None or not meanings & set(heads[name].meanings):
            columns.append(nothing + (0 if "none" in meanings else _IMPOSSIBLE))
            continue
        head, logits = heads[name], answers[name].float()
        counts = [at for at, meaning in enumerate(head.meanings) if meaning in meanings]
        others = [at for at in range(len(head.labels)) if at not in counts]
        if len(counts) == 1 and (head.multi_label or output == "category"):
            columns.append(_pick(logits, counts))
        elif head.multi_label:
            columns.append(_pick(logits, counts).amax(1, keepdim=True))
        else:
            against = _pick(logits, others).logsumexp(1, keepdim=True) if output != "category" else 0
            columns.append(_pick(logits, counts).logsumexp(1, keepdim=True) - against)
    aspects = [answers[name].float() for name, head in heads.items() if "aspect" in head.gives]
    return torch.cat(columns + aspects, 1)


def _pick(logits: Tensor, columns: list[int]) -> Tensor:
    # Slices, not a list of indexes: that would copy from the host, which a CUDA graph cannot record.
    return torch.cat([logits[:, at : at + 1] for at in columns], 1)


class Ensemble(nn.Module):
    """Every trained model is one of these, most with a single member.

    The mean of the members' logits picks the same label as the product of their probabilities.
    """

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.shape = shape
        self.members = nn.ModuleList(Network(shape) for _ in shape.members)

    def vote(self, ids: Tensor, mask: Tensor | None = None) -> dict[str, Tensor]:
        answers = [member(ids, mask) for member in self.members]
        votes = {
            name: [
                answer[name]
                for answer, heads in zip(answers, self.shape.members, strict=True)
                if name in heads
            ]
            for name in self.shape.heads
        }
        return {
            name: each[0] if len(each) == 1 else torch.stack(each).mean(0) for name, each in votes.items()
        }

    def forward(self, ids: Tensor, mask: Tensor | None = None) -> Tensor:
        return read_out(self.shape.heads, self.vote(ids, mask))

    def save(self, path: Path) -> None:
        save_file(self.state_dict(), path, {"architecture": self.shape.model_dump_json()})

    @classmethod
    def load(cls, path: Path) -> "Ensemble":
        with safe_open(path, "pt") as file, torch.device("meta"):
            model = cls(Architecture.model_validate_json(file.metadata()["architecture"]))
        model.load_state_dict(load_file(path), assign=True)
        return model.eval()
