"""A recipe in, a model folder out."""

import hashlib
import json
import re
import shutil
from pathlib import Path

import pandas as pd
import structlog
from tokenizers import Tokenizer
from torch import nn

from ghirbal.errors import GhirbalError
from ghirbal.models.format import folder as files
from ghirbal.models.format.architecture import Task
from ghirbal.models.format.manifest import Aspect, Manifest
from ghirbal.models.triton.entry import write_entry
from ghirbal.schema import CATEGORIES, LANGUAGES
from ghirbal.text.rewriting import Rewriter
from ghirbal_training.calibration.defaults import set_defaults
from ghirbal_training.data.prepare import Prepared, dictionary, prepare
from ghirbal_training.export.onnx import export
from ghirbal_training.fit.loop import Examples
from ghirbal_training.fit.pretrained import load_encoder
from ghirbal_training.fit.search import search
from ghirbal_training.linear import Features
from ghirbal_training.recipe import Recipe, Targets

RECORD = "training.json"
_RANGE_SAMPLES = 600
# Changing these leaves the checkpoints of an earlier run usable.
_AFTER_FITTING = {
    "ngrams",
    "sieve",
    "targets",
    "study",
    "baselines",
    "ensemble",
    "gpu_weights",
    "unlabelled",
}

log = structlog.get_logger()


def train(recipe: Recipe, name: str, data: Path, out: Path, checkpoints: Path) -> Manifest:
    posts = prepare(recipe, data)
    words = dictionary(posts.train) if recipe.normalisation.spelling else []
    rewriter = Rewriter(recipe.normalisation, words)
    seen, chosen_on = (
        rows.assign(text=rewriter.rewrite(rows.text.tolist(), rows.language.tolist()))
        for rows in (posts.train, posts.dev)
    )
    shape, tokenizer, encoder = load_encoder(recipe, [*seen.text, *posts.unlabelled.text])

    work = checkpoints / f"{name}-{_run_id(recipe, seen, tokenizer)}"
    log.info("checkpoints", folder=str(work))
    dev = Examples(chosen_on[chosen_on.kind != "ordinary"], tokenizer, recipe)
    model = search(shape, encoder, Examples(seen, tokenizer, recipe), dev, recipe, work)

    stage = work / "model"
    manifest = Manifest(
        name=name,
        encoder=recipe.encoder,
        tasks=tuple(recipe.task_weights),
        heads=recipe.declared_heads,
        languages=tuple(language for language in LANGUAGES if (seen.language == language).mean() > 0.01),
        max_tokens=shape.positions,
        aspects=aspects_of(shape.heads),
        normalisation=recipe.normalisation,
        ngrams=recipe.ngrams or recipe.sieve,
        trained_on=posts.credits,
    )
    write_encoder(stage, manifest, model, tokenizer, seen)
    if recipe.gpu_weights:
        model.save(stage / files.WEIGHTS)
    if words:
        (stage / files.SPELLING).write_text(json.dumps(words))
    if manifest.ngrams:
        _write_ngrams(stage, posts.train, manifest.binary_heads)
    _calibrate(stage, recipe, posts)
    record = {"recipe": recipe.model_dump(mode="json", exclude_defaults=True)}
    if recipe.study or recipe.baselines:
        from ghirbal_training.papers.study import study

        record |= study(model, dev, posts, recipe)
    (stage / RECORD).write_text(json.dumps(record, indent=1) + "\n")
    return publish(stage, out)


def model_name(out: Path, source: str) -> str:
    """A model in a Triton repository (NAME/1) takes its name there; any other, that of its recipe."""
    return re.sub(
        r"[^\w.-]",
        "-",
        out.resolve().parent.name if out.name.isdigit() else Path(source).name.removesuffix(".toml"),
    )


def aspects_of(heads: dict[str, Task]) -> dict[str, Aspect]:
    return {
        name: Aspect(labels=head.labels, multi_label=head.multi_label)
        for name, head in heads.items()
        if "aspect" in head.gives
    }


def write_encoder(
    stage: Path, manifest: Manifest, model: nn.Module, tokenizer: Tokenizer, posts: pd.DataFrame
) -> None:
    log.info("exporting")
    shutil.rmtree(stage, ignore_errors=True)
    stage.mkdir(parents=True)
    texts = posts.text.sample(min(len(posts), _RANGE_SAMPLES), random_state=0).tolist()
    export(model, [encoding.ids[:128] for encoding in tokenizer.encode_batch(texts)], stage / files.ENCODER)
    tokenizer.save(str(stage / files.TOKENIZER), pretty=False)
    files.write_manifest(stage, manifest)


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


def _run_id(recipe: Recipe, posts: pd.DataFrame, tokenizer: Tokenizer) -> str:
    rows = pd.util.hash_pandas_object(
        posts[["text", "weight", *(head.name for head in recipe.declared_heads)]].astype(str), index=False
    )
    settings = recipe.model_dump_json(exclude=_AFTER_FITTING, exclude_defaults=True)
    return hashlib.sha256(f"{settings} {rows.sum()} {tokenizer.to_str()}".encode()).hexdigest()[:12]


def _write_ngrams(stage: Path, posts: pd.DataFrame, heads: list[str]) -> None:
    log.info("fitting n-grams")
    posts = posts.drop_duplicates(["corpus", "text"])
    features = Features(posts.text.tolist(), bits=20)
    tasks = features.model(
        [features.fit(posts[head].to_numpy(), posts.weight.to_numpy(), 4) for head in heads]
    )
    hateful = posts[posts.category.isin(CATEGORIES)] if posts.category.isin(CATEGORIES).any() else posts[:1]
    features = Features(hateful.text.tolist(), bits=17)
    columns = [
        features.fit((hateful.category == each).to_numpy(float), hateful.weight.to_numpy(), 10)
        for each in CATEGORIES
    ]
    files.write_linear(stage / files.NGRAMS, {"tasks": tasks, "categories": features.model(columns)})


def _calibrate(stage: Path, recipe: Recipe, posts: Prepared) -> None:
    log.info("calibrating")
    targets = {
        language: recipe.targets.get(language, recipe.targets.get("all", Targets())) for language in LANGUAGES
    }
    set_defaults(
        stage, posts.dev, targets, pd.concat([posts.train, posts.unlabelled]) if recipe.sieve else None
    )
