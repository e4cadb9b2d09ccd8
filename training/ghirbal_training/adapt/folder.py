"""Writes an adapted model: the files of the model that it started from, and the correction."""

import shutil
import tempfile
from pathlib import Path

from ghirbal.models.format import folder as files
from ghirbal.models.format.manifest import Corpus, Manifest
from ghirbal_training.adapt.adapt import Adapted
from ghirbal_training.export.folder import RECORD, model_name, publish

_OWN = "own labels"


def write_adapted(source: Path, adapted: Adapted, posts: int, out: Path) -> Manifest:
    """It keeps its name, unless Triton's layout gives it one, so a policy's rules for that name still apply."""
    manifest = files.read_manifest(source)
    own = Corpus(name=_OWN, posts=posts, terms="The platform's own.", credit="Given to ghirbal adapt")
    changes = {
        "name": model_name(out, manifest.name),
        "thresholds": adapted.thresholds,
        "trained_on": (*(corpus for corpus in manifest.trained_on if corpus.name != _OWN), own),
    }
    with tempfile.TemporaryDirectory() as folder:
        stage = Path(folder)
        for name in (*files.CONTENTS, RECORD):
            if (source / name).exists():
                shutil.copyfile(source / name, stage / name)
        adapted.correction.write(stage / files.CORRECTION)
        files.write_manifest(stage, manifest.model_copy(update=changes))
        return publish(stage, out)
