"""Runs an exported int8 encoder on the CPU."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnxruntime

from ghirbal.models.format.manifest import Manifest

# Enough rows to keep the int8 kernels busy, and few enough that a layer's states stay in the core's cache.
_BATCH_TOKENS = 384
# The fused kernel is not vectorised, and takes six times as long as the two that it replaces.
_SLOW_FUSIONS = ["SkipLayerNormFusion"]


def open_session(path: Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.enable_mem_pattern = False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(
        path, options, ["CPUExecutionProvider"], disabled_optimizers=_SLOW_FUSIONS
    )


class CpuEngine:
    """Only texts of one length share a batch: nothing is padded, and no score depends on its neighbours."""

    chunk = 4096

    def __init__(self, path: Path, manifest: Manifest, threads: int) -> None:
        self._session = open_session(path, threads)
        self._width = manifest.width

    def run(self, chunks: Iterable[list[list[int]]]) -> np.ndarray:
        tokens = [ids for chunk in chunks for ids in chunk]
        by_length = defaultdict(list)
        for row, ids in enumerate(tokens):
            by_length[len(ids)].append(row)
        logits = np.empty((len(tokens), self._width), np.float32)
        for length, rows in by_length.items():
            size = max(1, _BATCH_TOKENS // length)
            for start in range(0, len(rows), size):
                batch = rows[start : start + size]
                logits[batch] = self._session.run(None, {"ids": np.array([tokens[row] for row in batch])})[0]
        return logits
