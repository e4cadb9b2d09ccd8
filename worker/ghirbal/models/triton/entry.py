"""What makes a folder a Triton model, and the tensors through which it is called.

A request is one JSON document for a whole batch, because Triton and its client both pack a tensor of
strings one element at a time, in Python.
"""

from pathlib import Path

REQUEST, ANSWER, PROBABILITIES = "REQUEST", "ANSWER", "PROBABILITIES"

# Triton gives its own faults and a model's the same status, so a model's errors begin with these words.
MODEL_FAILED = "The model failed"
NOT_BUILT = "The model is not built"

CONFIG = f"""\
# Written by ghirbal.models.triton.entry, the same for every model.
backend: "python"

# Counts requests, each of which holds many texts. Those that arrive while the model is busy are merged.
max_batch_size: 16
dynamic_batching {{}}

input {{ name: "{REQUEST}" data_type: TYPE_STRING dims: [1] }}
output {{ name: "{ANSWER}" data_type: TYPE_STRING dims: [1] }}
output {{ name: "{PROBABILITIES}" data_type: TYPE_FP32 dims: [-1, -1] }}

# The model takes a GPU by itself when there is one. KIND_GPU would not load without.
instance_group {{ kind: KIND_CPU count: 1 }}
"""

MODEL = """\
from ghirbal.models.triton_server import ServedModel


class TritonPythonModel(ServedModel):
    pass
"""


def write_entry(folder: Path) -> bool:
    """Adds what Triton needs, and is absent, if `folder` is REPOSITORY/NAME/VERSION. Says whether it is."""
    folder = folder.resolve()
    if not folder.name.isdecimal():
        return False
    folder.mkdir(parents=True, exist_ok=True)
    for path, text in {folder.parent / "config.pbtxt": CONFIG, folder / "model.py": MODEL}.items():
        if not path.exists():
            path.write_text(text, encoding="utf-8")
    return True
