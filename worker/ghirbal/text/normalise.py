"""Undoes the spellings that change a post for a model but not for a reader.

Every pattern here runs in time linear in the text.
"""

import html
import re

from ghirbal.text.letters import fold_letters

_ENTITY = re.compile(r"&(?:[a-z]{2,8}|#\d{1,7}|#x[\da-fA-F]{1,6});")
# Exports of tweets write a link as URL and a line break as <LF>.
_LINK = re.compile(r"https?://[\w./?=&%#~:+-]+|URL\b(?<!\wURL)|<LF>", re.ASCII)
_MENTION = re.compile(r"@(?<![\w@]@)(?!ss)\w{2,15}\b(?::? +@\w{2,15}\b)*:?", re.ASCII)
_NAME = re.compile(r"@(?<![\w@]@)(?!user\b)(\w{2,15})\b", re.ASCII | re.IGNORECASE)
_HASHTAG = re.compile(r"#[A-Za-z]+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_NONCHARACTERS = "".join(chr(plane << 16 | last) for plane in range(17) for last in (0xFFFE, 0xFFFF))
_UNPRINTABLE = re.compile(f"[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef{_NONCHARACTERS}]")

_SPELT_OUT = re.compile(r"(?<![\w'])[^\W\d]([ .*/,+|-]|\. )[^\W\d](?:\1[^\W\d])+(?![\w'])")
_REPEAT = re.compile(r"(\D)\1\1+")
_SELDOM_DOUBLED = frozenset("aiuycابتثجحخدذرزسشصضطظعغفقكلمنوي")
_EMOJI = re.compile("([\u2190-\u2bff\U0001f000-\U0001faff])\\1*")

# 2, 3, 5, 7, 8 and 9 are letters of Arabizi, so only the other signs mark a word as disguised.
_DISGUISE = re.compile(
    r"[014@$!](?:(?<=[a-z][014@$])[014@$3]{0,2}[a-z]"
    r"|(?<![\w$@][\W\d])(?<!!)[a-z]{3}"
    r"|(?<=[a-z]{3}[04$])(?![\w$])"
    r"|(?<=[a-z]!)(?<![a-z]{3}!)[a-z]"
    r"|(?<=[a-z]\$)\$)"
)
_UNDISGUISE = str.maketrans("0143578@$!", "oiaestbasi")


def tidy(text: str) -> str:
    """The post without links, user names and markup entities, but otherwise as it was written."""
    if not text.isprintable():
        text = _UNPRINTABLE.sub(lambda found: " " if found[0].isspace() else "", text)
    if "&" in text:
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    if "://" in text or "URL" in text or "<LF>" in text:
        text = _LINK.sub(" ", text)
    if "@" in text:
        text = _MENTION.sub(" @ ", text.removeprefix("RT "))
    if "#" in text:
        text = _HASHTAG.sub(lambda tag: _HUMP.sub(" ", tag[0]), text)
    return text


def fold(text: str) -> str:
    """Tidy text as the models read it."""
    text = _SPELT_OUT.sub(lambda word: word[0].replace(word[1], ""), fold_letters(text))
    if _DISGUISE.search(text):
        text = " ".join(map(_undisguise, text.split()))
    text = _REPEAT.sub(lambda run: run[1] if run[1] in _SELDOM_DOUBLED else run[1] * 2, text)
    if not text.isascii():
        text = " ".join(_EMOJI.split(text))
    return " ".join(text.split())


def normalise(text: str) -> str:
    return fold(tidy(text))


def user_names(text: str) -> str:
    """The names that `tidy` drops, normalised: "you @stupid @idiot" is abuse. The one replied to is left out."""
    names = _NAME.findall(text, 1 if text.startswith("@") and " " in text else 0)
    return fold(_HUMP.sub(" ", " ".join(names)))


def _undisguise(word: str) -> str:
    if not _DISGUISE.search(word):
        return word
    stem = word.rstrip("!")
    return stem.translate(_UNDISGUISE) + word[len(stem) :]
