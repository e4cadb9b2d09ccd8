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
from ghirbal.pipeline.reconcile import reconcile_labels
from ghirbal.schema import Labels
from ghirbal_training.data.prepare import Prepared
from ghirbal_training.fit.loop import DEVICE, Examples, predict
from ghirbal_training.metrics import macro_f1
from ghirbal_training.recipe import Recipe
from ghirbal_training.tasks import HEADS, choose, targets

_BASELINES = {
    "naive-bayes": lambda seed: MultinomialNB(alpha=0.1),
    "svm": lambda seed: LinearSVC(random_state=seed),
    "random-forest": lambda seed: RandomForestClassifier(random_state=seed),
    "logistic-regression": lambda seed: LogisticRegression(C=10, max_iter=500),
}


def study(model: Ensemble, dev: Examples, posts: Prepared, recipe: Recipe) -> dict[str, Any]:
    logits = predict(model.to(DEVICE).vote, dev)
    found: dict[str, Any] = {
        "recipe": recipe.model_dump(mode="json", exclude_defaults=True),
        "members": model.shape.members,
        "development_macro_f1": {
            task: _rounded(macro_f1(dev.targets[task], choose(task, each))) for task, each in logits.items()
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
    """How often the heads break the hierarchy: as they are, after the paper's rules, and after Ghirbal's."""
    named = category.argmax(1) > 0
    by_paper = np.where(offensive == hate, hate, named)
    stages = {
        "before": zip(offensive, hate, named, strict=True),
        "after_paper_rules": zip(offensive, hate, by_paper, strict=True),
        "after_all_rules": (
            _flags(reconcile_labels(*row)) for row in zip(offensive, hate, category.tolist(), strict=True)
        ),
    }
    return {
        stage: round(
            100
            * float(
                np.mean(
                    [(is_hate and not is_offensive) or is_hate != has for is_offensive, is_hate, has in rows]
                )
            ),
            2,
        )
        for stage, rows in stages.items()
    }


def baselines(train: pd.DataFrame, test: pd.DataFrame, recipe: Recipe) -> dict[str, dict[str, float | None]]:
    """Classical classifiers on TF-IDF words and word pairs, trained on the very posts that the network was."""
    words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, token_pattern=r"\w+|\S").fit(train.text)
    tested = words.transform(test.text)
    scores: dict[str, dict[str, float | None]] = {name: {} for name in recipe.baselines}
    for task in recipe.tasks:
        wanted = targets(train, task)
        known = ~np.isnan(wanted[:, 0])
        for name in recipe.baselines:
            classifier, rows = _BASELINES[name](recipe.seed), words.transform(train.text[known])
            if HEADS[task].multi_label and wanted.shape[1] > 1:
                said = OneVsRestClassifier(classifier).fit(rows, wanted[known]).predict(tested)
            else:
                labels = wanted[known].argmax(1) if wanted.shape[1] > 1 else wanted[known, 0]
                said = classifier.fit(rows, labels, sample_weight=train.weight[known]).predict(tested)
                said = np.eye(wanted.shape[1])[said] if wanted.shape[1] > 1 else said
            scores[name][task] = _rounded(macro_f1(targets(test, task), said.reshape(len(test), -1) > 0))
    return scores


def _flags(labels: Labels) -> tuple[bool, bool, bool]:
    return labels.offensive, labels.hate, labels.category is not None


def _rounded(score: float) -> float | None:
    return None if np.isnan(score) else round(score, 1)
