"""`unitary/toxic-bert` as Detoxify runs it: torch in full precision, on one padded batch at a time."""

import time

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

MODEL = "unitary/toxic-bert"
_BATCH = 16


class Detoxify:
    """Texts of like length share a batch, as a careful user would arrange."""

    def __init__(self) -> None:
        torch.set_num_threads(1)
        self._tokenizer = AutoTokenizer.from_pretrained(MODEL)
        self._model = AutoModelForSequenceClassification.from_pretrained(MODEL, use_safetensors=True).eval()

    @torch.no_grad()
    def toxicity(self, texts: list[str]) -> list[float]:
        ordered, scores = sorted(set(texts), key=len), {}
        for start in range(0, len(ordered), _BATCH):
            batch = ordered[start : start + _BATCH]
            logits = self._model(
                **self._tokenizer(batch, return_tensors="pt", truncation=True, padding=True)
            ).logits
            scores |= dict(zip(batch, logits[:, 0].sigmoid().tolist(), strict=True))
        return [scores[text] for text in texts]

    def rate(self, texts: list[str]) -> float:
        """Posts per CPU-second."""
        began = time.process_time()
        self.toxicity(texts)
        return len(texts) / (time.process_time() - began)
