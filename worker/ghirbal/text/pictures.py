"""Emoji that are written as names, and words that are written as emoji."""

import re
from functools import cache

_SHORTCODE = re.compile(r":[a-z][a-z0-9_-]{2,60}+:")
_INDICATOR = "[\U0001f1e6-\U0001f1ff]"
# Some exports put a space between any two emoji, and so between the halves of a flag.
_FLAG_LETTERS = re.compile(f"{_INDICATOR}{{2,}}|{_INDICATOR}(?: {_INDICATOR}(?!{_INDICATOR}))*")
_AS_LETTERS = {0x1F1E6 + place: ord("a") + place for place in range(26)}


def expand_shortcodes(text: str) -> str:
    return _SHORTCODE.sub(lambda code: _emoji_by_name().get(code[0], code[0]), text)


def spell_flag_letters(text: str) -> str:
    """Two regional indicators that name a country show as its flag. Any others show as letters."""
    return _FLAG_LETTERS.sub(
        lambda run: run[0] if _are_flags(run[0]) else run[0].translate(_AS_LETTERS), text
    )


def _are_flags(run: str) -> bool:
    import emoji

    joined = run.replace(" ", "")
    pairs = {joined[at : at + 2] for at in range(0, len(joined), 2)}
    return all(map(emoji.is_emoji, pairs)) and (joined == run or len(pairs) == 1)


@cache
def _emoji_by_name() -> dict[str, str]:
    import emoji

    return {
        name: picture
        for picture, about in emoji.EMOJI_DATA.items()
        for name in (about["en"], *about.get("alias", ()))
        if about["status"] <= emoji.STATUS["fully_qualified"]
    }
