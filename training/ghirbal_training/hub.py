"""Pretrained models from the Hugging Face hub or from disk, and the device that they train on."""

from typing import Any

import torch
import transformers
from tokenizers import Tokenizer

from ghirbal.models.pretrained import choose_device, load_pretrained
from ghirbal.settings import Settings

DEVICE = choose_device(Settings.load().device)


def from_hub(auto_class: Any, name: str) -> tuple[Any, Tokenizer]:
    # transformers reports at length on the pre-training heads that an encoder leaves behind.
    transformers.logging.set_verbosity_error()
    model, wrapper = load_pretrained(auto_class, name, dtype=torch.float32)
    tokenizer = wrapper.backend_tokenizer
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return model, tokenizer
