"""Runs a recipe's grid and further tuning, and gathers the best checkpoints into one model."""

import itertools
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors.torch import load_file

from ghirbal.logs import get_logger
from ghirbal.models.format.architecture import Architecture
from ghirbal.models.nn.network import Network
from ghirbal.models.nn.readout import Ensemble
from ghirbal_training.fit.encoder import optimisers_for
from ghirbal_training.fit.loop import ALL_TASKS, Examples, checkpoint, fit
from ghirbal_training.recipe import Recipe

log = get_logger(__name__)


class Candidate(NamedTuple):
    score: float
    weights: Path


def search(
    shape: Architecture,
    encoder: dict[str, torch.Tensor],
    train: Examples,
    dev: Examples,
    recipe: Recipe,
    folder: Path,
) -> Ensemble:
    candidates: dict[str, list[Candidate]] = {task: [] for task in (*recipe.task_weights, ALL_TASKS)}

    def run(name: str, variant: Recipe, start: Path | None = None) -> None:
        log.info("starting", run=name, posts=len(train))
        torch.manual_seed(recipe.seed)
        network = Network(shape)
        network.encoder.load_state_dict(encoder)
        if start:
            network.load_state_dict(load_file(start))
        best = fit(network, optimisers_for(network, variant), train, dev, variant, folder / name).best
        for task in variant.tasks if start else best:
            candidates[task].append(Candidate(best[task][0], checkpoint(folder / name, best[task][1])))

    grid = {
        f"batch-{size}-rate-{rate:g}": recipe.model_copy(update={"batch_size": (size,), "rate": (rate,)})
        for size, rate in itertools.product(recipe.batch_size, recipe.rate)
    }
    for name, variant in grid.items():
        run(name, variant)
    for task in recipe.further_tuning:
        start = max(candidates[task]).weights
        run(f"further-{task}", grid[start.parent.name].model_copy(update={"tasks": {task: 1.0}}), start)

    members: dict[Path, list[str]] = {}
    for task in recipe.task_weights:
        own = recipe.ensemble or task in recipe.further_tuning
        for candidate in sorted(candidates[task if own else ALL_TASKS], reverse=True)[
            : max(1, recipe.ensemble)
        ]:
            members.setdefault(candidate.weights, []).append(task)
    model = Ensemble(shape.model_copy(update={"members": tuple(map(tuple, members.values()))}))
    for member, weights in zip(model.members, members, strict=True):
        member.load_state_dict(load_file(weights))
    return model.eval()
