import numpy as np
import pytest

from ghirbal import Moderator, Settings
from ghirbal.errors import ScoringError
from ghirbal.models.format.manifest import Manifest, Thresholds
from ghirbal.models.scorer import Answer
from ghirbal.schema import LANGUAGES

THRESHOLDS = dict.fromkeys(["offensive", "hate"], Thresholds(label=0.5, review=0.3, remove=0.9))
WORDS = {"edgy": (0.35, 0.0), "rude": (0.7, 0.0), "vile": (0.99, 0.0), "bigot": (0.2, 0.8), "وقح": (0.7, 0.0)}


class WordScorer:
    """Scores by keyword, so that a test can say exactly what a model thinks."""

    def __init__(self, name="words", thresholds=THRESHOLDS):
        self.manifest = Manifest(
            name=name,
            fingerprint=name.encode().hex(),
            encoder="none",
            tasks=(),
            languages=LANGUAGES,
            max_tokens=512,
            thresholds=dict.fromkeys(LANGUAGES, thresholds),
        )
        self.seen = []
        self.broken = False

    def score(self, texts, languages):
        if self.broken or any("poison" in text for text in texts):
            raise ScoringError("failed")
        self.seen += zip(texts, languages, strict=True)
        rows = np.zeros((len(texts), self.manifest.width), np.float32)
        rows[:, self.manifest.columns["category"]][:, [0, 2]] = 0.9, 0.1
        for row, text in zip(rows, texts, strict=True):
            row[:2] = max([WORDS.get(word, (0.01, 0.0)) for word in text.split()], default=0)
        return Answer(rows, self.manifest)


@pytest.fixture
def word_scorer():
    return WordScorer


@pytest.fixture
def moderator_with(tmp_path):
    def build(policy=None, scorers=None, **settings):
        if policy is not None:
            (path := tmp_path / "ours.toml").write_text(policy, encoding="utf-8")
            settings["policy"] = path
        return Moderator(Settings(**settings), scorers=scorers or {"compact": WordScorer()})

    return build


@pytest.fixture(scope="session")
def bundled():
    return Moderator(Settings())
