"""A whole model in torch: its member networks, their vote, and the logits in the order that Ghirbal reads."""

from collections.abc import Iterator
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn

from ghirbal.models.format.architecture import Architecture, Task
from ghirbal.models.format.manifest import ROOT, Head
from ghirbal.models.nn.network import Network

_IMPOSSIBLE = -30.0
_VERSION_1_LAYERS = {
    "mix": "attention_output",
    "mix_norm": "attention_norm",
    "widen": "intermediate",
    "narrow": "output",
    "out_norm": "output_norm",
}


def read_out(heads: tuple[Head, ...], tasks: dict[str, Task], answers: dict[str, Tensor]) -> Tensor:
    """Each head comes from the most specialised task that gives it. What no task gives is all but impossible."""
    nothing = torch.zeros_like(next(iter(answers.values()))[:, :1]).float()
    columns = []
    for head, meanings in _column_meanings(heads):
        givers = [name for name, task in tasks.items() if head.name in task.gives]
        name = min(givers, key=lambda name: len(tasks[name].gives), default=None)
        if name is None or not meanings & set(tasks[name].meanings):
            columns.append(nothing + (0 if "none" in meanings else _IMPOSSIBLE))
            continue
        task, logits = tasks[name], answers[name].float()
        counts = [at for at, meaning in enumerate(task.meanings) if meaning in meanings]
        others = [at for at in range(len(task.labels)) if at not in counts]
        if task.multi_label:
            columns.append(_pick(logits, counts).amax(1, keepdim=True))
        else:
            against = _pick(logits, others).logsumexp(1, keepdim=True) if head.kind == "binary" else 0
            columns.append(_pick(logits, counts).logsumexp(1, keepdim=True) - against)
    aspects = [answers[name].float() for name, task in tasks.items() if "aspect" in task.gives]
    return torch.cat(columns + aspects, 1)


def _column_meanings(heads: tuple[Head, ...]) -> Iterator[tuple[Head, set[str]]]:
    """For each column of an answer, its head and the meanings that count toward it."""
    implying = {head.name: set(head.labels) or {head.name} for head in heads}
    for head in reversed(heads):
        if head.parent:
            implying[head.parent] |= implying[head.name]
    for head in heads:
        if head.parent and head.kind == "choice":
            yield head, {"none", *implying[ROOT]} - implying[head.parent]
            yield from ((head, {label}) for label in head.labels)
        else:
            yield head, implying[head.name]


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
        return read_out(self.shape.declared, self.shape.heads, self.vote(ids, mask))

    def save(self, path: Path) -> None:
        # save_file would let only the owner read it, and Triton runs as another user.
        path.write_bytes(save(self.state_dict(), {"architecture": self.shape.model_dump_json()}))

    @classmethod
    def load(cls, path: Path) -> "Ensemble":
        with safe_open(path, "pt") as file, torch.device("meta"):
            model = cls(Architecture.model_validate_json(file.metadata()["architecture"]))
        weights = {
            ".".join(_VERSION_1_LAYERS.get(part, part) for part in name.split(".")): tensor
            for name, tensor in load_file(path).items()
        }
        model.load_state_dict(weights, assign=True)
        return model.eval()
