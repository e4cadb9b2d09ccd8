"""Other ways to spell a post: in Arabizi, or disguised in ways that the normaliser cannot undo."""

import random
import re
from itertools import zip_longest

from ghirbal.text.letters import fold_letters

# A spelling listed twice is twice as likely.
_ARABIZI = {
    letter: spellings.split("|")
    for letter, spellings in {
        "ا": "a|a|a|e", "ب": "b", "ت": "t", "ث": "th", "ج": "j", "ح": "7|7|7|h", "خ": "5|kh", "د": "d",
        "ذ": "dh|d|th", "ر": "r", "ز": "z", "س": "s|s|ss", "ش": "ch|ch|ch|sh", "ص": "s|s|ss", "ض": "dh|dh|th",
        "ط": "t", "ظ": "dh|th", "ع": "3|3|3|3|a", "غ": "gh|gh|8", "ف": "f", "ق": "9|9|9|k|g|q", "ك": "k",
        "ل": "l", "م": "m", "ن": "n", "ه": "h", "و": "ou|ou|o|u", "ي": "i|i|i|y", "ء": "2|",
    }.items()
}  # fmt: skip
_LONG_VOWELS = "اوي"
_SHORT_VOWELS = "aaaaeeeiio"
_ARABIC = {
    **dict(zip("bpctj7h5drzs38fv9qgklmnwy2", "ببستجحهخدرزسعغففقققكلمنويا", strict=True)),
    **{"ch": "ش", "sh": "ش", "kh": "خ", "gh": "غ", "th": "ث", "dh": "ذ"},
}
_SOUND = re.compile(r"(?P<before>\b)?(?P<sound>[cskgtd]h|ou|([a-z2-9])\3*)(?P<after>\b)?")
_LONG_CHANCE = {"a": 0.3, "e": 0.25, "i": 0.65, "o": 0.4, "u": 0.7}
_DIGITS = str.maketrans("aeiost", "431057")


def to_arabizi(text: str, rng: random.Random) -> str:
    return " ".join(_word_in_arabizi(word, rng) for word in fold_letters(text).split())


def _word_in_arabizi(word: str, rng: random.Random) -> str:
    """Arabic script leaves out the short vowels that Arabizi writes, so they are guessed."""
    spelt = ""
    if word.startswith("ال") and len(word) > 4:
        spelt, word = rng.choice(["el ", "el", "l", "l ", "il "]), word[2:]
    vowel_before = True
    for at, (letter, following) in enumerate(zip_longest(word, word[1:], fillvalue="")):
        if letter == "ه" and not following and at > 1:
            spelt += "a"
        elif letter in "وي" and (at == 0 or following == "ا" or word[at - 1] == "ا"):
            spelt += "w" if letter == "و" else "y"
        else:
            spelt += rng.choice(_ARABIZI.get(letter, [letter]))
        joins = (
            letter in _ARABIZI
            and letter not in _LONG_VOWELS
            and following in _ARABIZI
            and following not in _LONG_VOWELS
        )
        ending = following == "ه" and at == len(word) - 2
        vowel = joins and not ending and rng.random() < (0.45 if vowel_before else 0.9)
        spelt += rng.choice(_SHORT_VOWELS) if vowel else ""
        vowel_before = vowel or letter in _LONG_VOWELS
    return spelt


def from_arabizi(text: str, rng: random.Random) -> str:
    """A rough guess at the Arabic spelling: it takes a speaker to know which vowels are long."""

    def spell(found: re.Match[str]) -> str:
        before, sound, after = found.group("before", "sound", "after")
        if sound[0] not in "aeiou":
            return _ARABIC.get(sound) or _ARABIC.get(sound[0], "")
        long = "و" if sound[0] in "ou" else "ي" if sound[0] == "i" else "ا"
        if before is not None:
            return "ا"
        if after is not None:
            return rng.choice("اه") if long == "ا" else long
        return long if rng.random() < (0.85 if sound == "ou" else _LONG_CHANCE[sound[0]]) else ""

    return _SOUND.sub(spell, text)


def disguise(text: str, rng: random.Random) -> str:
    words = text.split()
    if rng.random() < 0.15:
        start = rng.randrange(len(words))
        return " ".join([*words[:start], "".join(words[start : start + 5]), *words[start + 5 :]])
    return " ".join(
        _disguise_word(word, rng) if len(word) > 3 and rng.random() < 0.35 else word for word in words
    )


def _disguise_word(word: str, rng: random.Random) -> str:
    at = rng.randrange(1, len(word) - 1)
    before, letter, after = word[:at], word[at], word[at + 1 :]
    return rng.choice(
        [
            before + after,
            before + "*" + after,
            before + letter * 2 + after,
            before + after[0] + letter + after[1:],
            before + rng.choice(" .-*/") + letter + after,
            before + letter.translate(_DIGITS) + after,
        ]
    )
