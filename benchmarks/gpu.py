"""Ghirbal's GPU engine against `transformers` with an encoder of the same shape, from text to scores.

python -m benchmarks.gpu POSTS.txt [--model DIR]

Without a model, the encoder has XLM-R base's shape and tokenizer and random weights, behind the bundled first stage.
With one, its scores on the GPU are also compared with those on the CPU.
"""

import shutil
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import typer
from transformers import AutoConfig, AutoTokenizer

from benchmarks.baseline import ENCODER
from benchmarks.gpu_baseline import GpuBaseline
from benchmarks.traffic import repeated
from ghirbal.models.engines.encoding import TextEncoder
from ghirbal.models.format import folder as files
from ghirbal.models.format.architecture import Architecture
from ghirbal.models.local import LocalScorer
from ghirbal.models.nn.readout import Ensemble
from ghirbal.schema import LANGUAGES
from ghirbal.text.normalise import normalise
from ghirbal_training.recipe import load_recipe

_BATCH_SIZES = (128, 256, 512, 1024)
_COMPARED_POSTS = 1000


def main(posts: Path, model: Path | None = None, count: int = 200_000, encoder: str = ENCODER) -> None:
    texts = repeated([normalise(line) for line in posts.read_text(encoding="utf-8").splitlines()], count)
    with tempfile.TemporaryDirectory() as scratch:
        _time(model or _untrained(encoder, Path(scratch)), texts)
    if model:
        _compare(model, texts[:_COMPARED_POSTS])


def _time(folder: Path, texts: list[str]) -> None:
    few = texts[: len(texts) // 10]
    baseline = GpuBaseline(Ensemble.load(folder / files.WEIGHTS).shape, folder / files.TOKENIZER)
    rates = {}

    def best(name: str, rate_at: Callable[[int], float]) -> None:
        rate, size = max((rate_at(size), size) for size in _BATCH_SIZES)
        rates[f"transformers, {name}, batches of {size}"] = rate

    def with_loaders(size: int) -> float:
        return _rate(partial(baseline.fed_by, baseline.loaders(size, texts)), texts)

    best("one process", lambda size: _rate(partial(baseline.in_one_process, size, few), few))
    baseline.compile()
    best("compiled, with loaders", with_loaders)
    rivals = list(rates.values())

    manifest = files.open_manifest(folder)
    languages = [manifest.encoder_languages[0]] * len(texts)
    encoder = TextEncoder(folder, manifest, "cuda", 1)
    rates["Ghirbal, the encoder"] = _rate(partial(encoder.logits, texts, languages), texts)
    scorer = LocalScorer(folder, "cuda")
    rates["Ghirbal, with the first stage"] = _rate(partial(scorer.score, few, languages[: len(few)]), few)
    for name, rate in rates.items():
        print(f"{name:<55}{rate:>9,.0f} posts/s ", *(f"{rate / rival:5.2f}" for rival in rivals))


def _rate(call: Callable[[], object], texts: list[str]) -> float:
    call()
    began = time.perf_counter()
    call()
    return len(texts) / (time.perf_counter() - began)


def _compare(folder: Path, texts: list[str]) -> None:
    languages = [files.read_manifest(folder).encoder_languages[0]] * len(texts)
    here, on_cpu = (
        LocalScorer(folder, device, encoder="always").score(texts, languages).probabilities
        for device in ("cuda", "cpu")
    )
    gaps = np.abs(here - on_cpu)[:, :2]
    print(f"Difference from the int8 CPU scorer's scores: mean {gaps.mean():.4f}, most {gaps.max():.4f}")


def _untrained(encoder: str, folder: Path) -> Path:
    recipe, config = load_recipe("xlmr"), AutoConfig.from_pretrained(encoder)
    shape = Architecture(
        vocabulary=config.vocab_size,
        positions=512,
        width=config.hidden_size,
        layers=config.num_hidden_layers,
        attention_heads=config.num_attention_heads,
        inner_width=config.intermediate_size,
        epsilon=config.layer_norm_eps,
        pooling=recipe.pooling,
        head_kind=recipe.head,
        heads=recipe.trained_tasks,
        declared=recipe.declared_heads,
        members=(tuple(recipe.trained_tasks),),
    )
    shutil.copytree(files.BUNDLED / "compact", folder, dirs_exist_ok=True)
    Ensemble(shape).save(folder / files.WEIGHTS)
    AutoTokenizer.from_pretrained(encoder).backend_tokenizer.save(str(folder / files.TOKENIZER))
    files.update_manifest(folder, encoder=encoder, encoder_languages=LANGUAGES, max_tokens=shape.positions)
    return folder


if __name__ == "__main__":
    typer.run(main)
