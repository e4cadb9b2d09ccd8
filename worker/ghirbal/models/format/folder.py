"""Finds, opens and seals model folders."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from pydantic import ValidationError

from ghirbal.errors import GhirbalError, describe_invalid
from ghirbal.models.format.manifest import Manifest
from ghirbal.text.lexicon import Lexicon
from ghirbal.text.ngrams import LinearModel
from ghirbal.text.words import WordVectors

BUNDLED = Path(__file__).parents[2] / "bundled"
IDENTIFIER = BUNDLED / "languages.npz"

MANIFEST = "manifest.json"
TOKENIZER = "tokenizer.json"
ENCODER = "encoder.onnx"
NGRAMS = "ngrams.npz"
SPELLING = "spelling.json"
WEIGHTS = "weights.safetensors"
WORDS = "words.npz"
WORD_NETWORK = "words.onnx"
CORRECTION = "correction.npz"
CONTENTS = (TOKENIZER, ENCODER, NGRAMS, SPELLING, WEIGHTS, WORDS, WORD_NETWORK, CORRECTION)
_LINEAR_PARTS = ("table", "scale", "bias")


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


def open_manifest(folder: Path) -> Manifest:
    """Checks the folder's files against the manifest, and adds the fingerprint.

    That is a digest of everything that can change a score or a default threshold. It is worked out afresh, so
    a folder edited by hand never passes for its old self.
    """
    manifest, checksums = read_manifest(folder), _checksums(folder)
    if damaged := [name for name, checksum in manifest.checksums.items() if checksums.get(name) != checksum]:
        raise GhirbalError(
            f"The model in {folder} is damaged or incomplete: the checksum of {', '.join(damaged)} is not the one "
            f"in {MANIFEST}. Copy or build the folder again."
        )
    described = manifest.model_dump_json(exclude={"fingerprint", "format_version"}, exclude_defaults=True)
    # Under version 1's name for the field, so that a policy that names an old folder's fingerprint still applies.
    digest = hashlib.sha256(described.replace('"tasks":', '"heads":', 1).encode())
    digest.update(bytes.fromhex("".join(checksums.values())))
    return manifest.model_copy(update={"fingerprint": digest.hexdigest()[:32]})


def _checksums(folder: Path) -> dict[str, str]:
    checksums = {}
    for name in CONTENTS:
        if (folder / name).exists():
            with (folder / name).open("rb") as file:
                checksums[name] = hashlib.file_digest(file, "sha256").hexdigest()
    return checksums


def write_manifest(folder: Path, manifest: Manifest) -> None:
    """Seals the folder's files as they now are, so it comes after them."""
    sealed = manifest.model_copy(update={"format_version": 2, "checksums": _checksums(folder)})
    (folder / MANIFEST).write_text(
        sealed.model_dump_json(indent=1, exclude={"fingerprint"}) + "\n", encoding="utf-8"
    )


def update_manifest(folder: Path, **changes: object) -> None:
    write_manifest(folder, read_manifest(folder).model_copy(update=changes))


def read_linear(path: Path) -> dict[str, LinearModel]:
    with np.load(path, allow_pickle=False) as arrays:
        names = {key.partition(".")[0] for key in arrays}
        return {name: LinearModel(*(arrays[f"{name}.{part}"] for part in _LINEAR_PARTS)) for name in names}


def write_linear(path: Path, models: dict[str, LinearModel]) -> None:
    arrays = {
        f"{name}.{part}": getattr(model, part) for name, model in models.items() for part in _LINEAR_PARTS
    }
    np.savez_compressed(path, **arrays)


def read_words(path: Path) -> tuple[WordVectors, Lexicon]:
    def unzip(name: str) -> Any:
        with np.load(path, allow_pickle=False) as arrays:
            return arrays.get(name) if name == "learnt" else arrays[name]

    # Unzipping is a quarter of a cold start, and does not hold the interpreter's lock.
    with ThreadPoolExecutor() as background:
        tables = background.map(unzip, ["vectors", "pieces", "learnt"])
        lists = orjson.loads(unzip("lists").tobytes())
        lexicon = Lexicon(lists["lexicon"])
        return WordVectors(lists["words"], *tables), lexicon


def write_words(path: Path, vectors: WordVectors, lexicon: Lexicon) -> None:
    lists = orjson.dumps({"words": vectors.words, "lexicon": lexicon.strengths})
    tables: dict[str, Any] = {"vectors": vectors.vectors, "pieces": vectors.pieces, "learnt": vectors.learnt}
    np.savez_compressed(path, lists=np.frombuffer(lists, np.uint8), **tables)


def read_spelling(folder: Path) -> list[str]:
    return orjson.loads((folder / SPELLING).read_bytes()) if (folder / SPELLING).exists() else []
