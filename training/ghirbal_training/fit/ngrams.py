"""Fits a model's n-grams: a column for each binary head, and a smaller table that chooses among the categories."""

import pandas as pd

from ghirbal.schema import CATEGORIES
from ghirbal.text.ngrams import LinearModel
from ghirbal_training.data.corpora import standards
from ghirbal_training.linear import Features


def fit_ngrams(posts: pd.DataFrame, heads: list[str]) -> dict[str, LinearModel]:
    posts = posts.drop_duplicates(["corpus", "text"])
    features = Features(posts.text.tolist(), bits=20)
    groups = posts.groupby([standards(posts), posts.language]).ngroup().to_numpy()
    tasks = features.model(
        [features.fit(posts[head].to_numpy(), posts.weight.to_numpy(), 4, groups) for head in heads]
    )
    hateful = posts[posts.category.isin(CATEGORIES)] if posts.category.isin(CATEGORIES).any() else posts[:1]
    features = Features(hateful.text.tolist(), bits=17)
    columns = [
        features.fit((hateful.category == each).to_numpy(float), hateful.weight.to_numpy(), 10)
        for each in CATEGORIES
    ]
    return {"tasks": tasks, "categories": features.model(columns)}
