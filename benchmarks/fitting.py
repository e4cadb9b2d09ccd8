"""The figures of docs/first-week.md: budgets, adapting and invented slurs, on labels that the model never saw.

python -m benchmarks.fitting --data data [--split dev] [--model DIR]
"""

import random
import time
from pathlib import Path

import pandas as pd
import typer

from ghirbal import Settings
from ghirbal.models.format.folder import find_model
from ghirbal.models.local import LocalScorer
from ghirbal.models.scorer import Scorer
from ghirbal_training.adapt.adapt import CorrectedScorer, adapt, f1_of, learner_for
from ghirbal_training.adapt.posts import usable
from ghirbal_training.calibration.budget import fit_budget, judge, per_1000
from ghirbal_training.calibration.figures import figures_of
from ghirbal_training.calibration.policy_file import with_changes
from ghirbal_training.calibration.trial import RememberingScorer, Trial
from ghirbal_training.data.corpora import as_posts, held_out, read_corpus
from ghirbal_training.data.corpora.splits import assign_splits
from ghirbal_training.data.labels import RANDOM_SETS
from ghirbal_training.scoring import moderate_posts, moderator_for

# Each corpus, and the random set in its language.
UNSEEN = {
    "mlma-ar": "random-arabic",
    "mlma-en": "random-english",
    "hateval": "random-english",
    "solid-extended": "random-english",
}
BUDGETS, SIZES = (10, 30, 100), (300, 1000, 3000)
SLURS = {
    "random-english": ["glorpak", "snivvet", "drazzle", "quombat"],
    "random-arabic": ["زغنبوط", "قرطبوش", "شنكوف"],
    "random-arabizi": ["za3bouch", "9arnouf", "tchak7el"],
}
POSTS_A_SLUR, NEW_SENTENCES = 20, 50


def main(data: Path = Path("data"), split: str = "test", model: str = "compact") -> None:
    base = RememberingScorer(LocalScorer(find_model(model, Path("triton_repo")), "cpu"))
    corpora = {name: with_splits(read_corpus(name, data, base.manifest.heads)) for name in UNSEEN}
    everyday = held_out(list(RANDOM_SETS), data, split, base.manifest.heads).dropna(subset="offensive")
    print(f"{base.manifest.tag}, {split} splits")
    budgets(base, {name: corpora[name] for name in ("hateval", "mlma-en", "mlma-ar")})
    adapting(base, corpora, everyday, split)
    slurs(base, everyday)
    print(f"\n{time.process_time():.0f} CPU-seconds")


def with_splits(posts: pd.DataFrame) -> pd.DataFrame:
    """A corpus that is all test split is carved like one that has no splits."""
    return posts.assign(
        split=assign_splits(posts.assign(split=None) if posts.split.nunique() == 1 else posts)
    )


def table_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def table_head(*titles: str) -> None:
    print()
    table_row(*titles)
    table_row(*["---"] * len(titles))


def budgets(base: Scorer, corpora: dict[str, pd.DataFrame]) -> None:
    trial = Trial(Settings.model_construct(), {"compact": base})
    table_head("Corpus", "Posts in each half", *(f"Budget {budget}" for budget in BUDGETS))
    for name, posts in corpora.items():
        half = posts.sample(frac=0.5, random_state=0)
        loads = []
        for budget in BUDGETS:
            changes, _ = fit_budget(budget, half, lambda changes: trial.under(with_changes("", changes)))
            other = judge(trial.under(with_changes("", changes)), posts.drop(half.index))
            loads.append(f"{per_1000(other.action == 'review', other):.1f}")
        table_row(name, f"{len(half):,}", *loads)


def adapting(base: Scorer, corpora: dict[str, pd.DataFrame], everyday: pd.DataFrame, split: str) -> None:
    """The other languages' random posts are judged at 1,000 labels only, to save time."""
    unadapted = moderator_for(base)
    known = moderate_posts(unadapted, everyday)
    table_head(
        *("Corpus", "Labels", "`offensive`", "`hate`"),
        *("Random posts in its language", "Their false alarms, %", "All random posts", "Written"),
    )
    for name, corpus in corpora.items():
        tested = corpus[corpus.split == split]
        pool = usable(corpus[~corpus.key.isin(tested.key)])[0].sample(frac=1, random_state=0)
        before = moderate_posts(unadapted, tested)
        for size in SIZES:
            posts, whole = pool[:size], size == SIZES[1]
            adapted = adapt(base, posts) if whole else None
            correction = adapted.correction if adapted else learner_for(base, posts).fit()
            moderator = moderator_for(CorrectedScorer(base, correction))
            after = moderate_posts(moderator, tested)
            kept = moderate_posts(moderator, everyday if whole else everyday[everyday.corpus == UNSEEN[name]])
            own = [rows[rows.corpus == UNSEEN[name]] for rows in (known, kept)]
            table_row(
                *(name, f"{len(posts):,}", change(before, after, "offensive"), change(before, after, "hate")),
                change(*own, "offensive"),
                " to ".join(f"{100 * figures_of(rows).false_alarms:.1f}" for rows in own),
                change(known, kept, "offensive") if whole else "",
                ("no" if adapted.refusal else "yes") if adapted else "",
            )


def change(before: pd.DataFrame, after: pd.DataFrame, head: str) -> str:
    return f"{f1_of(before, head):.1f} to {f1_of(after, head):.1f}" if before[head].nunique() > 1 else ""


def slurs(base: Scorer, everyday: pd.DataFrame) -> None:
    """Each slur goes at a random place in real harmless posts. 800 real posts keep their own labels."""
    rng, shuffled = random.Random(0), everyday.sample(frac=1, random_state=0)
    real, spare = shuffled[:800], shuffled[800:].query("offensive == 0")
    rows = []
    for corpus, words in SLURS.items():
        texts = iter(spare.raw[spare.corpus == corpus])
        for slur in words:
            for number in range(POSTS_A_SLUR + NEW_SENTENCES):
                around = next(texts).split()
                around.insert(rng.randint(0, len(around)), slur)
                split = "train" if number < POSTS_A_SLUR else "test"
                rows.append(
                    {"text": " ".join(around), "slur": slur, "split": split, "offensive": 1, "hate": 1}
                )
    made = as_posts(pd.DataFrame(rows), "slurs", base.manifest.heads)
    adapted = adapt(base, usable(pd.concat([real.assign(split="train"), made], ignore_index=True))[0])

    table_head(
        "Invented slurs",
        "New sentences flagged, %",
        "Of the slur caught least, %",
        "Harmless posts flagged, %",
    )
    for name, scorer in (("Before", base), ("After", CorrectedScorer(base, adapted.correction))):
        new = moderate_posts(moderator_for(scorer), made[made.split == "test"])
        caught = 100 * (new.action != "allow").groupby(new.slur).mean()
        harmless = figures_of(moderate_posts(moderator_for(scorer), spare[-3000:]))
        table_row(name, f"{caught.mean():.1f}", f"{caught.min():.0f}", f"{100 * harmless.false_alarms:.1f}")
    print(adapted.refusal or "")


if __name__ == "__main__":
    typer.run(main)
