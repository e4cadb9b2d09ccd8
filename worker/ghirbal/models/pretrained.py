"""Networks from the Hugging Face hub or from disk, for translators and for training. Needs torch."""

import os
import pickle
from pathlib import Path
from typing import Any

import torch
from transformers import AutoTokenizer

from ghirbal.errors import GhirbalError


def choose_device(setting: str) -> torch.device:
    if setting == "cuda" and not torch.cuda.is_available():
        raise GhirbalError("The setting 'device' is cuda, but torch finds no GPU.")
    return torch.device("cuda" if setting != "cpu" and torch.cuda.is_available() else "cpu")


def load_pretrained(auto_class: Any, name: Path | str, **options: Any) -> tuple[Any, Any]:
    """The network and its tokenizer. None of the model's own code is run.

    Older models have only `pytorch_model.bin`. With `weights_only`, torch reads tensors from it and nothing else.
    """
    # Otherwise transformers asks an outside service to convert such a model, and sends it the user's token.
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "true")
    try:
        network = auto_class.from_pretrained(name, weights_only=True, trust_remote_code=False, **options)
        return network.eval(), AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    except pickle.UnpicklingError:
        raise GhirbalError(f"Cannot load '{name}': its weights file holds more than tensors.") from None
    except (OSError, ValueError) as error:
        raise GhirbalError(f"Cannot load '{name}': {error}") from None
