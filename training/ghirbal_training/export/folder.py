"""Assembles a model folder apart, and then moves it into place."""

import re
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from tokenizers import Tokenizer

from ghirbal.errors import GhirbalError
from ghirbal.models.format import folder as files
from ghirbal.models.format.manifest import Manifest
from ghirbal.models.triton.entry import write_entry

if TYPE_CHECKING:
    from torch import nn

RECORD = "training.json"
# How many posts fix the int8 range of each layer.
RANGE_SAMPLES = 600


def model_name(out: Path, source: str) -> str:
    """A model in a Triton repository (NAME/1) takes its name there; any other, that of its recipe."""
    return re.sub(
        r"[^\w.-]",
        "-",
        out.resolve().parent.name if out.name.isdigit() else Path(source).name.removesuffix(".toml"),
    )


def write_encoder(stage: Path, model: "nn.Module", tokenizer: Tokenizer, posts: pd.DataFrame) -> None:
    # Here, so that `adapt` can publish a folder without torch.
    from ghirbal_training.export.onnx import export

    texts = posts.text.sample(min(len(posts), RANGE_SAMPLES), random_state=0).tolist()
    export(model, [encoding.ids[:128] for encoding in tokenizer.encode_batch(texts)], stage / files.ENCODER)
    tokenizer.save(str(stage / files.TOKENIZER), pretty=False)


def check_destination(out: Path) -> None:
    """Fails now, not after hours of training."""
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise GhirbalError(f"Cannot write a model to {out}: {error.strerror}.") from None
    if not (out / files.MANIFEST).exists() and any((out / name).exists() for name in files.CONTENTS):
        raise GhirbalError(
            f"{out} holds files that a model would overwrite, and is not a model folder. Choose another --out."
        )


def publish(stage: Path, out: Path) -> Manifest:
    """The manifest goes first and comes back last, so that a half-copied folder is never taken for a model."""
    out.mkdir(parents=True, exist_ok=True)
    for name in (files.MANIFEST, *files.CONTENTS, RECORD):
        (out / name).unlink(missing_ok=True)
    for path in sorted(stage.iterdir(), key=lambda path: path.name == files.MANIFEST):
        # A copy gets the usual permissions. safetensors writes files that only their owner, not Triton, can read.
        shutil.copyfile(path, out / path.name)
        path.unlink()
    write_entry(out)
    return files.open_manifest(out)
