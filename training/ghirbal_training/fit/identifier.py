"""Trains the bundled language identifier, and checks it on corpora left out of training.

Run as: python -m ghirbal_training.fit.identifier DATA
"""

import re
import sys
from pathlib import Path
from random import Random

import numpy as np
import pandas as pd
import pycld2

from ghirbal.models.format.folder import IDENTIFIER, write_linear
from ghirbal.text.language import COLUMNS, identify
from ghirbal.text.ngrams import LinearModel
from ghirbal_training.data.augment.spelling import from_arabizi
from ghirbal_training.data.corpora import load_corpora
from ghirbal_training.linear import Features, linear_scores

_TUNISIAN = ["thsab", "tsac-positive", "tsac-negative", "tunisian-covid"]
_EASTERN = [
    *("osact5", "osact4", "lhsab", "egyptian", "alakrot", "dart-east", "astd", "arabic-tweets"),
    *("shami", "aoc", "saudi-irony", "pan17"),
]
_ARABIZI = [
    *("tsac-positive", "tsac-negative", "tunizi-positive", "tunizi-negative"),
    *("tunisian-arabizi", "tunizi-zindi", "arabizi-offensive"),
]
_ENGLISH = ["olid", "davidson", "dynahate", "tweeteval-emoji", "goemotions"]
_FRENCH = ["mlma-fr", "ftr", "french-sentiment", "french-tweets"]
_MOST_A_CORPUS, _MOST_EASTERN = 7000, 25_000
# Only the model-written posts say the same things in both kinds of Arabic.
_WRITTEN_WEIGHT = 3
# Maghrebi tweets that a first model gives these odds are taken for Tunisian by the second.
_SURELY_TUNISIAN = 0.5
# The share of eastern Arabic development posts that may be taken for Tunisian.
_EASTERN_MISTAKEN = 0.028


def labelled(posts: pd.DataFrame) -> pd.DataFrame:
    """A corpus and a script give the language, but for the plain French and English among Arabizi posts."""
    posts = posts.sample(frac=1, random_state=0)
    most = np.where(posts.corpus.isin(_EASTERN), _MOST_EASTERN, _MOST_A_CORPUS)
    posts = posts[posts.groupby(["corpus", "split"]).cumcount() < most]
    arabic, latin = posts.text.str.count("[\u0621-\u064a]"), posts.text.str.count("[a-z]")
    rules = {
        "aeb": posts.corpus.isin(_TUNISIAN) & (arabic > 4 * latin),
        "ar": posts.corpus.isin(_EASTERN) & (posts.variety != "maghrebi") & (arabic > 4 * latin),
        "ar-Latn": posts.corpus.isin(_ARABIZI) & (latin > 4 * arabic),
        "en": posts.corpus.isin(_ENGLISH) & (latin > 0),
        "fr": posts.corpus.isin(_FRENCH) & (latin > 0),
    }
    language = np.select(list(rules.values()), list(rules), "")
    posts = posts.assign(language=posts.written_in.fillna(pd.Series(language, posts.index))).query(
        "language != ''"
    )
    mixed = (posts.language == "ar-Latn") & posts.written_in.isna()
    posts.loc[mixed, "language"] = [_european(text) or "ar-Latn" for text in posts.text[mixed]]
    return posts


def _european(text: str) -> str | None:
    reliable, _, ((_, code, _, score), *_) = pycld2.detect(re.sub("[^a-z0-9' ]", " ", text), isPlainText=True)
    return (
        code
        if reliable
        and code in ("en", "fr")
        and score > 600
        and not re.search("[a-z][3579]|[3579][a-z]", text)
        else None
    )


def fit_identifier(posts: pd.DataFrame, maghrebi: pd.DataFrame) -> LinearModel:
    """The Tunisian corpora are all comments. Tweets from the `maghrebi` ones show the dialect elsewhere."""
    odds = linear_scores(_fit(posts), maghrebi.text.tolist())[:, 0]
    return _fit(pd.concat([posts, maghrebi[odds > _SURELY_TUNISIAN].assign(language="aeb")]))


def _fit(posts: pd.DataFrame) -> LinearModel:
    eastern = posts.text[(posts.split == "dev") & (posts.language == "ar")].tolist()
    posts = posts[posts.split == "train"]
    # Arabizi is the largest store of Tunisian words. Respelt, it shows the dialect on other topics.
    rng, arabizi = Random(0), posts[(posts.language == "ar-Latn") & posts.corpus.str.startswith("tuni")]
    respelt = arabizi.assign(text=[from_arabizi(text, rng) for text in arabizi.text], language="aeb")
    posts = pd.concat([posts, respelt[:_MOST_A_CORPUS]])
    # Corpora differ in their emoji and punctuation, and in their length, more than languages do.
    words = posts.text.str.replace("[^a-z0-9'\u0621-\u064a]+", " ", regex=True).str.split()
    starts = [rng.randrange(max(1, len(each) - 1)) for each in words]
    snippets = [each[start : start + rng.randint(1, 3)] for each, start in zip(words, starts, strict=True)]
    features = Features([" ".join(each) for each in (*words, *snippets)], bits=18)
    language = pd.concat([posts.language] * 2)
    weights = (len(language) / 5 / language.map(language.value_counts())).to_numpy() * np.repeat(
        [1, 0.4], len(posts)
    )
    weights *= np.tile(np.where(posts.corpus == "written", _WRITTEN_WEIGHT, 1), 2)
    in_arabic = language.isin(["ar", "aeb"])
    columns = [
        features.fit(
            (language == each).astype(float).where(in_arabic == (each == "aeb")).to_numpy(), weights, 1.5
        )
        for each in COLUMNS
    ]
    margin = np.quantile(linear_scores(features.model(columns), eastern)[:, 0], 1 - _EASTERN_MISTAKEN)
    columns[0] = columns[0][0], columns[0][1] - margin
    return features.model(columns)


def _report(title: str, model: LinearModel, posts: pd.DataFrame) -> None:
    found = np.array(identify(model, posts.text.tolist()))
    table = pd.crosstab([posts.language.to_numpy(), posts.corpus.to_numpy()], found, normalize="index")
    print(f"\n{title}\n{(100 * table).round(1).to_string()}")


def main(data: Path) -> None:
    everything = load_corpora(
        [
            *_TUNISIAN,
            *_EASTERN,
            *_ARABIZI,
            *_ENGLISH,
            *_FRENCH,
            "dart-maghreb",
            "arabizi-sentences",
            "written",
        ],
        data,
    )
    posts = labelled(everything)
    maghrebi = everything[(everything.variety == "maghrebi") | (everything.corpus == "dart-maghreb")]
    maghrebi = maghrebi[(maghrebi.split == "train") & ~maghrebi.text.str.contains("[a-z]{3}")]
    model = fit_identifier(posts, maghrebi)
    write_linear(IDENTIFIER, {"languages": model})
    _report("The bundled identifier, on test splits", model, posts[posts.split == "test"])
    for left_out in (
        ["thsab", "dart-east", "tunizi-positive", "tunizi-negative"],
        ["tsac-positive", "tsac-negative", "osact5", "ftr"],
    ):
        out = posts.corpus.isin(left_out)
        _report(
            "Trained without these corpora",
            fit_identifier(posts[~out], maghrebi),
            posts[out & (posts.split == "test")],
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
