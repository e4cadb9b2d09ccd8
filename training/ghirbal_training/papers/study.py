"""The papers' side measurements, kept in a model folder as training.json."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.svm import LinearSVC

from ghirbal.models.nn.readout import Ensemble
from ghirbal_training.data.prepare import Prepared
from ghirbal_training.fit.loop import Examples, predict
from ghirbal_training.hub import DEVICE
from ghirbal_training.metrics import macro_f1
from ghirbal_training.recipe import Recipe
from ghirbal_training.tasks import choose, targets

_BASELINES = {
    "naive-bayes": lambda seed: MultinomialNB(alpha=0.1),
    "svm": lambda seed: LinearSVC(random_state=seed),
    "random-forest": lambda seed: RandomForestClassifier(random_state=seed),
    "logistic-regression": lambda seed: LogisticRegression(alpha=0.1, max_iter=500),
}


def study(model: Ensemble, dev: Examples, posts: Prepared, recipe: Recipe) -> dict[str, Any]:
    logits = predict(model.to(DEVICE).vote, dev)
    found: dict[str, Any] = {
        "members": model.shape.members,
        "development_macro_f1": {
            name: _rounded(macro_f1(dev.targets[name], choose(task, logits[name])))
            for name, task in recipe.trained_tasks.items()
        },
    }
    if {"offensive", "hate", "category"} <= logits.keys():
        found["development_contradictions_percent"] = contradictions(
            logits["offensive"][:, 0] > 0, logits["hate"][:, 0] > 0, logits["category"]
        )
    if recipe.baselines and not posts.test.empty:
        found["baselines_test_macro_f1"] = baselines(posts.train, posts.test, recipe)
    return found


def contradictions(offensive: np.ndarray, hate: np.ndarray, category: np.ndarray) -> dict[str, float]:
    """How often the heads break the hierarchy: as they are, and after the paper's rules."""
    named = category.argmax(1) > 0
    stages = {"before": named, "after_paper_rules": np.where(offensive == hate, hate, named)}
    return {
        stage: round(100 * float(np.mean((hate & ~offensive) | (hate != has))), 2)
        for stage, has in stages.items()
    }


def baselines(train: pd.DataFrame, test: pd.DataFrame, recipe: Recipe) -> dict[str, dict[str, float | None]]:
    """Classical classifiers on TF-IDF words and word pairs, trained on the very posts that the network was."""
    words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, token_pattern=r"\w+|\S").fit(train.text)
    tested = words.transform(test.text)
    scores: dict[str, dict[str, float | None]] = {name: {} for name in recipe.baselines}
    for task, kind in recipe.trained_tasks.items():
        wanted = targets(train, task, kind)
        known = ~np.isnan(wanted[:, 0])
        for name in recipe.baselines:
            classifier, rows = _BASELINES[name](recipe.seed), words.transform(train.text[known])
            if kind.multi_label and wanted.shape[1] > 1:
                said = OneVsRestClassifier(classifier).fit(rows, wanted[known]).predict(tested)
            else:
                labels = wanted[known].argmax(1) if wanted.shape[1] > 1 else wanted[known, 0]
                said = classifier.fit(rows, labels, sample_weight=train.weight[known]).predict(tested)
                said = np.eye(wanted.shape[1])[said] if wanted.shape[1] > 1 else said
            scores[name][task] = _rounded(
                macro_f1(targets(test, task, kind), said.reshape(len(test), -1) > 0)
            )
    return scores


def _rounded(score: float) -> float | None:
    return None if np.isnan(score) else round(score, 1)
