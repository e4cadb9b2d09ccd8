"""Pretrained models from the Hugging Face hub or from disk, and the device that they train on."""

from typing import Any

import torch
import transformers
from tokenizers import Tokenizer
from transformers import AutoTokenizer

from ghirbal.errors import GhirbalError

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def from_hub(auto_class: Any, name: str) -> tuple[Any, Tokenizer]:
    """Only safetensors are read: nothing is ever unpickled."""
    # transformers reports at length on the pre-training heads that an encoder leaves behind.
    transformers.logging.set_verbosity_error()
    try:
        model = auto_class.from_pretrained(name, use_safetensors=True, dtype=torch.float32).eval()
        tokenizer = AutoTokenizer.from_pretrained(name).backend_tokenizer
    except (OSError, ValueError) as error:
        raise GhirbalError(f"Cannot load '{name}': {error}") from None
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return model, tokenizer
