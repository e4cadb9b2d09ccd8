"""Makes the heads' answers agree: a child implies its parent, and never outscores it.

A choice has a label exactly when its parent is true. AlKhamissi and Diab (2022, section 4) correct the
category when the other two heads agree. The two cases that they leave open are settled toward enforcement.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from ghirbal.models.format.manifest import ROOT, Head, Manifest
from ghirbal.schema import Labels


def reconcile_scores(probabilities: np.ndarray, manifest: Manifest) -> np.ndarray:
    """A column for each binary head. Evidence for a head counts for its parent too."""
    names = manifest.binary_heads
    scores = probabilities[:, manifest.binary_columns].astype(np.float64)
    for head in reversed(manifest.heads):
        if head.kind == "binary" and head.parent:
            parent = names.index(head.parent)
            scores[:, parent] = np.maximum(scores[:, parent], scores[:, names.index(head.name)])
    # Short of 1, so that a threshold of 1 means never.
    return scores.round(4).clip(max=0.9999)


def reconcile_labels(
    heads: Sequence[Head], reached: Mapping[str, bool], choices: Mapping[str, Sequence[float]]
) -> Labels:
    """`reached` says which binary heads reached their threshold.

    `choices` holds, for each choice, the probability of "none" and then of each label. Of an offensive post,
    a label that is likelier than "none" makes its parent true.
    """
    labels = Labels({head.name: reached.get(head.name) for head in heads})
    if not any(reached.values()):
        return labels
    for head in reversed(heads):
        if head.kind == "choice":
            none, *named = choices[head.name]
            labels[head.name] = max(named) > none
        if labels[head.name]:
            labels[head.parent or ROOT] = True
    for head in heads:
        if head.kind == "choice":
            labels[head.name] = (
                _likeliest(head, choices[head.name][1:]) if labels[head.parent or ROOT] else None
            )
    return labels


def _likeliest(head: Head, chances: Sequence[float]) -> str:
    """A model that was not trained to choose rates all labels alike, and gets the last, which is "other"."""
    return head.labels[chances.index(max(chances)) if max(chances) > min(chances) else -1]
