"""The one training loop: seeded, resumable, and keeping the best checkpoint for each task."""

import json
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

from ghirbal.logs import get_logger
from ghirbal.models.format.architecture import Task
from ghirbal_training.hub import DEVICE
from ghirbal_training.metrics import macro_f1
from ghirbal_training.recipe import Recipe
from ghirbal_training.tasks import choose, targets

ALL_TASKS = "all"
_SAVE_SECONDS = 120
_LOG_SECONDS = 30
_BATCHES_SORTED_TOGETHER = 50

log = get_logger(__name__)


class Examples(ABC):
    """Posts as one kind of network reads them, with their targets."""

    def __init__(self, posts: pd.DataFrame, lengths: np.ndarray, recipe: Recipe) -> None:
        self.lengths = lengths
        # The posts that an epoch reads.
        self.drawn = np.arange(len(posts))
        self.targets = {name: targets(posts, name, task) for name, task in recipe.trained_tasks.items()}
        self.weights = posts.weight.to_numpy(np.float32)

    def __len__(self) -> int:
        return len(self.drawn)

    @abstractmethod
    def inputs(self, rows: np.ndarray, dropout: float = 0.0) -> tuple[Tensor, ...]: ...

    def batches(self, size: int, rng: np.random.Generator) -> list[np.ndarray]:
        """One epoch in random order, with posts of like length together so that little is padding."""
        order, span = rng.permutation(self.drawn), size * _BATCHES_SORTED_TOGETHER
        pools = [order[start : start + span] for start in range(0, len(order), span)]
        order = np.concatenate([pool[np.argsort(self.lengths[pool], kind="stable")] for pool in pools])
        starts = rng.permutation(np.arange(0, len(order), size))
        return [order[start : start + size] for start in starts]


@dataclass
class Progress:
    """`best` holds, for each task and for all together, the development macro-F1 and the step of its best."""

    step: int = 0
    best: dict[str, tuple[float, int]] = field(default_factory=dict)


def checkpoint(folder: Path, step: int) -> Path:
    return folder / f"step-{step}.safetensors"


def fit(
    network: nn.Module,
    optimisers: list[torch.optim.Optimizer],
    train: Examples,
    dev: Examples,
    recipe: Recipe,
    folder: Path,
    *,
    loss: Callable[[np.ndarray], Tensor] | None = None,
) -> Progress:
    """Trains at the recipe's first batch size, from wherever an earlier run in `folder` stopped.

    The network is on DEVICE, and each group of parameters has its `peak` rate. `loss` takes a batch's rows,
    and replaces the loss on their labels.
    """
    loss = loss or partial(_supervised_loss, network, train, recipe)
    progress = _resume(network, optimisers, folder)
    per_epoch = math.ceil(len(train) / recipe.batch_size[0])
    steps = min(math.ceil(per_epoch * recipe.epochs), recipe.max_steps or 2**62)
    warm_up = max(1, min(recipe.warm_up_steps, steps // 5))
    saved = logged = time.monotonic()
    losses = []
    for step, rows in _steps(train, recipe, progress.step, steps, per_epoch):
        torch.manual_seed(recipe.seed * 1_000_003 + step)
        for group in (group for optimiser in optimisers for group in optimiser.param_groups):
            group["lr"] = group["peak"] * min(step / warm_up, (steps + 1 - step) / (steps + 1 - warm_up))
        network.train()
        losses.append(_learn(optimisers, loss(rows)))
        progress.step = step
        checking = step == steps or step % math.ceil(per_epoch / recipe.checks_per_epoch) == 0
        if checking:
            _check(network, dev, recipe, progress, folder)
        if checking or time.monotonic() - saved > _SAVE_SECONDS:
            # A finished run has no use for the optimisers, which are twice the size of the weights.
            _save(network, optimisers if step < steps else [], progress, folder)
            saved = time.monotonic()
        if time.monotonic() - logged > _LOG_SECONDS:
            left = (steps - step) * (time.monotonic() - logged) / len(losses) / 60
            log.info(
                "training",
                step=step,
                of=steps,
                loss=round(float(np.mean(losses)), 3),
                minutes_left=round(left, 1),
            )
            logged, losses = time.monotonic(), []
    return progress


@torch.no_grad()
def predict(
    network: Callable[..., dict[str, Tensor]], examples: Examples, batch_size: int = 64
) -> dict[str, np.ndarray]:
    order = np.argsort(examples.lengths)
    with _half_precision():
        answers = [
            network(*examples.inputs(order[start : start + batch_size]))
            for start in range(0, len(order), batch_size)
        ]
    return {
        task: torch.cat([answer[task] for answer in answers]).float().cpu().numpy()[np.argsort(order)]
        for task in examples.targets
    }


def _half_precision() -> torch.autocast:
    native = (
        torch.cuda.is_bf16_supported(including_emulation=False)
        if DEVICE.type == "cuda"
        else torch.cpu._is_avx512_bf16_supported()
    )
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=native)


def _steps(
    train: Examples, recipe: Recipe, done: int, steps: int, per_epoch: int
) -> Iterator[tuple[int, np.ndarray]]:
    for epoch in range(done // per_epoch, math.ceil(steps / per_epoch)):
        batches = train.batches(recipe.batch_size[0], np.random.default_rng([recipe.seed, epoch]))
        yield from (
            (step, rows) for step, rows in enumerate(batches, epoch * per_epoch + 1) if done < step <= steps
        )


def _supervised_loss(network: nn.Module, train: Examples, recipe: Recipe, rows: np.ndarray) -> Tensor:
    with _half_precision():
        answers = network(*train.inputs(rows, recipe.token_dropout))
    return label_loss(answers, train, recipe, rows)


def label_loss(answers: dict[str, Tensor], train: Examples, recipe: Recipe, rows: np.ndarray) -> Tensor:
    weights = torch.from_numpy(train.weights[rows]).to(DEVICE)
    loss = torch.zeros((), device=DEVICE)
    tasks = recipe.trained_tasks
    for task, task_weight in recipe.task_weights.items():
        wanted = torch.from_numpy(train.targets[task][rows]).to(DEVICE)
        losses = cross_entropy(tasks[task], answers[task].float(), wanted.nan_to_num())
        loss = loss + task_weight * (losses * weights * ~wanted[:, 0].isnan()).mean()
    return loss


def cross_entropy(task: Task, logits: Tensor, wanted: Tensor) -> Tensor:
    """Of each post, against the `wanted` probabilities."""
    if task.multi_label:
        return functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none").mean(1)
    return functional.cross_entropy(logits, wanted, reduction="none")


def _learn(optimisers: list[torch.optim.Optimizer], loss: Tensor) -> float:
    loss.backward()
    torch.nn.utils.clip_grad_norm_(
        [weights for group in optimisers[0].param_groups for weights in group["params"]], 1.0
    )
    for optimiser in optimisers:
        optimiser.step()
        optimiser.zero_grad()
    return loss.item()


def _check(network: nn.Module, dev: Examples, recipe: Recipe, progress: Progress, folder: Path) -> None:
    logits = predict(network.eval(), dev)
    scores = {
        name: macro_f1(dev.targets[name], choose(task, logits[name]))
        for name, task in recipe.trained_tasks.items()
    }
    scores = {task: round(float(np.nan_to_num(score)), 2) for task, score in scores.items()}
    log.info("development macro-F1", step=progress.step, **scores)
    for task, score in (scores | {ALL_TASKS: sum(scores.values()) / len(scores)}).items():
        if score >= progress.best.get(task, (0.0, 0))[0]:
            progress.best[task] = score, progress.step
    if any(step == progress.step for _, step in progress.best.values()):
        save_file(network.state_dict(), checkpoint(folder, progress.step))


def _save(
    network: nn.Module, optimisers: list[torch.optim.Optimizer], progress: Progress, folder: Path
) -> None:
    tensors = {f"network/{name}": weights for name, weights in network.state_dict().items()}
    for number, optimiser in enumerate(optimisers):
        for index, state in optimiser.state_dict()["state"].items():
            tensors |= {f"{number}/{index}/{name}": torch.as_tensor(value) for name, value in state.items()}
    save_file(tensors, folder / "resume.partial", {"progress": json.dumps(asdict(progress))})
    (folder / "resume.partial").replace(folder / "resume.safetensors")
    for outdone in set(folder.glob("step-*")) - {
        checkpoint(folder, step) for _, step in progress.best.values()
    }:
        outdone.unlink()


def _resume(network: nn.Module, optimisers: list[torch.optim.Optimizer], folder: Path) -> Progress:
    folder.mkdir(parents=True, exist_ok=True)
    if not (path := folder / "resume.safetensors").exists():
        return Progress()
    saved: dict[str, dict] = {"network": {}, "0": {}, "1": {}}
    for key, tensor in load_file(path).items():
        owner, *index, name = key.split("/")
        (saved[owner].setdefault(int(index[0]), {}) if index else saved[owner])[name] = tensor
    network.load_state_dict(saved["network"])
    for number, optimiser in enumerate(optimisers):
        optimiser.load_state_dict(optimiser.state_dict() | {"state": saved[str(number)]})
    with safe_open(path, "pt") as file:
        progress = Progress(**json.loads(file.metadata()["progress"]))
    log.info("resuming", step=progress.step)
    return progress
