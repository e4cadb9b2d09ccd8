"""A very long post sends only its most suspect windows to the encoder, and none goes unjudged."""

import pytest

from ghirbal import Moderator, Settings
from ghirbal.models.connect import connect_scorer
from ghirbal.pipeline.shortlist import MOST_ENCODER_WINDOWS

INSULT = "you are a stupid worthless idiot and a moron"


class Watched:
    def __init__(self):
        self.model, self.asked = connect_scorer("compact", Settings()), []
        self.manifest = self.model.manifest

    def score(self, texts, languages):
        self.asked += zip(texts, languages, strict=True)
        return self.model.score(texts, languages)


@pytest.mark.parametrize("place", [0, 150, 300])
def test_one_insult_anywhere_reaches_the_encoder_among_few_other_windows(place):
    sentences = [f"the train to platform {number} leaves early in the morning" for number in range(300)]
    text, scorer = " ".join([*sentences[:place], INSULT, *sentences[place:]]), Watched()
    (decision,) = Moderator(Settings(), scorers={"compact": scorer}).moderate([text])
    english = [text for text, language in scorer.asked if language == "en"]
    assert len(english) == MOST_ENCODER_WINDOWS
    assert any(INSULT in each for each in english)
    assert all(any(sentence in text for text, _ in scorer.asked) for sentence in sentences)
    assert decision.language == "en"
    assert decision.action != "allow"
