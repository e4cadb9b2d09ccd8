"""The tuned service to beat: XLM-R base in ONNX Runtime, dynamic int8, sorted batches, one thread."""

import logging
import time
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

ENCODER = "FacebookAI/xlm-roberta-base"
_BATCH_SIZES = (8, 16, 32, 64)


def build(folder: Path) -> None:
    """The classifier on top is untrained, which makes no difference to speed."""
    import torch
    from onnxruntime.quantization import QuantType, quantize_dynamic
    from transformers import AutoModelForSequenceClassification

    from ghirbal_training.hub import from_hub

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    model, tokenizer = from_hub(AutoModelForSequenceClassification, ENCODER)
    model.set_attn_implementation("eager")
    folder.mkdir(parents=True, exist_ok=True)
    ids = torch.randint(5, 999, (3, 16))
    sizes = {0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC}
    inputs = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
    program = torch.onnx.export(
        model, kwargs=inputs, dynamic_shapes=dict.fromkeys(inputs, sizes), verbose=False
    )
    graph = program.model_proto
    del graph.graph.value_info[:]
    quantize_dynamic(graph, folder / "model.onnx", weight_type=QuantType.QInt8)
    tokenizer.save(str(folder / "tokenizer.json"))


class Baseline:
    def __init__(self, folder: Path) -> None:
        if not (folder / "tokenizer.json").exists():
            build(folder)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(folder / "model.onnx", options)
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.enable_truncation(512)
        self.batch_size = 16

    def tune(self, texts: list[str]) -> None:
        self.batch_size = max(_BATCH_SIZES, key=lambda size: self._rate(texts, size))

    def rate(self, texts: list[str]) -> float:
        """Posts per CPU-second, from text to logits."""
        return self._rate(texts, self.batch_size)

    def _rate(self, texts: list[str], size: int) -> float:
        began = time.process_time()
        tokens = sorted((encoding.ids for encoding in self._tokenizer.encode_batch_fast(texts)), key=len)
        for start in range(0, len(tokens), size):
            batch = tokens[start : start + size]
            ids = np.array([each + [1] * (len(batch[-1]) - len(each)) for each in batch])
            self._session.run(None, {"input_ids": ids, "attention_mask": (ids != 1).astype(np.int64)})
        return len(texts) / (time.process_time() - began)
