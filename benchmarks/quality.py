"""The model card's figures: the default settings on test splits.

python -m benchmarks.quality --data data [--split dev] [--model DIR]
"""

import random
from pathlib import Path

import typer

from ghirbal import Moderator
from ghirbal.cli.options import load_settings
from ghirbal.models.format.folder import find_model
from ghirbal.models.local import LocalScorer
from ghirbal_training.data.corpora import held_out
from ghirbal_training.evaluation.evaluate import evaluate
from ghirbal_training.scoring import moderate_posts

LABELLED = ["osact5", "osact4", "thsab", "lhsab", "arabizi-offensive", "olid", "dynahate", "ftr"]
ORDINARY = ["tweeteval-emoji", "tsac-positive", "tunizi-positive", "arabic-tweets", "french-sentiment"]
TEST_ONLY = ["offenseval2020", "hatecheck"]


def main(data: Path = Path("data"), split: str = "test", model: str = "compact") -> None:
    settings = load_settings(model=model)
    moderator = Moderator(settings)
    posts = held_out(LABELLED + ORDINARY + TEST_ONLY * (split == "test"), data, split)
    for group in (each for each in evaluate(moderator, posts)["groups"] if each["language"] == "all"):
        print(f"{group['corpus']}, {group['posts']} posts")
        for task, figures in group["tasks"].items():
            print(f"  {task}: macro-F1 {figures['macro_f1']} {figures['interval']}")
        print(
            "  flagged/removed %:",
            "; ".join(
                f"{kind} {each['flagged']}/{each['removed']}" for kind, each in group["actions"].items()
            ),
        )

    rng, friendly = random.Random(0), posts.raw[posts.corpus == "tsac-positive"].tolist()
    abusive = posts[(posts.offensive == 1) & posts.corpus.isin(["osact5", "olid"])].raw.tolist()
    long_posts = [rng.sample(friendly, 40) for _ in range(300)]
    buried = [[*parts[:20], rng.choice(abusive), *parts[20:]] for parts in long_posts]
    for name, texts in (
        ("40 friendly posts joined", long_posts),
        ("the same around an offensive one", buried),
    ):
        actions = [each.action for each in moderator.moderate(" ".join(parts) for parts in texts)]
        print(f"{name}: {100 - 100 * actions.count('allow') / len(actions):.1f}% flagged")

    whole = LocalScorer(find_model(model, settings.model_repository), sieve=False)
    hate = posts[posts.hate == 1]
    with_sieve, without = (
        moderate_posts(each, hate).action != "allow"
        for each in (moderator, Moderator(settings, scorers={model: whole}))
    )
    for corpus, rows in hate[without].groupby("corpus"):
        print(f"hate that the sieve loses, {corpus}: {(~with_sieve[rows.index]).sum()} of {len(rows)}")


if __name__ == "__main__":
    typer.run(main)
