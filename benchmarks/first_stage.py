"""How much of the traffic the first stage would send to a full-size encoder, and how much abuse would reach it.

python -m benchmarks.first_stage --data data [--model DIR]

The cut is the one that `train` would set for an encoder that misses nothing, which is the case that sends on most.
"""

from pathlib import Path

import pandas as pd
import typer

from benchmarks.quality import percent, show
from ghirbal.models.format.folder import find_model
from ghirbal.models.local import LocalScorer
from ghirbal_training.calibration.first_stage import OFFENCE_LOST
from ghirbal_training.data.corpora import held_out
from ghirbal_training.data.labels import RANDOM_SETS
from ghirbal_training.scoring import moderate_posts, moderator_for


def main(data: Path = Path("data"), model: str = "compact") -> None:
    scorer = LocalScorer(find_model(model, Path("triton_repo")), "cpu", encoder="never")
    dev, test = (
        moderate_posts(moderator_for(scorer), held_out(list(RANDOM_SETS), data, split, scorer.manifest.heads))
        for split in ("dev", "test")
    )
    cuts = dev[dev.offensive == 1].groupby("corpus").p_offensive.quantile(OFFENCE_LOST)
    sent = test.p_offensive >= test.corpus.map(cuts)
    kinds = {"all posts": test.index, "harmless": test.offensive == 0, "abuse": test.offensive == 1}
    shares = {kind: sent[rows].groupby(test.corpus).agg(percent) for kind, rows in kinds.items()}
    show("Sent on, %", pd.DataFrame(shares))


if __name__ == "__main__":
    typer.run(main)
