"""Finds the words that drove a post's score, by scoring it again without each of them."""

import math
import re

from ghirbal.pipeline.moderator import Moderator
from ghirbal.schema import Decision

MAX_OMISSIONS = 60
PASSAGE_CHARS = 500
# In log-odds, where removing one of two insults still shows although the score stays near 1.
MIN_DROP = 0.5
SHARE_OF_LARGEST_DROP = 0.4
SHARE_OF_HIGHEST_SCORE = 0.9

Span = tuple[int, int]


def driving_words(moderator: Moderator, text: str, head: str) -> list[Span]:
    """Costs one reading of the text, and about MAX_OMISSIONS of its worst passage at most."""
    words = [word.span() for word in re.finditer(rf"\S{{1,{PASSAGE_CHARS}}}", text)]
    if not words:
        return []
    passages = _passages(words)
    readings = moderator.moderate(text[each[0][0] : each[-1][1]] for each in passages)
    whole, passage = max(zip((_log_odds(each, head) for each in readings), passages, strict=True))
    start, end = passage[0][0], passage[-1][1]

    step = math.ceil(len(passage) / MAX_OMISSIONS)
    groups = [passage[at : at + step] for at in range(0, len(passage), step)]
    spans = [(group[0][0], group[-1][1]) for group in groups]
    without = moderator.moderate(text[start:left] + text[right:end] for left, right in spans)
    # Leaving a word out can change the language, so that nothing is scored; that shows nothing.
    drops = [whole - _log_odds(each, head) if each.scores or len(spans) == 1 else 0 for each in without]
    least = max(MIN_DROP, SHARE_OF_LARGEST_DROP * max(drops))
    if max(drops) >= least:
        return [span for span, drop in zip(spans, drops, strict=True) if drop >= least]
    # Among many insults no single one is missed, so mark the words that are worst on their own.
    alone = moderator.moderate(text[left:right] for left, right in spans)
    scores = [getattr(each.scores, head, 0) for each in alone]
    least = max(0.5, SHARE_OF_HIGHEST_SCORE * max(scores))
    return [span for span, score in zip(spans, scores, strict=True) if score >= least]


def _passages(words: list[Span]) -> list[list[Span]]:
    passages = [[words[0]]]
    for word in words[1:]:
        if word[1] - passages[-1][0][0] > PASSAGE_CHARS:
            passages.append([])
        passages[-1].append(word)
    return passages


def _log_odds(decision: Decision, head: str) -> float:
    score = min(max(getattr(decision.scores, head, 0), 0.01), 0.9999)
    return math.log(score / (1 - score))
