"""Makes a trained encoder cheaper: prunes its feed-forward units, and teaches the rest to answer as it did."""

import copy
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ghirbal.models.nn.network import Layer
from ghirbal.models.nn.readout import Ensemble
from ghirbal_training.fit.loop import Examples, fit
from ghirbal_training.hub import DEVICE
from ghirbal_training.recipe import Recipe

_MEASURED_BATCHES = 40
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
    model = prune(teacher.to(DEVICE), train, narrow.inner_width, recipe)
    for member in model.members:
        member.get_submodule("encoder.words").requires_grad_(False)
    trained = [weights for weights in model.parameters() if weights.requires_grad]
    optimiser = torch.optim.AdamW([{"params": trained, "peak": narrow.rate}], fused=True)
    schedule = recipe.model_copy(update={"epochs": narrow.epochs, "warm_up_steps": 40})
    loss = partial(_imitation_loss, model, teacher, train, recipe)
    fit(_Student(model), [optimiser], train, dev, schedule, folder, loss=loss)
    return model.cpu().eval()


def prune(teacher: Ensemble, train: Examples, inner_width: int, recipe: Recipe) -> Ensemble:
    """A dropped unit's mean output moves into the bias. The last layer reads one vector, so it stays whole."""
    whole = teacher.shape.inner_width
    shape = {"inner_width": min(inner_width, whole), "last_inner_width": whole}
    model = Ensemble(teacher.shape.model_copy(update=shape)).to(DEVICE)
    weights = teacher.state_dict()
    for name, (importance, mean) in _measure_units(teacher, train, recipe).items():
        count = len(model.get_parameter(f"{name}.intermediate.bias"))
        kept, dropped = importance.argsort(descending=True).tensor_split([count])
        outward = weights[f"{name}.output.weight"]
        weights[f"{name}.output.bias"] = weights[f"{name}.output.bias"] + outward[:, dropped] @ mean[dropped]
        weights[f"{name}.output.weight"] = outward[:, kept]
        for part in ("weight", "bias"):
            weights[f"{name}.intermediate.{part}"] = weights[f"{name}.intermediate.{part}"][kept]
    model.load_state_dict(weights)
    return model


def _measure_units(teacher: Ensemble, train: Examples, recipe: Recipe) -> dict[str, Tensor]:
    """By layer: how far the answers would move, to first order, with each unit held at its mean; and that mean."""
    torch.manual_seed(recipe.seed)
    probe = copy.deepcopy(teacher).requires_grad_(True)
    layers = _layers(probe)
    measures: dict[str, list[Tensor]] = {name: [] for name in layers}
    for rows in train.batches(recipe.batch_size[0], np.random.default_rng(recipe.seed))[:_MEASURED_BATCHES]:
        with _recording([layer.output for layer in layers.values()]) as calls:
            answers = probe.vote(*train.inputs(rows)).values()
        # A random direction, so that the moves of different answers do not cancel.
        moved = [(each * torch.randn_like(each)).sum() / each.shape[1] ** 0.5 for each in answers]
        units = [given for given, _ in calls]
        for name, given, slope in zip(layers, units, torch.autograd.grad(moved, units), strict=True):
            mean = given.detach().mean((0, 1))
            measures[name].append(torch.stack([((given.detach() - mean) * slope).abs().sum((0, 1)), mean]))
    return {name: torch.stack(each).mean(0) for name, each in measures.items()}


def _imitation_loss(
    student: Ensemble, teacher: Ensemble, train: Examples, recipe: Recipe, rows: np.ndarray
) -> Tensor:
    ids, mask = train.inputs(rows)
    with torch.no_grad(), _recording(list(_layers(teacher).values())) as taught:
        wanted = teacher.vote(ids, mask)
    with _recording(list(_layers(student).values())) as learnt:
        answers = student.vote(ids, mask)
    losses = []
    for task, weight in recipe.task_weights.items():
        ours, theirs = answers[task] / _TEMPERATURE, wanted[task] / _TEMPERATURE
        if recipe.trained_tasks[task].multi_label:
            loss = functional.binary_cross_entropy_with_logits(ours, theirs.sigmoid())
        else:
            loss = functional.cross_entropy(ours, theirs.softmax(1))
        losses.append(weight * _TEMPERATURE**2 * loss)
    for (_, ours), (_, theirs) in zip(learnt, taught, strict=True):
        # A pooled state has only the first place, which is never padding.
        errors = (ours - theirs).square().mean(2)[mask[:, : ours.shape[1]]]
        losses.append(_STATES_WEIGHT * errors.mean() / theirs.var() / len(taught))
    return torch.stack(losses).sum()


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
