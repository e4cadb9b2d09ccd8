"""Turns any Hugging Face sequence classifier into a model folder."""

import tempfile
from pathlib import Path

import pandas as pd
from torch import Tensor, nn
from transformers import AutoModelForSequenceClassification

from ghirbal.errors import GhirbalError
from ghirbal.models.format.architecture import Task
from ghirbal.models.format.folder import write_manifest
from ghirbal.models.format.manifest import CORE_HEADS, Manifest
from ghirbal.models.nn.readout import read_out
from ghirbal.schema import CATEGORIES, LANGUAGES
from ghirbal_training.calibration.defaults import set_defaults
from ghirbal_training.export.folder import model_name, publish, write_encoder
from ghirbal_training.hub import from_hub
from ghirbal_training.recipe import Targets


class _Mapped(nn.Module):
    def __init__(self, classifier: nn.Module, head: Task) -> None:
        super().__init__()
        self.classifier, self.head = classifier, head

    def forward(self, ids: Tensor) -> Tensor:
        return read_out(CORE_HEADS, {"labels": self.head}, {"labels": self.classifier(input_ids=ids).logits})


def import_classifier(source: str, mapping: dict[str, str], dev: pd.DataFrame, out: Path) -> Manifest:
    """`mapping` gives the meaning of each label that is not harmless. `dev` fixes int8 ranges and thresholds."""
    classifier, tokenizer = from_hub(AutoModelForSequenceClassification, source)
    classifier.set_attn_implementation("eager")
    config = classifier.config
    head = _head([config.id2label[at] for at in range(config.num_labels)], mapping, config.problem_type)
    manifest = Manifest(
        name=model_name(out, source),
        encoder=source,
        tasks=head.gives,
        languages=tuple(language for language in LANGUAGES if (dev.language == language).mean() > 0.01),
        # RoBERTa's first two positions are not for text.
        max_tokens=min(getattr(config, "max_position_embeddings", 512), 512) - 2,
    )
    with tempfile.TemporaryDirectory() as folder:
        write_encoder(Path(folder), _Mapped(classifier, head), tokenizer, dev)
        write_manifest(Path(folder), manifest)
        set_defaults(Path(folder), dev, dict.fromkeys(LANGUAGES, Targets()))
        return publish(Path(folder), out)


def _head(labels: list[str], mapping: dict[str, str], problem: str | None) -> Task:
    multi_label = problem == "multi_label_classification" or len(labels) == 1
    meanings = [mapping.get(label, "none") for label in labels]
    if set(mapping) - set(labels) or set(meanings) == {"none"} or not (multi_label or "none" in meanings):
        raise GhirbalError(
            f"Map some of the model's labels, and leave the harmless ones out: {', '.join(labels)}."
        )
    named = set(meanings) & set(CATEGORIES)
    gives = ["offensive", *["hate"] * bool(named or "hate" in meanings), *["category"] * bool(named)]
    if set(meanings) - {"none", "offensive", "hate", *CATEGORIES}:
        raise GhirbalError(f"A label means offensive, hate or one of: {', '.join(CATEGORIES)}.")
    return Task(labels=tuple(labels), multi_label=multi_label, meanings=tuple(meanings), gives=tuple(gives))
