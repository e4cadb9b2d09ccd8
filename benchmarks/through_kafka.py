"""Streams OSACT5's test tweets through Kafka, the worker and Triton, and scores the decisions read back.

python -m benchmarks.through_kafka --data data [--arabic triton_repo/xlmr]
"""

import shutil
import tempfile
from collections import Counter
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from benchmarks.interfaces import running
from ghirbal import Moderator
from ghirbal.devstack.stack import Stack
from ghirbal.settings import Routes
from ghirbal_training.data.corpora import held_out
from ghirbal_training.metrics import macro_f1
from ghirbal_training.tasks import targets
from tests.stream import peers


def main(
    data: Path = Path("data"),
    arabic: Annotated[
        Path | None, typer.Option(help="A model in a Triton repository, for the Arabic route.")
    ] = None,
) -> None:
    posts = held_out(["osact5"], data, "test")
    routes = Routes(arabic=arabic.name) if arabic else Routes()
    with tempfile.TemporaryDirectory() as folder, Stack(Path(folder)) as stack:
        if arabic:
            shutil.copytree(arabic, Path(folder) / "models" / arabic.name)
        stack.start()
        peers.send(stack.settings, [peers.post(row, text) for row, text in enumerate(posts.raw)])
        with running(
            "run", env=peers.environment(stack.settings) | {"GHIRBAL_ROUTES": routes.model_dump_json()}
        ):
            peers.eventually(lambda: not peers.backlog(stack.settings), 900)
        decisions = sorted(
            peers.read_json(stack.settings, "decisions"), key=lambda each: int(each["post_id"])
        )
        local = {
            "triton_url": None,
            "redis_url": None,
            "routes": routes,
            "model_repository": Path(folder) / "models",
        }
        in_process = Moderator(stack.settings.model_copy(update=local)).moderate(posts.raw)

    print(
        f"{len(decisions)} decisions for {len(posts)} posts:",
        dict(Counter((each["language"], each["model"]) for each in decisions)),
    )
    for task in ("offensive", "hate"):
        said = np.array([[bool(each["labels"] and each["labels"][task])] for each in decisions])
        print(f"{task}: macro-F1 {macro_f1(targets(posts, task), said):.1f}")
    differing = sum(
        ours.action != theirs["action"] for ours, theirs in zip(in_process, decisions, strict=True)
    )
    print(f"Actions that differ in-process: {differing}")


if __name__ == "__main__":
    typer.run(main)
