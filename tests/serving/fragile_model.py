"""A model.py for Triton: the real model, except that it fails on "poison" and waits at a "gate"."""

import os
import time
from pathlib import Path

from ghirbal.models.local import LocalScorer
from ghirbal.models.triton.server import ServedModel

FOLDER = Path(__file__).parent
real_score = LocalScorer.score


def score(self, texts, languages):
    with (FOLDER / "batches").open("a") as batches:
        print(*texts, sep="|", file=batches)
    while (FOLDER / "gate").exists():
        time.sleep(0.02)
    if "poison" in texts:
        raise ValueError(f"cannot score {texts}")
    return real_score(self, texts, languages)


class TritonPythonModel(ServedModel):
    def initialize(self, args):
        super().initialize(args)
        (FOLDER / "pid").write_text(str(os.getpid()))
        LocalScorer.score = score
