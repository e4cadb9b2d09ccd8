"""Trains every paper's recipes at a size that a CPU can finish, and scores each through Triton.

python -m benchmarks.papers --data data --out papers [RUN...]
"""

import functools
import json
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from ghirbal import Moderator, Settings
from ghirbal.devstack import TritonServer
from ghirbal.models.format.folder import MANIFEST
from ghirbal.settings import Routes
from ghirbal_training.data import corpora
from ghirbal_training.evaluation.evaluate import evaluate
from ghirbal_training.export.folder import RECORD
from ghirbal_training.recipe import load_recipe
from ghirbal_training.train import train

SMALL = {
    "encoder": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "layers": 6,
    "vocabulary": 30_000,
    "pooling": "mean",
    "batch_size": 32,
    "rate": 1e-4,
    "head_rate": 1e-3,
    "embedding_rate": 3e-4,
    "epochs": 2,
    "checks_per_epoch": 1,
    "max_tokens": 80,
}
ASPECTS = SMALL | {"epochs": 4}
# Stand-ins for the encoders and translators that the recipes name, to show that the code runs.
MBERT = {
    "encoder": "google-bert/bert-base-multilingual-cased",
    "max_steps": 20,
    "embedding_rate": 0,
    "development": {"thsab": 1},
}
T5 = {"translator": "google-t5/t5-small", "source": ["en"], "prefix": "translate English to French: "}
TRANSLATED = SMALL | {
    "translate": T5,
    "development": {"mlma-fr": 1},
    "corpora": {"mlma-fr": {"most": 1000}, "olid": {"most": 200}},
}

RUNS = {
    "arahs": ("arahs", SMALL | {"rate": [1e-4, 5e-5], "ensemble": 2}),
    **{
        f"arahs-{task}-alone": ("arahs-single-task", SMALL | {"tasks": {task: 1}})
        for task in ("offensive", "hate", "category")
    },
    **{
        f"multi-aspect{kind}": (f"multi-aspect{kind}", ASPECTS)
        for kind in ("", "-lstm", "-lstm-cnn", "-bilstm-cnn")
    },
    "multi-aspect-augmented": (
        "multi-aspect-augmented",
        SMALL
        | {"epochs": 3, "augment": {"contextual": 1300, "language_model": "FacebookAI/xlm-roberta-base"}},
    ),
    **{
        name: (name, SMALL | {"layers": 0, "epochs": 8, "embedding_rate": 1e-3})
        for name in ("multi-aspect-plain-cnn", "multi-aspect-plain-lstm")
    },
    **{
        f"teet{kind}": (f"teet{kind}", SMALL)
        for kind in ("", "-binary", "-seven-way", "-undersampled", "-frozen")
    },
    "teet-oversampled": ("teet-oversampled", SMALL | {"epochs": 1}),
    "mold": ("mold", SMALL),
    "mold-to-arabic": ("mold-to-arabic", TRANSLATED),
    "mold-to-english": ("mold-to-english", TRANSLATED | {"max_steps": 20}),
    **{name: (name, MBERT) for name in ("marbert", "arabert")},
}


def main(
    runs: Annotated[list[str] | None, typer.Argument()] = None,
    data: Path = Path("data"),
    out: Path = Path("papers"),
) -> None:
    # Every run reads every corpus, to keep their test posts out of training.
    corpora.read_corpus = functools.cache(corpora.read_corpus)
    for name in runs or RUNS:
        recipe, folder = load_recipe(*RUNS[name]), out / "repository" / name / "1"
        if not (folder / MANIFEST).exists():
            train(recipe, name, data, folder, out / "checkpoints")
        flags = ["--model-control-mode=explicit", f"--load-model={name}"]
        with (
            tempfile.TemporaryDirectory() as logs,
            TritonServer(Path(logs), out / "repository", flags) as triton,
        ):
            moderator = Moderator(Settings(triton_url=triton.address, routes=Routes.all_to(name)))
            report = evaluate(
                moderator, corpora.held_out(list(recipe.development or recipe.corpora), data, "test")
            )
        study = json.loads((folder / RECORD).read_text())
        study["test_macro_f1_through_triton"] = {
            group["corpus"]: {task: figures["macro_f1"] for task, figures in group["tasks"].items()}
            for group in report["groups"]
            if group["language"] == "all"
        }
        print(name, json.dumps({key: value for key, value in study.items() if key != "recipe"}), flush=True)


if __name__ == "__main__":
    typer.run(main)
