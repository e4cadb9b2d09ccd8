"""From a recipe's corpora to the posts that it trains on, chooses on, and reads without labels."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from ghirbal.errors import GhirbalError
from ghirbal.logs import get_logger
from ghirbal.models.format.manifest import Corpus
from ghirbal.text.normalise import normalise
from ghirbal.text.rewriting import WORD
from ghirbal_training.data import labels
from ghirbal_training.data.augment import augment
from ghirbal_training.data.corpora import as_harmless, load_corpora, with_languages
from ghirbal_training.data.corpora.registry import CORPORA
from ghirbal_training.data.download import SOURCES
from ghirbal_training.linear import Features, linear_scores
from ghirbal_training.recipe import Recipe
from ghirbal_training.tasks import labels_of

log = get_logger(__name__)


class Prepared(NamedTuple):
    train: pd.DataFrame
    dev: pd.DataFrame
    test: pd.DataFrame
    unlabelled: pd.DataFrame
    credits: tuple[Corpus, ...]

    @property
    def untrained(self) -> pd.DataFrame:
        """The unlabelled posts that are not also training posts."""
        return self.unlabelled[~self.unlabelled.key.isin(self.train.key)].drop_duplicates("key")


def prepare(recipe: Recipe, data: Path) -> Prepared:
    unlicensed = {
        name
        for name, corpus in CORPORA.items()
        if recipe.licensed_only and not SOURCES[corpus.folder].licensed
    }

    def allowed(names: dict) -> dict:
        return {name: value for name, value in names.items() if name not in unlicensed}

    corpora, unlabelled = allowed(recipe.corpora), allowed(recipe.unlabelled)
    development = allowed(recipe.development) or dict.fromkeys(corpora, 1.0)
    everything = load_corpora([*corpora, *development, *unlabelled], data, recipe.declared_heads, unlicensed)
    held_out = everything.key[everything.split != "train"]

    def split(corpus: str, name: str, most: int | None = None, weight: float = 1) -> pd.DataFrame:
        rows = everything[(everything.corpus == corpus) & (everything.split == name)]
        if (
            corpus in corpora
            and CORPORA.get(corpus)
            and CORPORA[corpus].kind == "labelled"
            and name == "train"
        ):
            rows = rows[np.any([labels_of(rows, task).notna() for task in recipe.task_weights], axis=0)]
        rows = rows.sample(frac=1, random_state=recipe.seed)[:most]
        return with_languages(rows.assign(weight=rows.weight * weight))

    def join(parts: list[pd.DataFrame]) -> pd.DataFrame:
        return pd.concat([everything[:0].assign(language=""), *parts], ignore_index=True)

    train = join([split(name, "train", use.most, use.weight) for name, use in corpora.items()])
    dev = join([split(name, "dev", weight=weight) for name, weight in development.items()])
    _require_labels(recipe, train, dev)
    train = as_harmless(_without_rude(_hate_as_offence(train)), recipe.declared_heads)
    dev = as_harmless(dev, recipe.declared_heads)
    extra = join([split(name, "train", most) for name, most in unlabelled.items()])
    extra = extra[["raw", "text", "key", "corpus", "kind", "split", "weight", "language"]]
    credits = _credits(pd.concat([train, extra]).drop_duplicates(["corpus", "text"]))

    train, dev = _translate(train, recipe), _translate(dev, recipe)
    train = pd.concat([train, augment(train, recipe, held_out)], ignore_index=True)
    if recipe.augment.written:
        count = int((train.corpus == "templates").sum())
        credits += (
            Corpus(
                name="templates",
                posts=count,
                terms="Part of Ghirbal.",
                credit="Model-written and model-labelled",
            ),
        )
    test = join([split(name, "test") for name in development]) if recipe.baselines else join([])
    return Prepared(_balance(train, recipe), dev, test, extra, credits)


def dictionary(train: pd.DataFrame) -> list[str]:
    """The English words seen at least three times, commonest first."""
    counts = Counter(word for text in train.text[train.language == "en"] for word in WORD.findall(text))
    return [word for word, count in counts.most_common() if count >= 3]


def _require_labels(recipe: Recipe, train: pd.DataFrame, dev: pd.DataFrame) -> None:
    if train.empty or dev.empty:
        cause = (
            "None of its corpora states a licence, or they are" if recipe.licensed_only else "Its corpora are"
        )
        raise GhirbalError(f"The recipe has no posts to train and choose on. {cause} too small to split.")
    for task in recipe.task_weights:
        if labels_of(train, task).nunique() < 2 and task not in labels.OPTIONAL_HEADS:
            raise GhirbalError(
                f"The training posts have no labels that tell '{task}' apart. Add some, or drop the task with --set."
            )


def _hate_as_offence(train: pd.DataFrame) -> pd.DataFrame:
    """Some corpora are labelled for hate alone."""
    return train.assign(offensive=train.offensive.fillna(train.hate.where(train.hate == 1)))


def _without_rude(train: pd.DataFrame) -> pd.DataFrame:
    """Ordinary posts count as harmless, but for the few that the labelled corpora's n-grams find rude."""
    train = train[(train.kind != "ordinary") | ~train.key.isin(train.key[train.kind != "ordinary"])]
    ordinary = train.kind == "ordinary"
    if not ordinary.any():
        return train
    features = Features(train.text[~ordinary].tolist(), bits=20)
    model = features.model(
        [features.fit(train.offensive[~ordinary].to_numpy(), train.weight[~ordinary].to_numpy(), 4)]
    )
    rude = linear_scores(model, train.text[ordinary].tolist())[:, 0] > 0
    return train.drop(train.index[ordinary][rude]).reset_index(drop=True)


def _translate(posts: pd.DataFrame, recipe: Recipe) -> pd.DataFrame:
    if not recipe.translate:
        return posts
    from ghirbal.models.translation import LocalTranslator

    chosen = posts.language.isin(recipe.translate.source)
    log.info("translating", posts=int(chosen.sum()))
    translator = LocalTranslator(recipe.translate.translator, prefix=recipe.translate.prefix)
    posts = posts.copy()
    posts.loc[chosen, "text"] = [
        normalise(text) for text in translator.translate(posts.text[chosen].tolist())
    ]
    return with_languages(posts[posts.text != ""].reset_index(drop=True))


def _balance(train: pd.DataFrame, recipe: Recipe) -> pd.DataFrame:
    """Evens out the classes of the recipe's first task."""
    classes = labels_of(train, next(iter(recipe.tasks)))
    sizes = classes.value_counts()
    if recipe.balance == "weights":
        return train.assign(weight=train.weight * classes.map(sizes.mean() / sizes).fillna(1).astype(float))
    if recipe.balance == "undersample":
        return train.groupby(classes).sample(sizes.min(), random_state=recipe.seed)
    if recipe.balance == "oversample":
        more = [
            rows.sample(sizes.max() - len(rows), replace=True, random_state=recipe.seed)
            for _, rows in train.groupby(classes)
        ]
        return pd.concat([train, *more], ignore_index=True)
    return train


def _credits(posts: pd.DataFrame) -> tuple[Corpus, ...]:
    credits = []
    for name, count in posts.corpus.value_counts().sort_index().items():
        if name in CORPORA:
            source = SOURCES[CORPORA[name].folder]
            credits.append(Corpus(name=name, posts=count, terms=source.terms, credit=source.credit))
        elif name in labels.SETS:
            credits.append(Corpus(name=name, posts=count, terms=labels.TERMS, credit=labels.CREDIT))
        else:
            credits.append(
                Corpus(name=Path(name).name, posts=count, terms="Supplied for this run.", credit="")
            )
    return tuple(credits)
