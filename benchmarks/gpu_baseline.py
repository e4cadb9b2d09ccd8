"""The `transformers` set-ups to beat on a GPU: half precision, fused attention and sorted batches."""

from collections.abc import Iterable
from functools import partial
from itertools import chain
from pathlib import Path

import torch
from torch.utils.data import DataLoader
from transformers import BertConfig, BertForSequenceClassification, PreTrainedTokenizerFast

from ghirbal.models.format.architecture import Architecture

_LOADERS = 8
_POSTS_SORTED_BY_A_LOADER = 4096

Batch = dict[str, torch.Tensor]


class GpuBaseline:
    """Its weights are random, which makes no difference to speed."""

    def __init__(self, shape: Architecture, tokenizer: Path) -> None:
        config = BertConfig(
            vocab_size=shape.vocabulary,
            hidden_size=shape.width,
            num_hidden_layers=shape.layers,
            num_attention_heads=shape.attention_heads,
            intermediate_size=shape.inner_width,
        )
        with torch.device("cuda"):
            self._model = BertForSequenceClassification(config).half().eval()
        self._tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(tokenizer))
        self._tokenizer.pad_token = self._tokenizer.convert_ids_to_tokens(1)

    def compile(self) -> None:
        for layer in self._model.bert.encoder.layer:
            layer.compile(dynamic=True)

    def in_one_process(self, size: int, texts: list[str]) -> torch.Tensor:
        return self._scores(self._batches(size, texts))

    def loaders(self, size: int, texts: list[str]) -> DataLoader:
        """Other processes tokenise and pad, so that the GPU need not wait. They are kept between runs."""
        step = _POSTS_SORTED_BY_A_LOADER
        return DataLoader(
            [texts[at : at + step] for at in range(0, len(texts), step)],
            batch_size=None,
            collate_fn=partial(self._all_batches, size),
            num_workers=_LOADERS,
            persistent_workers=True,
            pin_memory=True,
        )

    def fed_by(self, loaders: DataLoader) -> torch.Tensor:
        return self._scores(chain.from_iterable(loaders))

    def _batches(self, size: int, texts: list[str]) -> Iterable[Batch]:
        tokens = sorted(self._tokenizer(texts, truncation=True, max_length=512).input_ids, key=len)
        for at in range(0, len(tokens), size):
            # Through numpy, which is several times as fast as asking for tensors.
            padded = self._tokenizer.pad({"input_ids": tokens[at : at + size]}, return_tensors="np")
            yield {name: torch.from_numpy(array) for name, array in padded.items()}

    def _all_batches(self, size: int, texts: list[str]) -> list[Batch]:
        return list(self._batches(size, texts))

    @torch.inference_mode()
    def _scores(self, batches: Iterable[Batch]) -> torch.Tensor:
        scores = []
        for batch in batches:
            inputs = {name: tensor.cuda(non_blocking=True) for name, tensor in batch.items()}
            scores.append(self._model(**inputs).logits.softmax(1))
        return torch.cat(scores).cpu()
