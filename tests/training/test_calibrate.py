"""`calibrate` and `evaluate`, with a scorer that reads each post's scores off its text."""

import json
import tomllib
from unittest.mock import patch

import numpy as np
import pytest
from scipy.special import expit

from ghirbal import GhirbalError, Moderator, Settings
from ghirbal.models.format.manifest import CORE_HEADS, Head, Manifest, Thresholds
from ghirbal.models.scorer import Answer
from ghirbal.schema import LANGUAGES
from tests.stream.peers import environment, send
from tests.training.conftest import ghirbal

HEADS = (*CORE_HEADS[:1], Head(name="hate", priority=(2, 2.5)), CORE_HEADS[2])
HEADS += (Head(name="threat", priority=(2.5, 3)), Head(name="insult"))


def spelt(number):
    return "".join("bcdfghlmnp"[int(digit)] + "e" for digit in f"{number:03}")


def text(level, *words):
    return " ".join(["this is what we have to say about the", *words, spelt(level)])


LEVEL_OF = {spelt(level): score for level, score in enumerate([*expit(np.linspace(-8, 8, 800)), 1.0])}


class LevelScorer:
    """The last word of a text spells its level."""

    manifest = Manifest(
        name="compact",
        fingerprint="abcdef",
        encoder=None,
        tasks=(),
        heads=HEADS,
        languages=LANGUAGES,
        max_tokens=512,
        thresholds={
            "en": {"offensive": Thresholds(remove=0.999), "threat": Thresholds(label=0.3, review=0.2)}
        },
    )

    def score(self, texts, languages):
        rows, columns = np.zeros((len(texts), self.manifest.width), np.float32), self.manifest.columns
        rows[:, columns["category"].start] = 1
        for row, words in zip(rows, map(str.split, texts), strict=True):
            level = LEVEL_OF.get(words[-1], 0.0)
            row[0] = row[columns["insult"]] = level
            row[1], row[columns["threat"]] = level * ("people" in words), 0.55 * ("tonight" in words)
        return Answer(rows, self.manifest)


@pytest.fixture(autouse=True)
def _level_scorer():
    with (
        patch("ghirbal_training.calibration.trial.connect_scorer", return_value=LevelScorer()),
        patch("ghirbal.pipeline.route.connect_scorer", return_value=LevelScorer()),
    ):
        yield


def posts(count, seed=0, abusive=0.2):
    rng = np.random.default_rng(seed)
    for number in range(count):
        offensive = rng.random() < abusive
        hate = offensive and rng.random() < 0.5
        level = int(np.clip(rng.normal(520 if offensive else 230, 90), 0, 799))
        words = ["people"] * hate
        yield {"text": text(level, spelt(number), *words), "offensive": offensive, "hate": hate}


def save(path, rows, *columns):
    path.write_text("".join(json.dumps({key: row[key] for key in columns or row}) + "\n" for row in rows))
    return path


def actions(policy, rows):
    decisions = Moderator(Settings(policy=policy)).moderate(row["text"] for row in rows)
    return np.array([decision.action for decision in decisions])


def said(*arguments):
    return " ".join(ghirbal(*arguments).split())


@pytest.fixture
def out(tmp_path):
    return tmp_path / "ours.toml"


@pytest.fixture
def traffic(tmp_path):
    return save(tmp_path / "traffic.jsonl", posts(2000), "text")


@pytest.fixture
def flags(tmp_path):
    rows = list(posts(1000, seed=3))
    flagged = [row for row, action in zip(rows, actions(None, rows), strict=True) if action != "allow"]
    return save(tmp_path / "verdicts.jsonl", (row | {"weight": 1, "decision_id": "a1"} for row in flagged))


@pytest.mark.parametrize("budget", [60, 200])
def test_a_budget_from_plain_traffic_holds_on_new_traffic(traffic, out, budget):
    output = said("calibrate", traffic, "--budget", budget, "--out", out)
    assert f"{1000 * np.mean(actions(out, posts(2000)) == 'review'):.1f} go to review" in output
    assert 1000 * np.mean(actions(out, posts(3000, seed=1)) == "review") == pytest.approx(budget, rel=0.25)
    assert "│ en " in output
    assert "│ ar " not in output
    assert "caught" not in output
    assert actions(out, [{"text": text(799)}]) == ["remove"]


def test_a_budget_cuts_no_threat_and_counts_what_terms_cost(tmp_path, out):
    threats, listed = [{"text": "we will come for you tonight"}] * 40, [{"text": "what a nice park"}] * 20
    out.write_text('# Ours.\n[terms]\nreview = ["park"]\n')
    file = save(tmp_path / "posts.jsonl", [*posts(1940), *threats, *listed], "text")
    output = said("calibrate", file, "--budget", 10, "--out", out)
    assert "likely threat is never cut. Such posts take 20.0" in output
    assert "can read take 10.0" in output
    assert "cannot be met: 30.0" in output
    assert list(actions(out, [threats[0], listed[0]])) == ["review", "review"]
    assert out.read_text().startswith("# Ours.")


def test_when_too_many_posts_share_the_top_score_the_budget_goes_to_hate(tmp_path, out):
    out.write_text('[thresholds.compact.all]\noffensive.remove = "off"\n')
    rows = [{"text": text(800)}] * 200 + [{"text": text(level, "people")} for level in range(400, 700)]
    output = said("calibrate", save(tmp_path / "raid.jsonl", rows), "--budget", 100, "--out", out)
    assert list(np.flatnonzero(actions(out, rows) == "review")) == list(range(450, 500))
    assert "allowed though they score 0.9 or more" in output


def test_labels_beside_the_traffic_give_the_recall_and_a_warning(traffic, tmp_path, out):
    rows = list(posts(600, seed=2, abusive=0.5))
    output = said("calibrate", traffic, save(tmp_path / "labels.jsonl", rows), "--budget", 20, "--out", out)
    caught = np.mean(actions(out, [row for row in rows if row["hate"]]) != "allow")
    assert f"{caught:.1%}" in output
    assert f"catches only {caught:.0%} of the hate" in output
    assert "Removal stays as it was" in output
    assert "more harmless" in output


def test_audited_verdicts_stand_for_the_traffic_by_their_weights(tmp_path, out):
    rows = list(posts(3000))
    verdicts = [
        row | {"weight": 4 if action == "allow" else 1, "decision_id": "a1"}
        for number, (row, action) in enumerate(zip(rows, actions(None, rows), strict=True))
        if action != "allow" or number % 4 == 0
    ]
    said("calibrate", save(tmp_path / "verdicts.jsonl", verdicts), "--budget", 100, "--out", out)
    assert 1000 * np.mean(actions(out, rows) == "review") == pytest.approx(100, rel=0.15)


def test_a_corpus_is_weighted_to_the_prevalence_that_is_given(tmp_path, out):
    corpus = save(tmp_path / "corpus.jsonl", posts(2000, abusive=0.5))
    said("calibrate", corpus, "--budget", 60, "--prevalence", 0.05, "--wrongly-removed", 1e-4, "--out", out)
    found = actions(out, posts(3000, seed=1, abusive=0.05))
    assert 1000 * np.mean(found == "review") == pytest.approx(60, rel=0.25)
    assert (
        tomllib.loads(out.read_text())["thresholds"]["compact@abcdef"]["en"]["offensive"]["remove"] == "off"
    )


def test_verdicts_without_an_audit_give_neither_recall_nor_load(flags, traffic, out):
    with pytest.raises(GhirbalError, match=r"without audit samples.*45 hateful posts"):
        ghirbal("calibrate", flags, "--recall", 0.95, "--out", out)
    with pytest.raises(GhirbalError, match="needs plain traffic"):
        ghirbal("calibrate", flags, "--budget", 30, "--out", out)
    assert not out.exists()
    output = said("calibrate", flags, traffic, "--budget", 30, "--out", out)
    assert "No recall is given" in output
    assert "caught" not in output


def test_too_little_traffic_is_refused_with_the_number_needed(traffic, out):
    with pytest.raises(GhirbalError, match="at least 3,000 more"):
        ghirbal("calibrate", traffic, "--budget", 2, "--out", out)


@pytest.mark.parametrize("content", [b'{"text": "a", "hate": 1}\n', b'kafka_group = "ours"\n', b"\xff\xfe\0"])
def test_a_file_that_is_not_a_policy_is_never_overwritten(traffic, out, tmp_path, content):
    out.write_bytes(content)
    (policy := tmp_path / "base.toml").write_text('name = "base"\n')
    with pytest.raises(GhirbalError, match="is not a policy"):
        ghirbal("calibrate", traffic, "--budget", 30, "--policy", policy, "--out", out)
    assert out.read_bytes() == content


def test_a_budget_reads_a_range_of_the_posts_topic(stream_settings, out, monkeypatch):
    rows = list(posts(500))
    send(stream_settings, [b"not a post", *(json.dumps({"text": row["text"]}) for row in rows)])
    for name, value in environment(stream_settings).items():
        monkeypatch.setenv(name, value)
    assert "not posts" in said("calibrate", "--since", "2020-01-01", "--budget", 100, "--out", out)
    assert 1000 * np.mean(actions(out, rows) == "review") == pytest.approx(100, rel=0.1)
    with pytest.raises(GhirbalError, match="no posts in that range"):
        ghirbal("calibrate", "--until", "2020-01-01", "--budget", 100, "--out", out)


def test_evaluate_says_in_words_what_the_actions_come_to(tmp_path, flags):
    rows = list(posts(400))
    flagged, abusive = actions(None, rows) != "allow", np.array([row["offensive"] for row in rows])
    output = said("evaluate", save(tmp_path / "labels.jsonl", rows), "--out", tmp_path)
    assert f"Of the flagged posts, {abusive[flagged].mean():.1%} are abusive" in output
    assert f"Of the abusive posts, {flagged[abusive].mean():.1%} are flagged" in output
    assert f"Of the harmless posts, {flagged[~abusive].mean():.1%} are flagged" in output
    output = said("evaluate", flags, "--out", tmp_path)
    assert "(precision)" in output
    assert "(recall)" not in output
    assert "without audit samples" in output
