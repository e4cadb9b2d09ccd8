"""Which language a text is in. CLD2 knows languages at large; Ghirbal's n-grams know Tunisian and Arabizi."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise

import pycld2

from ghirbal.schema import Language
from ghirbal.text.ngrams import LinearModel, Ngrams, chunks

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
_OTHER_LETTER = r"[^\x00-\u036f\u0600-\u08ff\u1d00-\u2bff\ufb50-\uff5e\U0001d400-\U0001ffff\W\d]"
_OTHER_WORD = re.compile(_OTHER_LETTER * 2 + "+")
_INDIC = re.compile("[\u0900-\u0dff]")
_OTHER_PHRASE = re.compile(f"{_OTHER_LETTER}{{3}} ?{_OTHER_LETTER}{{3}}")
# Any letter but those of plain Arabic.
_MAY_BE_UNSUPPORTED = re.compile(r"[^\u0621-\u064a\W\d]")
_OWN_SCRIPT = re.compile("[A-Za-z\u0621-\u064a]")
_NAME_WORDS = 2
_LEAST_BYTES = 24
_LEAST_PERCENT = 30
_LEAST_SCORE = 400


def identify(model: LinearModel, texts: Sequence[str], least_odds: float = -0.5) -> list[Language]:
    """The supported language of each normalised text; `und` for Latin script under `least_odds`."""
    return [language for chunk in chunks(texts) for language in _identify(model, chunk, least_odds)]


def _identify(model: LinearModel, texts: Sequence[str], least_odds: float) -> list[Language]:
    ngrams = Ngrams(texts)
    odds = model.whole(ngrams)
    arabic, latin = ngrams.count_between("\u0621", "\u064a"), ngrams.count_between("a", "z")
    languages: list[Language] = []
    for (tunisian, *others), in_arabic, in_latin in zip(
        odds.tolist(), arabic.tolist(), latin.tolist(), strict=True
    ):
        if in_arabic > in_latin * 0.8:
            languages.append(COLUMNS[0] if tunisian > 0 else "ar")
        else:
            best = max(others)
            languages.append(COLUMNS[1 + others.index(best)] if in_latin and best > least_odds else "und")
    return languages


def unsupported_language(tidied: str) -> str | None:
    """A language that no model reads, if a good part of the post (in another script, a phrase) is in it."""
    if not _MAY_BE_UNSUPPORTED.search(tidied):
        return None
    try:
        reliable, size, found = pycld2.detect(tidied, isPlainText=True)
    except pycld2.error:
        return "und"
    other_script = not tidied.isascii() and _has_other_script(tidied)
    for _, code, percent, score in found:
        if percent < _LEAST_PERCENT or code in _SUPPORTED:
            continue
        sure = reliable and size * percent >= _LEAST_BYTES * 100
        if (
            other_script
            or (sure and code in PERSO_ARABIC_CODES and len(_PERSO_ARABIC.findall(tidied)) > 1)
            or (
                sure and score >= _LEAST_SCORE and _LATIN_CODES.fullmatch(code) and _is_latin_sentence(tidied)
            )
        ):
            return "und" if code.startswith("xx-") else _MODERN_CODES.get(code, code)
    return (
        "und" if other_script and (_OTHER_PHRASE.search(tidied) or not _OWN_SCRIPT.search(tidied)) else None
    )


def _has_other_script(text: str) -> bool:
    """Whether there are words in another script, beyond a name beside our own scripts or the letters of an emoticon."""
    # Indian scripts write vowels as marks, which would cut their words into single letters.
    letters = _INDIC.sub(lambda mark: mark[0] * mark[0].isalpha(), text)
    words = [word for word in _OTHER_WORD.findall(letters) if _is_spelt_in_one_script(word)]
    is_name = (
        len(words) <= _NAME_WORDS
        and all(word.istitle() for word in words)
        and len(_OWN_SCRIPT.findall(text)) > sum(map(len, words))
    )
    return bool(words) and not is_name


def _is_spelt_in_one_script(word: str) -> bool:
    """A face takes each of its letters from whichever script has the shape."""
    return any(one != other and _script(one) == _script(other) for one, other in pairwise(word))


def _script(letter: str) -> str:
    return unicodedata.name(letter, "").partition(" ")[0].replace("HIRAGANA", "CJK")


def _is_latin_sentence(text: str) -> bool:
    """CLD2 takes a list of names for the language of their owners, and Arabizi for any language."""
    words = text.split()
    return sum(not word.istitle() for word in words) >= _NAME_WORDS and not _is_arabizi(text)


def _is_arabizi(text: str) -> bool:
    """A word in eight with a digit for a letter: more than a stray mp3."""
    return 8 * len(_ARABIZI.findall(text)) >= len(text.split())
