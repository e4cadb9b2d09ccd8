"""Finds, opens and seals model folders."""

import hashlib
import json
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from ghirbal.errors import GhirbalError, describe_invalid
from ghirbal.models.format.manifest import Manifest
from ghirbal.text.ngrams import LinearModel

BUNDLED = Path(__file__).parents[2] / "bundled"
IDENTIFIER = BUNDLED / "languages.npz"

MANIFEST = "manifest.json"
TOKENIZER = "tokenizer.json"
ENCODER = "encoder.onnx"
NGRAMS = "ngrams.npz"
SPELLING = "spelling.json"
WEIGHTS = "weights.safetensors"
CONTENTS = (TOKENIZER, ENCODER, NGRAMS, SPELLING, WEIGHTS)


def find_model(model: str, repository: Path) -> Path:
    """`model` is a name in the Triton repository, the bundled `compact`, or the path of a model folder."""
    named = [repository / model / "1", BUNDLED / model] if Path(model).name == model else []
    for folder in (*named, Path(model)):
        if (folder / MANIFEST).is_file():
            return folder
    raise missing_model(model, repository)


def missing_model(model: str, repository: Path) -> GhirbalError:
    name = Path(model).name
    folder = repository / model / "1" if name == model else model
    return GhirbalError(
        f"There is no model '{model}'. Build it with: ghirbal train {name} --data data --out {folder}"
    )


def read_manifest(folder: Path) -> Manifest:
    try:
        return Manifest.model_validate_json((folder / MANIFEST).read_bytes())
    except OSError as error:
        raise GhirbalError(f"{folder} is not a model folder: {error}") from None
    except ValidationError as error:
        raise GhirbalError(f"{folder / MANIFEST} is not valid: {describe_invalid(error)}") from None


def fingerprint(folder: Path, manifest: Manifest) -> str:
    """A digest of everything that can change a score or a default threshold."""
    described = manifest.model_dump_json(exclude={"fingerprint", "format_version"}, exclude_defaults=True)
    # Under version 1's name for the field, so that a policy that names an old folder's fingerprint still applies.
    digest = hashlib.sha256(described.replace('"tasks":', '"heads":', 1).encode())
    for name in CONTENTS:
        if (folder / name).exists():
            with (folder / name).open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:32]


def open_manifest(folder: Path) -> Manifest:
    """The fingerprint is worked out afresh, so a folder edited by hand never passes for its old self."""
    manifest = read_manifest(folder)
    return manifest.model_copy(update={"fingerprint": fingerprint(folder, manifest)})


def write_manifest(folder: Path, manifest: Manifest) -> None:
    text = manifest.model_dump_json(indent=1, exclude={"fingerprint"})
    (folder / MANIFEST).write_text(text + "\n", encoding="utf-8")


def update_manifest(folder: Path, **changes: object) -> None:
    write_manifest(folder, read_manifest(folder).model_copy(update=changes))


def read_linear(path: Path) -> dict[str, LinearModel]:
    with np.load(path, allow_pickle=False) as arrays:
        names = {key.partition(".")[0] for key in arrays}
        return {
            name: LinearModel(*(arrays[f"{name}.{part}"] for part in ("table", "scale", "bias")))
            for name in names
        }


def write_linear(path: Path, models: dict[str, LinearModel]) -> None:
    arrays = {
        f"{name}.{part}": array for name, model in models.items() for part, array in vars(model).items()
    }
    np.savez_compressed(path, **arrays)


def read_spelling(folder: Path) -> list[str]:
    return json.loads((folder / SPELLING).read_bytes()) if (folder / SPELLING).exists() else []
