"""The shape of a network: all that is needed, with its weights, to build it again."""

from typing import Literal

from ghirbal.models.format.manifest import CORE_HEADS, Head, Part

ClassifierKind = Literal["mlp", "dense", "lstm", "cnn", "lstm-cnn", "bilstm-cnn"]
Pooling = Literal["first", "mean"]


class Task(Part):
    """What one classifier is trained to tell apart.

    `meanings` reads each label as "none", a binary head or a choice's label. `gives` names the heads that the
    task can answer, and "aspect" if its labels are also reported as they are.
    """

    labels: tuple[str, ...]
    multi_label: bool = False
    meanings: tuple[str, ...] = ()
    gives: tuple[str, ...] = ()


class Architecture(Part):
    """A BERT-style encoder under a classifier for each task. With no layers it is a plain embedding table.

    Stored weights fix the names: `heads` holds the tasks, and `declared` the manifest's heads.
    """

    vocabulary: int
    positions: int
    width: int
    layers: int
    attention_heads: int
    # Where some have been pruned, the rest no longer share the whole width between them.
    attention_head_width: int | None = None
    inner_width: int
    # Where the last layer's differs from the others'.
    last_inner_width: int | None = None
    epsilon: float
    pooling: Pooling
    head_kind: ClassifierKind
    heads: dict[str, Task]
    declared: tuple[Head, ...] = CORE_HEADS
    # For each member of an ensemble, the tasks that it answers for.
    members: tuple[tuple[str, ...], ...] = ()
