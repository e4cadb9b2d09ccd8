"""Which language a text is in. CLD2 knows languages at large; Ghirbal's n-grams know Tunisian and Arabizi."""

import re
from collections.abc import Sequence

import numpy as np
import pycld2

from ghirbal.schema import LANGUAGES, Language
from ghirbal.text.ngrams import LinearModel, Ngrams

# The identifier's columns: Tunisian against other Arabic, then each Latin-script language against the rest.
COLUMNS: tuple[Language, ...] = ("aeb", "ar-Latn", "en", "fr")

_SUPPORTED = {"ar", "en", "fr", "un", "sco", "xxx"}
_MODERN_CODES = {"iw": "he", "jw": "jv"}
# CLD2 knows neither Arabizi nor the dialects, and takes them for other languages of their scripts. So there it is
# believed only about languages that it knows well, and only when the spelling agrees.
_LATIN_CODES = re.compile(
    "es|pt|it|de|nl|tr|pl|ro|cs|sk|hu|sv|da|no|fi|id|ms|vi|tl|sw|hr|sr|bs|sl|sq|ca|lt|lv|et|az"
)
_ARABIZI = re.compile(r"[a-z][23579][a-z]|\b[3579][a-z]{3}|[a-z]{3}[379]\b", re.IGNORECASE)
PERSO_ARABIC_CODES = ("fa", "ur", "ps", "ku", "sd", "ug")
_PERSO_ARABIC = re.compile("[\u0679-\u06d5]")
_OTHER_LETTER = r"[^\W\d\x00-\u036f\u0600-\u08ff\u1d00-\u2bff\ufb50-\uff5e\U0001d400-\U0001ffff]"
_OTHER_SCRIPT = re.compile(_OTHER_LETTER + "{2}")
_OTHER_PHRASE = re.compile(f"{_OTHER_LETTER}{{3}} ?{_OTHER_LETTER}{{3}}")
_OWN_SCRIPT = re.compile("[A-Za-z\u0621-\u064a]")
_LEAST_BYTES = 24
_LEAST_PERCENT = 30
_LEAST_SCORE = 400


def identify(model: LinearModel, texts: Sequence[str], least_odds: float = -0.5) -> list[Language]:
    """The supported language of each normalised text; `und` for Latin script under `least_odds`."""
    if not texts:
        return []
    ngrams = Ngrams(texts)
    odds = model.whole(ngrams)
    arabic, latin = ngrams.count_between("\u0621", "\u064a"), ngrams.count_between("a", "z")
    tunisian, unknown = LANGUAGES.index(COLUMNS[0]), LANGUAGES.index("und")
    likeliest = np.array([LANGUAGES.index(language) for language in COLUMNS[1:]])[odds[:, 1:].argmax(1)]
    chosen = np.where(
        arabic > latin * 0.8,
        np.where(odds[:, 0] > 0, tunisian, LANGUAGES.index("ar")),
        np.where((latin > 0) & (odds[:, 1:].max(1) > least_odds), likeliest, unknown),
    )
    return [LANGUAGES[index] for index in chosen.tolist()]


def unsupported_language(tidied: str) -> str | None:
    """A language that no model reads, if a good part of the post (in another script, a phrase) is in it."""
    try:
        reliable, size, found = pycld2.detect(tidied, isPlainText=True)
    except pycld2.error:
        return "und"
    for _, code, percent, score in found:
        if percent < _LEAST_PERCENT or code in _SUPPORTED:
            continue
        sure = reliable and size * percent >= _LEAST_BYTES * 100
        if (
            _OTHER_SCRIPT.search(tidied)
            or (sure and code in PERSO_ARABIC_CODES and len(_PERSO_ARABIC.findall(tidied)) > 1)
            or (sure and score >= _LEAST_SCORE and _LATIN_CODES.fullmatch(code) and not _is_arabizi(tidied))
        ):
            return "und" if code.startswith("xx-") else _MODERN_CODES.get(code, code)
    if tidied.isascii() or not _OTHER_SCRIPT.search(tidied):
        return None
    return "und" if _OTHER_PHRASE.search(tidied) or not _OWN_SCRIPT.search(tidied) else None


def _is_arabizi(text: str) -> bool:
    """A word in eight with a digit for a letter: more than a stray mp3."""
    return 8 * len(_ARABIZI.findall(text)) >= len(text.split())
