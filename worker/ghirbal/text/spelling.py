"""Undoes the disguises that take a dictionary to see through: dotless Arabic, masked letters and joined words."""

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property

from ghirbal.text.lexicon import STRONG

_DOTLESS = re.compile("[ٮڡٯ]")
_WITHOUT_DOTS = str.maketrans("بتثنيںجخذزشضظغفقٯ", "ٮٮٮٮٮٮححدرسصطعڡڡڡ")
# ي is left out, because the normaliser also makes it of the dotless ى.
_DOTTED = re.compile("[بتثنجخذزشضظغفق]")
_ARABIC_WORD = re.compile("[\u0621-\u06d3]+")
_MASKED = re.compile(r"(?<![\w*])[^\W\d]\w*+\*[\w*]*+")
_JOINED = re.compile(r"[a-z](?<!\w.)[a-z]{8,39}\b")
# Only words this common count as parts of a joined word, or any name would fall apart into some.
_COMMON_WORDS = 6000
_LONGEST_PART = 12


class Speller:
    """`rank` gives each known word's place by frequency, and `lexicon` each abusive term's strength."""

    def __init__(self, rank: Mapping[str, int], lexicon: Mapping[str, int]) -> None:
        self._rank, self._lexicon = rank, lexicon

    def respell(self, text: str) -> str:
        if "*" in text:
            text = _MASKED.sub(self._unmask, text)
        if not text.isascii() and _DOTLESS.search(text):
            text = self._with_dots(text)
        return _JOINED.sub(self._split, text)

    def _with_dots(self, text: str) -> str:
        """In a text that has dots elsewhere, such as scripture, a word with no dotless letter is as it was meant."""
        wholly_dotless = not _DOTTED.search(text)

        def dotted(found: re.Match[str]) -> str:
            word = found[0]
            if _DOTTED.search(word) or not (wholly_dotless or _DOTLESS.search(word)):
                return word
            return self._dotted.get(word.translate(_WITHOUT_DOTS), word)

        return _ARABIC_WORD.sub(dotted, text)

    @cached_property
    def _dotted(self) -> dict[str, str]:
        """The commonest word of each shape. Whoever drops dots is hiding something, so abuse counts for more."""
        words = sorted(
            self._rank, key=lambda word: self._rank[word] / 2 ** self._lexicon.get(word, 0), reverse=True
        )
        return {word.translate(_WITHOUT_DOTS): word for word in words if not word.isascii()}

    @cached_property
    def _terms_by_outline(self) -> dict[tuple[str, int], list[str]]:
        terms = defaultdict(list)
        for term in sorted(self._lexicon, key=lambda term: self._rank.get(term, len(self._rank))):
            if term.isalnum() and len(term) > 3:
                terms[term[0], len(term)].append(term)
        return terms

    def _unmask(self, masked: re.Match[str]) -> str:
        """The normaliser has cut every run of stars down to two."""
        word = masked[0]
        # One letter and stars is as likely a grade or a hidden name, and one star at the end is a footnote's.
        if len(word.replace("*", "")) < 2 or (word.endswith("*") and not word.endswith("**")):
            return word
        for stars in ("**", "***", "****") if "**" in word else ("**",):
            pattern = word.replace("**", stars, 1)
            for term in self._terms_by_outline.get((word[0], len(pattern)), ()):
                if all(shown in ("*", letter) for shown, letter in zip(pattern, term, strict=True)):
                    return term
        return word

    def _split(self, joined: re.Match[str]) -> str:
        """Into the fewest common words, if they are three or more and one of them is abusive."""
        word = joined[0]
        if word in self._rank:
            return word
        best: dict[int, list[str]] = {0: []}
        for start in range(len(word)):
            for end in range(start + 1, min(start + _LONGEST_PART, len(word)) + 1) if start in best else ():
                if word[start:end] in self._parts and (
                    end not in best or len(best[end]) > len(best[start]) + 1
                ):
                    best[end] = [*best[start], word[start:end]]
        parts = best.get(len(word), [])
        abusive = any(self._lexicon.get(part) == STRONG and len(part) > 3 for part in parts)
        return " ".join(parts) if abusive and len(parts) > 2 else word

    @cached_property
    def _parts(self) -> set[str]:
        common = [word for word, _ in zip(self._rank, range(_COMMON_WORDS), strict=False)]
        return {word for word in (*common, *self._lexicon) if len(word) > 1 or word in ("a", "i", "u")}
