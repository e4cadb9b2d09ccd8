"""Undoes the spellings that change a post for a model but not for a reader.

Every pattern here runs in time linear in the text.
"""

import html
import re

from ghirbal.text.letters import fold_letters

_ENTITY = re.compile(r"&(?:[a-z]{2,8}|#\d{1,7}|#x[\da-fA-F]{1,6});")
_NONCHARACTERS = "".join(chr(plane << 16 | last) for plane in range(17) for last in (0xFFFE, 0xFFFF))
_UNPRINTABLE = re.compile(f"[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef{_NONCHARACTERS}]")
# Exports of tweets write a link as URL and a line break as <LF>.
_LINK = re.compile(r"https?://([\w./?=&%#~:+-]+)|URL\b(?<!\wURL)|<LF>", re.ASCII)
_MENTIONS = re.compile(r"@(?<![\w@]@)(?!ss)\w{2,15}\b(?::? +@\w{2,15}\b)*:?", re.ASCII)
_HASHTAG = re.compile(r"#[A-Za-z]+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_WORD = re.compile(r"\w+")
_LETTER = re.compile(r"[^\W\d_]")
_LINK_WORD = re.compile(r"(?<![^\W_])[a-z]+(?![^\W_])")
_RIGHT_TO_LEFT_OVERRIDE = "\u202e"

_SPELT_OUT = re.compile(r"(?<![\w'])\w([ .*/,+|-]{1,3})\w(?:\1\w)+(?![\w'])")
_REPEAT = re.compile(r"(\D)\1\1+")
_SELDOM_DOUBLED = frozenset("aiuycابتثجحخدذرزسشصضطظعغفقكلمنوي")
_EMOJI = re.compile("([\u2190-\u2bff\U0001f000-\U0001faff])\\1*")

# 2, 3, 5, 7, 8 and 9 are letters of Arabizi, so only the other signs mark a word as disguised. In turn: a sign
# inside a word, at its start, at its end, ! for i in a short word, and $$.
_DISGUISE = re.compile(
    r"[014@$!](?:(?<=[a-z][014@$])[014@$3]{0,2}[a-z]"
    r"|(?<![\w$@].)(?:(?<=[01$])[a-z]{3}|(?<=[4@])ss)"
    r"|(?<=[a-z]{3}[04$])(?![\w$])"
    r"|(?<=[a-z]!)(?<!\w{3}!)[a-z]{1,3}\b"
    r"|(?<=[a-z]\$)\$)"
)
_UNDISGUISE = str.maketrans("0143578@$!", "oiaestbasi")


def normalise(text: str) -> str:
    return fold(tidy(text)[0])


def tidy(text: str) -> tuple[str, str]:
    """The post without links, user names and markup entities; and what a reader sees that this leaves out.

    The second part is read apart, since it is mostly noise but can spell abuse: "you @stupid @idiot".
    """
    stripped = []
    if "&" in text:
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    if not text.isprintable():
        text = _UNPRINTABLE.sub(lambda found: " " if found[0].isspace() else "", text)
        stripped.append(text.partition(_RIGHT_TO_LEFT_OVERRIDE)[2][::-1])
    if "://" in text or "URL" in text or "<LF>" in text:
        phrases = [link for link in _LINK.findall(text) if "-" in link or "_" in link or link.count(".") > 2]
        stripped += _LINK_WORD.findall(" ".join(phrases))
        text = _LINK.sub(" ", text)
    if "@" in text:
        text = text.removeprefix("RT ")
        names, replies = _WORD.findall(" ".join(_MENTIONS.findall(text))), _MENTIONS.match(text)
        text = _MENTIONS.sub(" @ ", text)
        # The name that a reply starts with is its owner's choice, not the writer's.
        own = names[1:] if replies and _LETTER.search(text) else names
        stripped += [_HUMP.sub(" ", name) for name in own if name.lower() != "user"]
    if "#" in text:
        text = _HASHTAG.sub(lambda tag: _HUMP.sub(" ", tag[0]), text)
    return text, " ".join(stripped)


def fold(text: str) -> str:
    """Tidy text as the models read it."""
    text = _SPELT_OUT.sub(_join_letters, fold_letters(text))
    if _DISGUISE.search(text):
        text = " ".join(map(_undisguise, text.split()))
    text = _REPEAT.sub(lambda run: run[1] if run[1] in _SELDOM_DOUBLED else run[1] * 2, text)
    if not text.isascii():
        text = " ".join(_EMOJI.split(text))
    return " ".join(text.split())


def _join_letters(spelt: re.Match[str]) -> str:
    word = spelt[0].replace(spelt[1], "")
    if 2 * len(_LETTER.findall(word)) <= len(word):
        return spelt[0]
    # A leading "a" may be the article or the first letter, so both readings stay.
    return f"{word} {word[1:]}" if spelt[0].startswith("a ") and len(word) > 3 else word


def _undisguise(word: str) -> str:
    if not _DISGUISE.search(word):
        return word
    stem = word.rstrip("!")
    return stem.translate(_UNDISGUISE) + word[len(stem) :]
