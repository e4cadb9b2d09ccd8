"""Ghirbal's GPU engine against `transformers` in half precision, from text to scores.

python -m benchmarks.gpu MODEL_FOLDER POSTS.txt

`transformers` gets a randomly initialised model of the folder's shape, since speed does not depend on weights,
and the folder's tokenizer. Nothing is downloaded. Agreement with the CPU is checked on the folder's own weights.
"""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
import typer
from transformers import BertConfig, BertForSequenceClassification, PreTrainedTokenizerFast

from ghirbal.models.format import folder as files
from ghirbal.models.local import LocalScorer
from ghirbal.models.nn.readout import Ensemble
from ghirbal.text.normalise import normalise


def main(model: Path, posts: Path, device: str = "cuda") -> None:
    texts = [normalise(line) for line in posts.read_text(encoding="utf-8").splitlines()]
    shape = Ensemble.load(model / files.WEIGHTS).shape
    config = BertConfig(
        vocab_size=shape.vocabulary,
        hidden_size=shape.width,
        num_hidden_layers=shape.layers,
        num_attention_heads=shape.attention_heads,
        intermediate_size=shape.inner_width,
    )
    rival = BertForSequenceClassification(config).to(device, torch.float16).eval()
    tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(model / files.TOKENIZER))
    tokenizer.pad_token = tokenizer.convert_ids_to_tokens(1)

    @torch.inference_mode()
    def theirs(size: int) -> None:
        tokens = sorted(tokenizer(texts, truncation=True, max_length=512).input_ids, key=len)
        batches = (
            tokenizer.pad({"input_ids": tokens[at : at + size]}, return_tensors="pt")
            for at in range(0, len(tokens), size)
        )
        torch.cat([rival(**batch.to(device)).logits.softmax(1) for batch in batches]).cpu()

    def rate(call: Callable[[], object]) -> float:
        call()
        began = time.perf_counter()
        call()
        return len(texts) / (time.perf_counter() - began)

    best, size = max((rate(partial(theirs, size)), size) for size in (64, 128, 256, 512, 1024, 2048))
    scorer, languages = LocalScorer(model, device), ["und"] * len(texts)
    ours = rate(partial(scorer.score, texts, languages))
    print(
        f"transformers, batches of {size}: {best:,.0f} posts/s\nGhirbal: {ours:,.0f} posts/s, {ours / best:.2f} times"
    )
    here, on_cpu = (
        each.score(texts[:500], languages[:500]).probabilities for each in (scorer, LocalScorer(model, "cpu"))
    )
    gaps = np.abs(here - on_cpu)[:, :2]
    print(f"Difference from the int8 CPU scorer's scores: mean {gaps.mean():.4f}, most {gaps.max():.4f}")


if __name__ == "__main__":
    typer.run(main)
