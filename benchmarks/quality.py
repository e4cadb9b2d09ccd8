"""The model card's figures: the default settings on test splits.

python -m benchmarks.quality --data data [--split dev] [--model DIR] [--detoxify]
"""

import random
import tempfile
from pathlib import Path

import pandas as pd
import typer
from sklearn.metrics import roc_auc_score

from ghirbal import Moderator
from ghirbal.cli.options import load_settings
from ghirbal_training.data.corpora import held_out
from ghirbal_training.data.labels import RANDOM_SETS
from ghirbal_training.evaluation.evaluate import evaluate
from ghirbal_training.scoring import heads_of, moderate_posts

BENCHMARKS = ["osact5", "osact4", "thsab", "dangerous", "olid", "mlma-fr", "ftr"]
TEST_ONLY = ["offenseval2020", "hatecheck"]
FALSE_ALARMS = (0.01, 0.05, 0.15)


def main(
    data: Path = Path("data"), split: str = "test", model: str = "compact", detoxify: bool = False
) -> None:
    moderator = Moderator(load_settings(model=model))
    names = [*RANDOM_SETS, "mined", "written", *BENCHMARKS, *TEST_ONLY * (split == "test")]
    posts = held_out(names, data, split, heads_of(moderator))
    everyday, picked = posts[posts.kind == "random"], posts[posts.corpus.isin(["mined", "written"])]

    scored = moderate_posts(moderator, everyday)
    show("Unselected posts, by default", actions(scored))
    with tempfile.TemporaryDirectory() as folder:
        for rate in FALSE_ALARMS:
            (policy := Path(folder, "policy.toml")).write_text(f"false_alarms = {rate}")
            under_policy = Moderator(load_settings(model=model, policy=policy))
            show(f"With false_alarms = {rate}", actions(moderate_posts(under_policy, everyday)))

    threats = pd.concat([scored, moderate_posts(moderator, picked)]).query("threat == 1")
    origin = threats.corpus.map({"written": "model-written"}).fillna("real")
    show(
        "Threats flagged",
        (threats.action != "allow").groupby([origin, threats.language]).agg(["size", percent]),
    )

    benchmarks = posts[posts.corpus.isin(BENCHMARKS + TEST_ONLY)]
    for group in (each for each in evaluate(moderator, benchmarks)["groups"] if each["language"] == "all"):
        print(f"\n{group['corpus']}, {group['posts']} posts")
        for task, figures in group["tasks"].items():
            print(f"  {task}: macro-F1 {figures['macro_f1']} {figures['interval']}")
        shares = (f"{kind} {each['flagged']}/{each['removed']}" for kind, each in group["actions"].items())
        print("  flagged/removed %:", "; ".join(shares))

    long_posts(moderator, everyday)
    if detoxify:
        beside_detoxify(
            moderator, posts[posts.corpus.isin(["olid", "random-english"])].dropna(subset="offensive")
        )


def actions(scored: pd.DataFrame) -> pd.DataFrame:
    harmless, abuse = (scored[scored.offensive == label].groupby("corpus").action for label in (0, 1))
    return pd.DataFrame(
        {
            "harmless": harmless.size(),
            "flagged %": harmless.agg(lambda action: percent(action != "allow")),
            "removed %": harmless.agg(lambda action: percent(action == "remove")),
            "abuse": abuse.size(),
            "caught %": abuse.agg(lambda action: percent(action != "allow")),
            "abuse removed %": abuse.agg(lambda action: percent(action == "remove")),
        }
    )


def long_posts(moderator: Moderator, everyday: pd.DataFrame) -> None:
    rng, tunisian = random.Random(0), everyday[everyday.corpus.isin(["random-tunisian", "random-arabizi"])]
    harmless, abusive = (tunisian.raw[tunisian.offensive == label].tolist() for label in (0, 1))
    joined = [rng.sample(harmless, 40) for _ in range(300)]
    buried = [[*parts[:20], rng.choice(abusive), *parts[20:]] for parts in joined]
    print()
    for name, texts in (("40 harmless posts joined", joined), ("The same around an abusive one", buried)):
        decisions = moderator.moderate(" ".join(parts) for parts in texts)
        print(f"{name}: {percent(pd.Series([each.action != 'allow' for each in decisions]))}% flagged")


def beside_detoxify(moderator: Moderator, posts: pd.DataFrame) -> None:
    from benchmarks.detoxify import Detoxify

    scored = moderate_posts(moderator, posts).assign(toxic_bert=Detoxify().toxicity(posts.raw.tolist()))
    areas = {
        corpus: {
            name: 100 * roc_auc_score(rows.offensive, rows[name]) for name in ("p_offensive", "toxic_bert")
        }
        for corpus, rows in scored.groupby("corpus")
    }
    show("Area under the ROC curve", pd.DataFrame(areas).T.round(1))


def percent(truths: pd.Series) -> float:
    return round(100 * truths.mean(), 2)


def show(title: str, table: pd.DataFrame) -> None:
    print(f"\n{title}\n{table.to_string()}", flush=True)


if __name__ == "__main__":
    typer.run(main)
