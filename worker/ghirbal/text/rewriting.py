"""The optional rewriting of the MOLD paper: emoji as words, full forms, and corrected spelling."""

import re
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel

from ghirbal.text.normalise import fold

_EMOJI_LANGUAGE = {"ar": "ar", "aeb": "ar", "fr": "fr"}
_CONTRACTION = re.compile(
    r"\b(?:can't|won't|ain't|let's)|(?<=\w)(?:n't|'re|'ve|'ll|'m|'d)\b|(?<=\bit)'s|(?<=he)'s|(?<=hat)'s"
)
_FULL_FORMS = {
    "can't": "can not", "won't": "will not", "ain't": "is not", "let's": "let us", "n't": " not",
    "'re": " are", "'ve": " have", "'ll": " will", "'m": " am", "'d": " would", "'s": " is",
}  # fmt: skip
WORD = re.compile(r"\b[a-z]{5,20}\b")


class Normalisation(BaseModel, extra="forbid", frozen=True):
    """The normaliser that a model was trained behind, and the rewriting that the model adds to it.

    With `arabic_as_written`, the encoder reads Arabic words with their own hamzas, ة and ى.
    """

    version: Literal[1] = 1
    emoji_words: bool = False
    arabic_as_written: bool = False
    contractions: bool = False
    spelling: bool = False


class Rewriter:
    """`words` is the model's own dictionary, commonest first, so that slang and slurs are not corrected away."""

    def __init__(self, options: Normalisation, words: Sequence[str]) -> None:
        self._options = options
        self._rank = {word: rank for rank, word in enumerate(words)}
        self._nearest = {short: word for word in reversed(words) for short in _shortened(word)}

    def rewrite(self, texts: Sequence[str], languages: Sequence[str]) -> Sequence[str]:
        if not (self._options.emoji_words or self._options.contractions or self._options.spelling):
            return texts
        return [self._rewrite(text, language) for text, language in zip(texts, languages, strict=True)]

    def _rewrite(self, text: str, language: str) -> str:
        if self._options.contractions and language == "en":
            text = _CONTRACTION.sub(lambda short: _FULL_FORMS[short[0]], text)
        if self._options.spelling and language == "en":
            text = WORD.sub(lambda word: self._correct(word[0]), text)
        if self._options.emoji_words and not text.isascii():
            import emoji

            text = emoji.demojize(text, (" ", " "), _EMOJI_LANGUAGE.get(language, "en"))
            text = " ".join(text.replace("_", " ").split()) if self._options.arabic_as_written else fold(text)
        return text

    def _correct(self, word: str) -> str:
        """The commonest known word one slip away."""
        if word in self._rank:
            return word
        near = [self._nearest[form] for form in _shortened(word) if form in self._nearest]
        return min(near, key=self._rank.__getitem__, default=word)


def _shortened(word: str) -> list[str]:
    return [word, *(word[:at] + word[at + 1 :] for at in range(1, len(word)))]
