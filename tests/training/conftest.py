"""A tiny encoder and a made-up, model-labelled corpus that it can learn in a few seconds."""

import json
import random

import pytest
import torch
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from transformers import BertConfig, BertForMaskedLM, PreTrainedTokenizerFast
from typer.testing import CliRunner

from ghirbal.cli import app

SENTENCE = "we like the new park and our train was on time today so thank you very much for coming"
PLAIN = SENTENCE.split()
SIGNS = {"none": [], "offensive": ["blorp"], "race": ["blorp", "zarg"], "gender": ["blorp", "quux"]}
TINY = {"num_hidden_layers": 2, "hidden_size": 32, "num_attention_heads": 2, "intermediate_size": 64}


def ghirbal(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoder")
    words = ["[PAD]", "[UNK]", "[CLS]", "[MASK]", *dict.fromkeys(PLAIN), "blorp", "zarg", "quux"]
    tokenizer = Tokenizer(models.WordLevel({word: at for at, word in enumerate(words)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.TemplateProcessing("[CLS] $A", special_tokens=[("[CLS]", 2)])
    PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, pad_token="[PAD]", mask_token="[MASK]"
    ).save_pretrained(folder)
    torch.manual_seed(0)
    BertForMaskedLM(BertConfig(vocab_size=len(words), initializer_range=0.1, **TINY)).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    rng, path = random.Random(0), tmp_path_factory.mktemp("corpus") / "posts.jsonl"
    with path.open("w") as file:
        for _ in range(3000):
            kind = rng.choice(["none", "none", *SIGNS])
            words = rng.choices(PLAIN, k=rng.randint(4, 9)) + SIGNS[kind]
            rng.shuffle(words)
            hate = kind in ("race", "gender")
            row = {"offensive": int(kind != "none"), "hate": int(hate), "category": kind if hate else None}
            print(json.dumps({"text": " ".join(words)} | row), file=file)
    return path


@pytest.fixture(scope="session")
def trained(tmp_path_factory, encoder, corpus):
    """AraHS with a grid, further tuning and an ensemble, and the bundled model's n-grams and sieve."""
    folder = tmp_path_factory.mktemp("trained")
    keys = "batch_size=32", "rate=[3e-3, 1e-3]", "epochs=3", "checks_per_epoch=1", "ensemble=1", "sieve=true"
    ghirbal(
        *("train", "arahs", "--encoder", encoder, "--corpus", corpus, "--data", folder),
        *("--out", folder / "repository/ours/1", "--checkpoints", folder / "checkpoints"),
        *(word for key in (*keys, 'pooling="mean"', 'baselines=["svm"]') for word in ("--set", key)),
    )
    return folder / "repository/ours/1"
