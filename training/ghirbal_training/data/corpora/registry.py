"""Every public corpus by name. Terms and credit are in sources.toml, under the corpus's folder."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import pandas as pd

from ghirbal_training.data.corpora import readers


@dataclass(frozen=True)
class PublicCorpus:
    """`ordinary` text was never checked for offence but is nearly all harmless; `unlabelled` may be anything."""

    folder: str
    read: Callable[[Path], pd.DataFrame]
    kind: Literal["labelled", "ordinary", "unlabelled"] = "labelled"


CORPORA = {
    "osact5": PublicCorpus("osact5", readers.osact5),
    "osact4": PublicCorpus("osact4", readers.osact4),
    "thsab": PublicCorpus("thsab", readers.thsab),
    "lhsab": PublicCorpus("lhsab", readers.lhsab),
    "mlma-ar": PublicCorpus("mlma", partial(readers.mlma, file="ar_dataset.csv")),
    "mlma-en": PublicCorpus("mlma", partial(readers.mlma, file="en_dataset_with_stop_words.csv")),
    "mlma-fr": PublicCorpus("mlma", partial(readers.mlma, file="fr_dataset.csv")),
    "arabizi-offensive": PublicCorpus("arabizi-offensive", readers.arabizi_offensive),
    "dziriofn": PublicCorpus("dziriofn", readers.dziriofn),
    "omcd": PublicCorpus("omcd", readers.omcd),
    "alakrot": PublicCorpus(
        "alakrot", partial(readers.taxonomy_sheet, file="arabic_off_lang_dataset_ID4.xlsx")
    ),
    "mubarak2017": PublicCorpus(
        "mubarak2017-tweets", partial(readers.taxonomy_sheet, file="arabic_off_lang_dataset_ID7.xlsx")
    ),
    "egyptian": PublicCorpus("egyptian-5way", readers.egyptian),
    "olid": PublicCorpus("olid", readers.olid),
    "offenseval2020": PublicCorpus("solid-test", readers.solid_test),
    "solid-extended": PublicCorpus("solid-test", readers.solid_extended),
    "davidson": PublicCorpus("davidson", readers.davidson),
    "hatexplain": PublicCorpus("hatexplain", readers.hatexplain),
    "hateval": PublicCorpus("tweeteval-hate", readers.hateval),
    "dynahate": PublicCorpus("dynahate-sample", readers.dynahate),
    "ftr": PublicCorpus("ftr", readers.ftr),
    "hatecheck": PublicCorpus("hatecheck", readers.hatecheck),
    "tweeteval-emoji": PublicCorpus("tweeteval-emoji", readers.tweeteval_text, "ordinary"),
    "french-sentiment": PublicCorpus("french-sentiment", readers.tweeteval_text, "ordinary"),
    "tsac-positive": PublicCorpus("tsac", partial(readers.tsac, mood="pos"), "ordinary"),
    "tunizi-positive": PublicCorpus("tunizi", partial(readers.tunizi, mood="1"), "ordinary"),
    "arabic-tweets": PublicCorpus("arabic-tweets-58k", readers.arabic_tweets, "ordinary"),
    "dart-east": PublicCorpus("dart", partial(readers.dart, groups=("EGY", "GLF", "IRQ", "LEV")), "ordinary"),
    "dart-maghreb": PublicCorpus("dart", partial(readers.dart, groups=("MGH",)), "ordinary"),
    "astd": PublicCorpus("astd", readers.astd, "unlabelled"),
    "tsac-negative": PublicCorpus("tsac", partial(readers.tsac, mood="neg"), "unlabelled"),
    "tunizi-negative": PublicCorpus("tunizi", partial(readers.tunizi, mood="-1"), "unlabelled"),
    "tunisian-arabizi": PublicCorpus("tunisian-arabizi-text", readers.tunisian_arabizi, "unlabelled"),
    "arabizi-sentences": PublicCorpus("arabizi-langid", readers.arabizi_sentences, "unlabelled"),
}
