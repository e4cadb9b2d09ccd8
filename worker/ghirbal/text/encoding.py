"""Text that was decoded wrongly on its way here: mended where that is possible, and recognised where not."""

import re

# How Latin-1 and Windows-1252 show the later bytes of a UTF-8 character.
_TAIL = "\x80-\xbf\u0152-\u0192\u02c6\u02dc\u2013-\u203a\u20ac\u2122"
# The last choice is Arabic as Excel on a Mac shows it.
_MOJIBAKE = re.compile(f"[\xc2-\xdf][{_TAIL}]|[\xe0-\xf4][{_TAIL}]{{2}}|[Ÿÿ][\xa1-\xff\u2020-\u2265]")
# In turn: lost bytes, UTF-16 read as UTF-8, Windows-1256 read as Latin-1, and UTF-8 read as Windows-1256.
_GARBLED = re.compile(f"[\ufffd\ud800-\udfff\0-\b]|[\xc1-\xed]{{3,}}|(?:[طظØÙ][{_TAIL}ھپٹچژڈگ؛]){{2,}}")
_LEAST_GARBLED = 2


def mend(text: str) -> str:
    if not _MOJIBAKE.search(text):
        return text
    import ftfy

    return ftfy.fix_encoding(text)


def count_garbled(text: str) -> int:
    # A run of one or two letters, "ééé", is a drawn-out vowel.
    return sum(len(run) for run in _GARBLED.findall(text) if len(run) == 1 or len(set(run)) > 2)


def is_unreadable(garbled: int, text: str) -> bool:
    """A stray invalid byte is no obstacle, but a model would allow any insult in the wrong encoding."""
    return garbled >= _LEAST_GARBLED and 3 * garbled > len("".join(text.split()))
