"""One spelling for every character that a reader would take for the same letter."""

import re
import unicodedata

_LOOK_ALIKES = {
    **dict(zip("авсеһніјкморԛгѕтиѵԝхуԁп", "abcehhijkmopqrstuvwxydn", strict=True)),
    **dict(zip("ΗΝΥΜΖ", "hnymz", strict=True)),
    **dict(zip("αβεηικνορτυχωγıɑɡ", "abenikvoptuxwyiag", strict=True)),
    **dict(zip("ىةکیېےۍھہەۃٱڪگڭڨڧڤڢڥپچژ", "يهكييييههههاكككققفففبجز", strict=True)),
    **dict(zip("،؛؟’‘“”«»–—#_", ',;?\'\'""""--  ', strict=True)),
    "ß": "ss",
    "œ": "oe",
    "æ": "ae",
}
# Small capitals, boxed letters and letters with a stroke have no decomposition, but their names give them away.
_LATIN_NAME = re.compile(r"LATIN (?:(?:SMALL|CAPITAL|LETTER) )+([A-Z])(?: WITH .*)?$")
_UNSEEN = re.compile("[\u0640\ufffc\ufffd\U0001f3fb-\U0001f3ff]")
_BLANKS = "\u115f\u1160\u2800\u3164\uffa0"
_ARABIC_WORD = re.compile("[\u0621-\u064a]+")
_ARABIC_MARKS = re.compile("[\u0640\u064b-\u0652]")
_MOST_REMEMBERED = 50_000


def _fold(character: str) -> str:
    if character.isspace() or character in _BLANKS:
        return " "
    kind = unicodedata.category(character)
    if kind in ("Mn", "Me", "Cc", "Cf", "Cs", "Co") or _UNSEEN.match(character):
        return ""
    if kind == "Nd":
        return str(unicodedata.digit(character))
    if character in _LOOK_ALIKES:
        return _LOOK_ALIKES[character]
    plain = unicodedata.normalize("NFKD", character).lower()
    if plain != character:
        return "".join(map(_fold, plain))
    named = _LATIN_NAME.search(unicodedata.name(character, ""))
    return named[1].lower() if named else character


class _Table(dict[int, str]):
    """Filled on demand: working out all of Unicode would add seconds to start-up."""

    def __missing__(self, code: int) -> str:
        folded = _fold(chr(code))
        if len(self) < _MOST_REMEMBERED:
            self[code] = folded
        return folded


_TABLE = _Table()


def fold_letters(text: str) -> str:
    """Lower case, without accents, vowel marks, tatweel, invisible characters or look-alikes."""
    return text.translate(_TABLE)


def as_written(normalised: str, raw: str) -> str:
    """Gives Arabic words back the letters that `raw` spelt them with: على and not علي.

    Vowel marks and tatweel stay out, and a disguised word stays as the normaliser mended it.
    """
    words = _ARABIC_WORD.findall(_ARABIC_MARKS.sub("", raw))
    spellings = {fold_letters(word): word for word in reversed(words)}
    return _ARABIC_WORD.sub(lambda word: spellings.get(word[0], word[0]), normalised)
