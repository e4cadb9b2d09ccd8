"""Runs a full-size model on a GPU, in half precision, as CUDA graphs over a few fixed shapes."""

import threading
from bisect import bisect_left
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ghirbal.errors import GhirbalError
from ghirbal.models.format.manifest import Manifest
from ghirbal.models.nn.readout import Ensemble

_LENGTHS = (8, 16, 24, 32, 40, 48, 64, 80, 96, 128, 192, 256, 384, 512)
# Tokens in a batch: the last fills the GPU, and the others spare a short queue from paying for it.
_BUDGETS = (512, 2048, 8192, 16384)
_PADDING = -1


class GpuEngine:
    """Launches return at once, so the next chunk is tokenised while the GPU works on this one.

    On `device="cpu"` the same batching runs in full precision and without graphs, which is how tests reach it.
    """

    chunk = 4096

    def __init__(self, weights: Path, manifest: Manifest, device: str = "cuda") -> None:
        self._device = torch.device(device)
        on_gpu = self._device.type == "cuda"
        if on_gpu and not torch.cuda.is_available():
            raise GhirbalError("The setting 'device' is cuda, but torch finds no GPU.")
        # fp16 keeps three more bits than bf16 at the same speed, and BERT's states stay within its range.
        self._model = Ensemble.load(weights).to(self._device, torch.float16 if on_gpu else torch.float32)
        self._width = manifest.width
        self._lengths = [length for length in _LENGTHS if length < manifest.max_tokens] + [
            manifest.max_tokens
        ]
        self._rows = {length: [max(1, budget // length) for budget in _BUDGETS] for length in self._lengths}
        self._lock = threading.Lock()
        self._graphs: dict[tuple[int, ...], Callable[[Tensor], Tensor]] = {}
        if on_gpu:
            # Largest first, so that the smaller graphs fit in the memory that it leaves in the pool.
            self._pool, self._side = torch.cuda.graph_pool_handle(), torch.cuda.Stream()
            shapes = {(rows, length) for length in self._lengths for rows in self._rows[length]}
            for shape in sorted(shapes, key=lambda shape: -shape[0] * shape[1]):
                self._graphs[shape] = self._record(shape)

    @torch.no_grad()
    def run(self, chunks: Iterable[list[list[int]]]) -> np.ndarray:
        places: list[int] = []
        answers = []
        waiting: dict[int, list[tuple[int, list[int]]]] = {length: [] for length in self._lengths}

        def launch(length: int) -> None:
            rows, texts = zip(*waiting[length], strict=True)
            waiting[length] = []
            places.extend(rows)
            answers.append(self._launch(texts, length))

        with self._lock:
            for row, ids in enumerate(chain.from_iterable(chunks)):
                length = self._lengths[bisect_left(self._lengths, len(ids))]
                waiting[length].append((row, ids))
                if len(waiting[length]) == self._rows[length][-1]:
                    launch(length)
            for length in [length for length in self._lengths if waiting[length]]:
                launch(length)
            logits = np.empty((len(places), self._width), np.float32)
            if places:
                logits[places] = torch.cat(answers).cpu().numpy()
        return logits

    def _launch(self, texts: tuple[list[int], ...], length: int) -> Tensor:
        sizes = self._rows[length]
        rows = sizes[bisect_left(sizes, len(texts))] if self._graphs else len(texts)
        ids = torch.full((rows, length), _PADDING, dtype=torch.int32, pin_memory=bool(self._graphs))
        real = np.arange(length) < np.array([len(text) for text in texts])[:, None]
        ids.numpy()[: len(texts)][real] = np.fromiter(chain.from_iterable(texts), np.int32)
        return self._graphs.get((rows, length), self._forward)(ids)[: len(texts)]

    def _forward(self, ids: Tensor) -> Tensor:
        # A row that is all padding keeps its first place, so that attention always has something to look at.
        mask = (ids != _PADDING) | (torch.arange(ids.shape[1], device=ids.device) == 0)
        return self._model(ids.clamp(min=0), mask)

    @torch.no_grad()
    def _record(self, shape: tuple[int, int]) -> Callable[[Tensor], Tensor]:
        ids = torch.zeros(shape, dtype=torch.int32, device=self._device)
        # Libraries allocate on first use, which a graph cannot record: torch asks for a run on a side stream.
        side = self._side
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            self._forward(ids)
        torch.cuda.current_stream().wait_stream(side)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, self._pool, side):
            logits = self._forward(ids)

        def replay(batch: Tensor) -> Tensor:
            ids.copy_(batch, non_blocking=True)
            graph.replay()
            return logits.clone()

        return replay
