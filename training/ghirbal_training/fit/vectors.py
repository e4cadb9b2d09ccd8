"""Learns word vectors from unlabelled posts: fastText's skip-gram (Bojanowski et al. 2017), on our own hashes."""

from collections.abc import Sequence

import numpy as np
from gensim.models import FastText

from ghirbal.text.words import GAP, SPREAD, WordVectors, pieces_of, split_words
from ghirbal_training.recipe import Vectors


def fit_vectors(texts: Sequence[str], recipe: Vectors, seed: int) -> WordVectors:
    sentences = [split_words(text) for text in texts]
    model = FastText(
        vector_size=recipe.width,
        sg=1,
        min_count=2,
        sample=1e-4,
        alpha=0.05,
        bucket=recipe.pieces,
        seed=seed,
        # More would make the result depend on the threads' timing.
        workers=1,
    )
    model.build_vocab(sentences)
    rows, firsts = pieces_of(model.wv.index_to_key, recipe.pieces)
    model.wv.buckets_word = [
        each.ravel() for each in np.split(rows.T.astype(np.uint32, order="C"), firsts[1:])
    ]
    model.train(sentences, total_examples=len(sentences), epochs=recipe.epochs)
    kept = slice(recipe.vocabulary)
    return quantise(model.wv.index_to_key[kept], model.wv.vectors[kept], model.wv.vectors_ngrams)


def quantise(words: list[str], vectors: np.ndarray, pieces: np.ndarray) -> WordVectors:
    """Every word gets one length, so that a rare word counts for as much as a common one."""
    vectors = vectors * (SPREAD / np.sqrt((vectors**2).mean(1, keepdims=True)))
    vectors = np.vstack([np.zeros_like(vectors[:1]), vectors])
    pieces = (pieces * (SPREAD / pieces.std())).clip(-127, 127)
    return WordVectors([GAP, *words], np.rint(vectors).astype(np.int8), np.rint(pieces).astype(np.int8))
