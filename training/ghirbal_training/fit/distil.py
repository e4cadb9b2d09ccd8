"""Teaches one word network what several, and the n-grams, make of every post."""

import copy
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from ghirbal.text.ngrams import LinearModel
from ghirbal_training.fit.loop import predict
from ghirbal_training.fit.words import Trainee, WordExamples, fit_word_network
from ghirbal_training.linear import linear_scores
from ghirbal_training.recipe import Recipe

_NGRAMS_SHARE = 0.4
# Where a post has a label, the student learns this much from it, and the rest from its teachers.
_LABEL_SHARE = 0.6
# Most unlabelled posts are plainly harmless and teach little, so only this share of those is read.
_PLAINLY_HARMLESS, _PLAIN_SHARE = 0.03, 0.25


def distil(
    teachers: list[Trainee],
    ngrams: LinearModel | None,
    posts: pd.DataFrame,
    examples: WordExamples,
    dev: WordExamples,
    *,
    recipe: Recipe,
    folder: Path,
) -> Trainee:
    assert recipe.words
    answers = [predict(teacher, examples, batch_size=256) for teacher in teachers]
    logits = {task: np.mean([answer[task] for answer in answers], 0) for task in examples.targets}
    if ngrams:
        binary = [head.name for head in recipe.declared_heads if head.kind == "binary"]
        for head, column in zip(binary, linear_scores(ngrams, posts.text.tolist()).T, strict=True):
            if head in logits:
                logits[head] += _NGRAMS_SHARE * (column[:, None] - logits[head])

    taught = copy.copy(examples)
    taught.targets = {}
    for name, task in recipe.trained_tasks.items():
        soft, known = (
            expit(logits[name]) if task.multi_label else softmax(logits[name], 1),
            examples.targets[name],
        )
        taught.targets[name] = np.where(np.isnan(known), soft, soft + _LABEL_SHARE * (known - soft))
    # The teachers answer by the project's own standard, so only a corpus's real labels take its bias.
    unlabelled = np.all([np.isnan(known[:, 0]) for known in examples.targets.values()], 0)
    taught.corpora = np.where(unlabelled, 0, examples.corpora)
    plain = unlabelled & (expit(np.hstack(list(logits.values()))[:, 0]) < _PLAINLY_HARMLESS)
    taught.drawn = np.flatnonzero(
        ~plain | (np.random.default_rng(recipe.seed).random(len(plain)) < _PLAIN_SHARE)
    )
    words = recipe.words
    return fit_word_network(
        taught,
        dev,
        recipe,
        folder,
        epochs=words.student_epochs,
        channels=words.student_channels,
        seed=recipe.seed,
    )
