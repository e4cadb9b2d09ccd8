"""The shape of a network: all that is needed, with its weights, to build it again."""

from typing import Literal

from ghirbal.models.format.manifest import Part
from ghirbal.schema import Category

Meaning = Literal["none", "offensive", "hate"] | Category
Output = Literal["offensive", "hate", "category", "aspect"]
HeadKind = Literal["mlp", "dense", "lstm", "cnn", "lstm-cnn", "bilstm-cnn"]
Pooling = Literal["first", "mean"]


class Head(Part):
    """One task. `meanings` reads each label in Ghirbal's terms, for the outputs that the head `gives`."""

    labels: tuple[str, ...]
    multi_label: bool = False
    meanings: tuple[Meaning, ...] = ()
    gives: tuple[Output, ...] = ()


class Architecture(Part):
    """A BERT-style encoder under its heads. With no layers it is a plain embedding table."""

    vocabulary: int
    positions: int
    width: int
    layers: int
    attention_heads: int
    inner_width: int
    epsilon: float
    pooling: Pooling
    head_kind: HeadKind
    heads: dict[str, Head]
    # For each member of an ensemble, the heads that it answers for.
    members: tuple[tuple[str, ...], ...] = ()
