"""Every public corpus by name. Terms and credit are in sources.toml, under the corpus's folder."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import pandas as pd

from ghirbal_training.data.corpora.readers import arabic, european, unlabelled


@dataclass(frozen=True)
class PublicCorpus:
    """`ordinary` text was never checked for offence but is nearly all harmless; `unlabelled` may be anything."""

    folder: str
    read: Callable[[Path], pd.DataFrame]
    kind: Literal["labelled", "ordinary", "unlabelled"] = "labelled"


CORPORA = {
    "osact5": PublicCorpus("osact5", arabic.osact5),
    "osact4": PublicCorpus("osact4", arabic.osact4),
    "thsab": PublicCorpus("thsab", arabic.thsab),
    "lhsab": PublicCorpus("lhsab", arabic.lhsab),
    "mlma-ar": PublicCorpus("mlma", partial(arabic.mlma, file="ar_dataset.csv")),
    "mlma-en": PublicCorpus("mlma", partial(arabic.mlma, file="en_dataset_with_stop_words.csv")),
    "mlma-fr": PublicCorpus("mlma", partial(arabic.mlma, file="fr_dataset.csv")),
    "arabizi-offensive": PublicCorpus("arabizi-offensive", arabic.arabizi_offensive),
    "dziriofn": PublicCorpus("dziriofn", arabic.dziriofn),
    "omcd": PublicCorpus("omcd", arabic.omcd),
    "alakrot": PublicCorpus(
        "alakrot", partial(arabic.taxonomy_sheet, file="arabic_off_lang_dataset_ID4.xlsx")
    ),
    "mubarak2017": PublicCorpus(
        "mubarak2017-tweets", partial(arabic.taxonomy_sheet, file="arabic_off_lang_dataset_ID7.xlsx")
    ),
    "egyptian": PublicCorpus("egyptian-5way", arabic.egyptian),
    "olid": PublicCorpus("olid", european.olid),
    "offenseval2020": PublicCorpus("solid-test", european.solid_test),
    "solid-extended": PublicCorpus("solid-test", european.solid_extended),
    "davidson": PublicCorpus("davidson", european.davidson),
    "hatexplain": PublicCorpus("hatexplain", european.hatexplain),
    "hateval": PublicCorpus("tweeteval-hate", european.hateval),
    "dynahate": PublicCorpus("dynahate-sample", european.dynahate),
    "ftr": PublicCorpus("ftr", european.ftr),
    "hatecheck": PublicCorpus("hatecheck", european.hatecheck),
    "tweeteval-emoji": PublicCorpus("tweeteval-emoji", unlabelled.tweeteval_text, "ordinary"),
    "french-sentiment": PublicCorpus("french-sentiment", unlabelled.tweeteval_text, "ordinary"),
    "tsac-positive": PublicCorpus("tsac", partial(unlabelled.tsac, mood="pos"), "ordinary"),
    "tunizi-positive": PublicCorpus("tunizi", partial(unlabelled.tunizi, mood="1"), "ordinary"),
    "arabic-tweets": PublicCorpus("arabic-tweets-58k", unlabelled.arabic_tweets, "ordinary"),
    "dart-east": PublicCorpus(
        "dart", partial(unlabelled.dart, groups=("EGY", "GLF", "IRQ", "LEV")), "ordinary"
    ),
    "dart-maghreb": PublicCorpus("dart", partial(unlabelled.dart, groups=("MGH",)), "ordinary"),
    "astd": PublicCorpus("astd", unlabelled.astd, "unlabelled"),
    "tsac-negative": PublicCorpus("tsac", partial(unlabelled.tsac, mood="neg"), "unlabelled"),
    "tunizi-negative": PublicCorpus("tunizi", partial(unlabelled.tunizi, mood="-1"), "unlabelled"),
    "tunisian-arabizi": PublicCorpus(
        "tunisian-arabizi-text",
        partial(unlabelled.csv_column, files=("train.csv",), column="text"),
        "unlabelled",
    ),
    "arabizi-sentences": PublicCorpus("arabizi-langid", unlabelled.arabizi_sentences, "unlabelled"),
    "darija": PublicCorpus("darija-offensive", arabic.darija),
    "dangerous": PublicCorpus("dangerous", arabic.dangerous),
    "edos": PublicCorpus("edos", european.edos),
    "toxic-spans": PublicCorpus("toxic-spans", european.toxic_spans),
    "convabuse": PublicCorpus("convabuse", european.convabuse),
    "measuring-hate": PublicCorpus("measuring-hate", european.measuring_hate),
    "wikipedia-talk": PublicCorpus(
        "wikipedia-talk",
        partial(unlabelled.csv_column, files=("gc.csv", "gn.csv"), column="text"),
        "ordinary",
    ),
    "goemotions": PublicCorpus("goemotions", unlabelled.goemotions, "unlabelled"),
    "pan17": PublicCorpus("pan17", unlabelled.pan17, "unlabelled"),
    "arabic-tweets-2018": PublicCorpus(
        "arabic-tweets-2018", partial(unlabelled.plain_lines, pattern="*.txt"), "unlabelled"
    ),
    "shami": PublicCorpus("shami", partial(unlabelled.plain_lines, pattern="*.txt"), "unlabelled"),
    "saudi-irony": PublicCorpus(
        "saudi-irony",
        partial(unlabelled.csv_column, files=("SaudiIrony.csv",), column="Tweets with Decoded emojis"),
        "unlabelled",
    ),
    "aoc": PublicCorpus(
        "aoc",
        partial(unlabelled.csv_column, files=("MultiDev.csv", "MultiTest.csv"), column="text"),
        "unlabelled",
    ),
    "myc": PublicCorpus("myc", unlabelled.myc, "unlabelled"),
    "tunizi-zindi": PublicCorpus(
        "tunizi-zindi", partial(unlabelled.csv_column, files=("train_ppd.csv",), column="text"), "unlabelled"
    ),
    "tunisian-covid": PublicCorpus("tunisian-covid", unlabelled.tunisian_covid, "unlabelled"),
    "algerian-comments": PublicCorpus(
        "algerian-comments", partial(unlabelled.plain_lines, pattern="algerian"), "unlabelled"
    ),
    "french-tweets": PublicCorpus(
        "french-tweets", partial(unlabelled.plain_lines, pattern="*.txt"), "unlabelled"
    ),
}
