"""What the scores at which Perspective's users act mean here: precision and recall for each attribute.

python -m benchmarks.perspective CORPUS_OR_FILE... [--data data] [--split dev] [--model DIR]

A file needs `text`, and a column of 0 and 1 for each head that is to be measured.
"""

from pathlib import Path

import pandas as pd
import typer

from ghirbal import Moderator
from ghirbal.api.perspective.attributes import ATTRIBUTES, Attribute
from ghirbal.cli.options import load_settings
from ghirbal_training.data.corpora import held_out
from ghirbal_training.scoring import heads_of, moderate_posts

THRESHOLDS = (0.7, 0.8, 0.9)


def main(corpora: list[str], data: Path = Path("data"), split: str = "test", model: str = "compact") -> None:
    moderator = Moderator(load_settings(model=model))
    scored = moderate_posts(moderator, held_out(corpora, data, split, heads_of(moderator)))
    for corpus, posts in scored.groupby("corpus", sort=False):
        print(f"{corpus}: precision/recall % at {', '.join(map(str, THRESHOLDS))}")
        for name, attribute in ATTRIBUTES.items():
            print(f"  {name:<19}{_figures(attribute, posts)}")


def _figures(attribute: Attribute, posts: pd.DataFrame) -> str:
    """The attribute's rule gives the truth from the labels as it gives the score from the scores."""
    columns = [f"p_{head}" for head in attribute.heads]
    if not set(columns) <= set(posts.columns):
        return "the model lacks its heads"
    labels = posts[list(attribute.heads)]
    # A missing label matters only where it could change the truth.
    least, most = (labels.fillna(guess).apply(lambda row: attribute.rule(*row), axis=1) for guess in (0, 1))
    posts, truth = posts[least == most], least[least == most] == 1
    if not truth.any():
        return "no post has the label"
    scores = posts[columns].apply(lambda row: attribute.rule(*row), axis=1)
    cells = []
    for threshold in THRESHOLDS:
        flagged = scores >= threshold
        right = posts.weight[flagged & truth].sum()
        precision = f"{100 * right / posts.weight[flagged].sum():.0f}" if flagged.any() else "-"
        cells.append(f"{precision:>3}/{100 * right / posts.weight[truth].sum():<5.0f}")
    return f"{''.join(cells)} ({truth.sum():,} of {len(posts):,} posts)"


if __name__ == "__main__":
    typer.run(main)
