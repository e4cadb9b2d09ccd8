"""Contextual word augmentation: a masked language model proposes another word in place of one."""

import random

import torch
from transformers import AutoModelForMaskedLM, AutoTokenizer

from ghirbal_training.hub import DEVICE, from_hub

_BATCH = 32
_CANDIDATES = 10


@torch.no_grad()
def substitute_words(texts: list[str], language_model: str, rng: random.Random) -> list[str]:
    model = from_hub(AutoModelForMaskedLM, language_model)[0].to(DEVICE)
    tokenizer = AutoTokenizer.from_pretrained(language_model)
    masked = []
    for words in (text.split() for text in texts):
        words[rng.randrange(min(len(words), 20))] = tokenizer.mask_token
        masked.append(" ".join(words))
    filled = []
    for start in range(0, len(masked), _BATCH):
        batch = masked[start : start + _BATCH]
        inputs = tokenizer(batch, padding=True, truncation=True, return_tensors="pt").to(DEVICE)
        places = (inputs.input_ids == tokenizer.mask_token_id).int().argmax(1)
        # The vocabulary-wide output layer is most of the cost, and is needed only at the mask.
        hook = model.get_output_embeddings().register_forward_pre_hook(
            lambda _, states, places=places: (states[0][torch.arange(len(places)), places],)
        )
        likeliest = model(**inputs).logits.topk(_CANDIDATES).indices.tolist()
        hook.remove()
        for text, candidates in zip(batch, likeliest, strict=True):
            words = [
                word
                for word in tokenizer.batch_decode([[each] for each in candidates])
                if word.strip().isalpha()
            ]
            filled.append(text.replace(tokenizer.mask_token, rng.choice(words or [""])))
    return filled
