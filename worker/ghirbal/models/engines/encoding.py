"""Text to logits: a model's own rewriting, its tokenizer, and whichever engine the device calls for."""

import importlib.util
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
from tokenizers import Tokenizer

from ghirbal.errors import GhirbalError
from ghirbal.models.format import folder as files
from ghirbal.models.format.manifest import Manifest
from ghirbal.text.rewriting import Rewriter

Tokens = list[list[int]]


class Engine(Protocol):
    chunk: int

    def run(self, chunks: Iterable[Tokens]) -> np.ndarray:
        """A row of logits for each list of ids. Chunks are tokenised as they are drawn."""


class TextEncoder:
    def __init__(self, folder: Path, manifest: Manifest, device: str, threads: int) -> None:
        self._manifest = manifest
        self._rewriter = Rewriter(manifest.normalisation, files.read_spelling(folder))
        self._tokenizer = Tokenizer.from_file(str(folder / files.TOKENIZER))
        self._tokenizer.encode_special_tokens = True
        self._tokenizer.enable_truncation(manifest.max_tokens, stride=manifest.max_tokens // 8)
        self.engine = _engine(folder, manifest, device, threads)

    def logits(self, texts: Sequence[str], languages: Sequence[str]) -> np.ndarray:
        """A text with more tokens than the encoder takes is read in parts, and the worst part answers."""
        texts = self._rewriter.rewrite(texts, languages)
        parts: list[int] = []

        def chunks() -> Iterator[Tokens]:
            for start in range(0, len(texts), self.engine.chunk):
                tokens = []
                for encoding in self._tokenizer.encode_batch_fast(texts[start : start + self.engine.chunk]):
                    rest = encoding.overflowing
                    parts.append(1 + len(rest))
                    tokens += [encoding.ids, *(each.ids for each in rest)]
                yield tokens

        logits = self.engine.run(chunks())
        if len(logits) == len(texts):
            return logits
        worst, binary = [], self._manifest.binary_columns
        for rows in np.split(logits, np.cumsum(parts)[:-1]):
            worst.append(rows[rows[:, self._manifest.columns["hate"].start].argmax()].copy())
            worst[-1][binary] = rows[:, binary].max(0)
        return np.array(worst)


def _engine(folder: Path, manifest: Manifest, device: str, threads: int) -> Engine:
    has_weights = (folder / files.WEIGHTS).exists()
    if has_weights and (device == "cuda" or (device == "auto" and _has_gpu())):
        try:
            from ghirbal.models.engines.gpu import GpuEngine

            return GpuEngine(folder / files.WEIGHTS, manifest)
        except (ImportError, RuntimeError) as error:
            raise GhirbalError(
                f"{manifest.name} cannot start on the GPU, which needs the gpu extra: {error}"
            ) from None
    from ghirbal.models.engines.cpu import CpuEngine

    return CpuEngine(folder / files.ENCODER, manifest, threads)


def _has_gpu() -> bool:
    # Importing torch takes seconds, so first look for NVIDIA's driver, or WSL's.
    if (
        not any(Path(path).exists() for path in ("/proc/driver/nvidia", "/dev/dxg"))
        or importlib.util.find_spec("torch") is None
    ):
        return False
    import torch

    return torch.cuda.is_available()
