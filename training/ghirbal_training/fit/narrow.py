"""Makes a trained encoder cheaper: prunes its units and attention heads, and teaches the rest to answer as it did."""

import copy
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from ghirbal.models.nn.network import Layer
from ghirbal.models.nn.readout import Ensemble
from ghirbal_training.fit.loop import Examples, cross_entropy, fit, label_loss
from ghirbal_training.hub import DEVICE
from ghirbal_training.recipe import Recipe

# The parts of a layer that read prunable units, in the order that they run, and the parts that write those units.
_WRITERS = {"attention_output": ("query", "key", "value"), "output": ("intermediate",)}
_MEASURED_BATCHES = 40
_RIDGE = 0.01
_TEMPERATURE = 2.0
# What the layers' states count for, beside the answers.
_STATES_WEIGHT = 3.0


class _Student(nn.Module):
    """The loop expects an answer for each task."""

    def __init__(self, model: Ensemble) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Tensor, mask: Tensor) -> dict[str, Tensor]:
        return self.model.vote(ids, mask)


def narrowed(teacher: Ensemble, train: Examples, dev: Examples, recipe: Recipe, folder: Path) -> Ensemble:
    narrow = recipe.narrow
    assert narrow
    model = prune(teacher.to(DEVICE), train, recipe)
    for member in model.members:
        member.get_submodule("encoder.words").requires_grad_(False)
    trained = [weights for weights in model.parameters() if weights.requires_grad]
    optimiser = torch.optim.AdamW([{"params": trained, "peak": narrow.rate}], fused=True)
    schedule = recipe.model_copy(
        update={"epochs": narrow.epochs, "batch_size": (narrow.batch_size,), "warm_up_steps": 40}
    )
    loss = partial(_imitation_loss, model, teacher, train, recipe)
    fit(_Student(model), [optimiser], train, dev, schedule, folder, loss=loss)
    return model.cpu().eval()


def prune(teacher: Ensemble, train: Examples, recipe: Recipe) -> Ensemble:
    """The kept units take over what least squares lets them of the dropped ones' output.

    The last feed-forward block reads one vector, which costs little, so it stays whole.
    """
    narrow, whole = recipe.narrow, teacher.shape
    assert narrow
    head_width = whole.width // whole.attention_heads
    shape = {
        "inner_width": min(narrow.inner_width, whole.inner_width),
        "last_inner_width": whole.inner_width,
        "attention_heads": min(narrow.attention_heads or whole.attention_heads, whole.attention_heads),
        "attention_head_width": head_width,
    }
    model = Ensemble(whole.model_copy(update=shape)).to(DEVICE)
    weights = teacher.state_dict()
    for name, (importance, units) in _measure_units(teacher, train, recipe).items():
        layer, reader = name.rsplit(".", 1)
        # An attention head's units stay or go together.
        groups = torch.arange(len(importance), device=DEVICE).view(
            -1, 1 if reader == "output" else head_width
        )
        order = groups[importance[groups].sum(1).argsort(descending=True)].flatten()
        kept, dropped = order.tensor_split([model.get_parameter(f"{name}.weight").shape[1]])
        slopes, intercepts = _least_squares(units, kept, dropped)
        outward = weights[f"{name}.weight"]
        weights[f"{name}.weight"] = outward[:, kept] + outward[:, dropped] @ slopes
        weights[f"{name}.bias"] = weights[f"{name}.bias"] + outward[:, dropped] @ intercepts
        for writer, part in product(_WRITERS[reader], ("weight", "bias")):
            weights[f"{layer}.{writer}.{part}"] = weights[f"{layer}.{writer}.{part}"][kept]
    model.load_state_dict(weights)
    return model


def _least_squares(units: Tensor, kept: Tensor, dropped: Tensor) -> tuple[Tensor, Tensor]:
    """The slopes and intercepts that predict the dropped units from the kept."""
    mean, covariance = units.mean(0), units.T.cov()
    ridge = _RIDGE * covariance.diagonal().mean() * torch.eye(len(kept), device=DEVICE)
    slopes = torch.linalg.solve(covariance[kept][:, kept] + ridge, covariance[kept][:, dropped]).T
    return slopes, mean[dropped] - slopes @ mean[kept]


def _measure_units(teacher: Ensemble, train: Examples, recipe: Recipe) -> dict[str, tuple[Tensor, Tensor]]:
    """By the part that reads them: each unit's importance, and its value at each token of a sample.

    Importance is how far the answers would move, to first order, with the unit held at its mean.
    """
    torch.manual_seed(recipe.seed)
    probe = copy.deepcopy(teacher).requires_grad_(True)
    readers = [f"{layer}.{reader}" for layer in _layers(probe) for reader in _WRITERS]
    moves: dict[str, list[Tensor]] = {name: [] for name in readers}
    values: dict[str, list[Tensor]] = {name: [] for name in readers}
    for rows in train.batches(recipe.batch_size[0], np.random.default_rng(recipe.seed))[:_MEASURED_BATCHES]:
        ids, mask = train.inputs(rows)
        with _recording(list(map(probe.get_submodule, readers))) as calls:
            answers = probe.vote(ids, mask).values()
        # A random direction, so that the moves of different answers do not cancel.
        moved = [(each * torch.randn_like(each)).sum() / each.shape[1] ** 0.5 for each in answers]
        units = [given for given, _ in calls]
        for name, given, slope in zip(readers, units, torch.autograd.grad(moved, units), strict=True):
            values[name].append(value := _unpadded(given.detach(), mask))
            moves[name].append(((value - value.mean(0)) * _unpadded(slope, mask)).abs().sum(0))
    return {name: (torch.stack(moves[name]).sum(0), torch.cat(values[name])) for name in readers}


def _imitation_loss(
    student: Ensemble, teacher: Ensemble, train: Examples, recipe: Recipe, rows: np.ndarray
) -> Tensor:
    ids, mask = train.inputs(rows)
    with torch.no_grad(), _recording(list(_layers(teacher).values())) as taught:
        wanted = teacher.vote(ids, mask)
    with _recording(list(_layers(student).values())) as learnt:
        answers = student.vote(ids, mask)
    assert recipe.narrow
    losses = [recipe.narrow.labels * label_loss(answers, train, recipe, rows)]
    for name, task in recipe.trained_tasks.items():
        ours, theirs = answers[name] / _TEMPERATURE, wanted[name] / _TEMPERATURE
        loss = cross_entropy(task, ours, theirs.sigmoid() if task.multi_label else theirs.softmax(1)).mean()
        losses.append(recipe.task_weights[name] * _TEMPERATURE**2 * loss)
    for (_, ours), (_, theirs) in zip(learnt, taught, strict=True):
        # Picking out the real tokens would make the CPU wait for a GPU.
        real = mask[:, : ours.shape[1]]
        error = ((ours - theirs).square().mean(2) * real).sum() / real.sum()
        losses.append(_STATES_WEIGHT * error / theirs.var() / len(taught))
    return torch.stack(losses).sum()


def _unpadded(states: Tensor, mask: Tensor) -> Tensor:
    """A pooled state has only the first place, which is never padding."""
    return states[mask[:, : states.shape[1]]]


def _layers(model: Ensemble) -> dict[str, Layer]:
    return {name: module for name, module in model.named_modules() if isinstance(module, Layer)}


@contextmanager
def _recording(modules: list[nn.Module]) -> Iterator[list[tuple[Tensor, Tensor]]]:
    """The first input and the output of each call of the modules, in order."""
    calls: list[tuple[Tensor, Tensor]] = []
    with ExitStack() as hooks:
        for module in modules:
            hooks.enter_context(
                module.register_forward_hook(lambda _, given, out: calls.append((given[0], out)))
            )
        yield calls
