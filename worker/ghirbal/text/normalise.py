"""Undoes the spellings that change a post for a model but not for a reader.

Every pattern here runs in time linear in the text.
"""

import html
import re
from typing import NamedTuple

from ghirbal.text.encoding import count_garbled, is_unreadable, mend
from ghirbal.text.letters import fold_letters
from ghirbal.text.links import HUMP, LINK, link_words, tag_words
from ghirbal.text.markup import may_have_markup, render
from ghirbal.text.pictures import expand_shortcodes, spell_flag_letters
from ghirbal.text.quotations import without_block_marks, without_quotations

_ENTITY = re.compile(r"&(?:[a-z]{2,8}|#\d{1,7}|#x[\da-fA-F]{1,6});")
_NONCHARACTERS = "".join(chr(plane << 16 | last) for plane in range(17) for last in (0xFFFE, 0xFFFF))
_UNPRINTABLE = re.compile(f"[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef{_NONCHARACTERS}]")
# One search spares most posts three: for a wrong encoding, for lost bytes and for flag letters.
_UNUSUAL = re.compile("[\0-\b\x80-\xffŸ\u0152-\u0192\u201a-\u2026\ud800-\udfff\ufffd\U0001f1e6-\U0001f1ff]")
# Exports of tweets write a link as URL and a line break as <LF>.
_LINK = re.compile(LINK.pattern + r"|URL\b(?<!\wURL)|<LF>", re.ASCII)
_MENTIONS = re.compile(r"@(?<![\w@]@)(?!ss)\w{2,15}\b(?::? +@\w{2,15}\b)*:?", re.ASCII)
_HASHTAG = re.compile(r"#[A-Za-z]+")
_WORD = re.compile(r"\w+")
_LETTER = re.compile(r"[^\W\d_]")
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


class Tidied(NamedTuple):
    """`text` is the post as it is shown, without links and user names.

    `stripped` is what a reader may see that `text` leaves out. It is read apart, since it is mostly noise but
    can spell abuse: "you @stupid @idiot". `unquoted` is `text` without its quotations, if it has any.
    """

    text: str
    stripped: str
    unquoted: str | None
    unreadable: bool


def normalise(text: str) -> str:
    """From a raw post to what the models read, in training as in production."""
    return fold(tidy(text).text)


def tidy(text: str) -> Tidied:
    stripped, unreadable = [], False
    if "&" in text:
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    if not (text.isascii() and text.isprintable()) and _UNUSUAL.search(text):
        text = spell_flag_letters(mend(text))
        if garbled := count_garbled(text):
            unreadable = is_unreadable(garbled, _without_addresses(render(_printable(text))[0])[0])
    if not text.isprintable():
        text = _printable(text)
        stripped.append(text.partition(_RIGHT_TO_LEFT_OVERRIDE)[2][::-1])
    if may_have_markup(text):
        text, hidden, second_reading = render(text)
        stripped += [word for inside in dict.fromkeys(hidden) for word in tag_words(inside)]
        stripped.append(_without_addresses(second_reading)[0])
        unquoted, text = without_quotations(text), without_block_marks(text).strip()
    else:
        unquoted = without_quotations(text)
    text, words = _without_addresses(text)
    unquoted = unquoted and _without_addresses(unquoted)[0]
    return Tidied(text, " ".join(stripped + words), unquoted, unreadable)


def _printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: " " if found[0].isspace() else "", text)


def _without_addresses(text: str) -> tuple[str, list[str]]:
    """The text without links and user names, its hashtags and shortcodes spelt out; and the words removed."""
    words = []
    if "://" in text or "URL" in text or "<LF>" in text:
        words += [word for address in _LINK.findall(text) for word in link_words(address)]
        text = _LINK.sub(" ", text)
    if ":" in text and text.count(":") > 1:
        text = expand_shortcodes(text)
    if "@" in text:
        text = text.removeprefix("RT ")
        names, replies = _WORD.findall(" ".join(_MENTIONS.findall(text))), _MENTIONS.match(text)
        text = _MENTIONS.sub(" @ ", text)
        # The name that a reply starts with is its owner's choice, not the writer's.
        own = names[1:] if replies and _LETTER.search(text) else names
        words += [HUMP.sub(" ", name) for name in own if name.lower() != "user"]
    if "#" in text:
        text = _HASHTAG.sub(lambda tag: HUMP.sub(" ", tag[0]), text)
    return text, words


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
