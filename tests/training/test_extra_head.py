"""A head that only a recipe names goes all the way: training, Kafka, the card, metrics and the report."""

import json
import re

import pytest
from prometheus_client import REGISTRY
from pydantic import SecretStr

from ghirbal import Moderator, Settings
from ghirbal.devstack import free_port
from ghirbal.devstack.stack import in_background
from ghirbal.settings import Routes
from ghirbal.stream.worker import Worker
from tests.console.conftest import serving
from tests.console.samples import next_card
from tests.stream.peers import eventually, post, read_json, send
from tests.training.conftest import ghirbal

RECIPE = """
heads = { spam = { priority = [1, 1.2] } }
pooling = "mean"
rate = 3e-3
checks_per_epoch = 1
ngrams = true
sieve = true
gpu_weights = false
"""
SPAM, INSULT = "we like the quux park today", "our blorp train was on time"


@pytest.fixture(scope="module")
def folder(tmp_path_factory, encoder, corpus):
    """The shared corpus with one of its made-up words given a new meaning, and a model trained on that."""
    folder = tmp_path_factory.mktemp("extra_head")
    with (folder / "posts.jsonl").open("w") as file:
        for row in map(json.loads, corpus.read_text().splitlines()):
            if "quux" in row["text"]:
                row = {"text": row["text"].replace("blorp", "the"), "hate": 0, "spam": 1}
            print(json.dumps({"spam": 0} | row), file=file)
    (folder / "spam.toml").write_text(RECIPE)
    ghirbal(
        *("train", folder / "spam.toml", "--encoder", encoder, "--corpus", folder / "posts.jsonl"),
        *("--data", folder, "--out", folder / "model", "--checkpoints", folder / "checkpoints"),
    )
    return folder


def test_it_flags_a_post_through_kafka_and_shows_on_the_card(folder, stream_settings, redis_server):
    # With the core heads' thresholds out of reach, only the new head can flag a post.
    (policy := folder / "policy.toml").write_text(
        "[thresholds.spam.all]\n"
        'offensive = { review = 1, remove = "off" }\n'
        'hate = { review = 1, remove = "off" }\n'
    )
    moderator = Moderator(Settings(routes=Routes.all_to(str(folder / "model")), policy=policy))
    changes = {"queue_redis_url": SecretStr(redis_server.url), "console_port": free_port()}
    settings = stream_settings.model_copy(update=changes)
    send(settings, [post("spam", SPAM), post("insult", INSULT)], partition=0)
    with in_background(Worker(settings, lambda _: moderator)):
        eventually(
            lambda: REGISTRY.get_sample_value("ghirbal_score_count", {"language": "en", "task": "spam"})
        )

    decisions = {it["post_id"]: it for it in read_json(settings, settings.decisions_topic)}
    assert decisions["insult"]["labels"] == {
        "offensive": True,
        "hate": False,
        "category": None,
        "spam": False,
    }
    [flag] = read_json(settings, settings.flags_topic)
    assert (flag["post_id"], flag["action"], flag["reasons"]) == ("spam", "review", ["spam_above_review"])
    assert flag["labels"] == {"offensive": True, "hate": False, "category": None, "spam": True}
    assert flag["scores"]["offensive"] >= flag["scores"]["spam"] >= flag["thresholds"]["spam"]["review"]

    with serving(settings, moderator) as console:
        eventually(lambda: flag["decision_id"] in next_card(console))
        card = " ".join(re.sub("<[^>]*>", " ", next_card(console)).lower().split())
    assert abs(float(re.search(r"spam (\d\.\d+)", card)[1]) - flag["scores"]["spam"]) < 0.006


def test_it_is_in_the_evaluation_report(folder, tmp_path):
    ghirbal("evaluate", folder / "posts.jsonl", "--model", folder / "model", "--out", tmp_path)
    spam = json.loads((tmp_path / "report.json").read_text())["groups"][0]["tasks"]["spam"]
    assert min(spam["macro_f1"], spam["average_precision"]) > 95
    assert re.search(r">\s*spam\b", (tmp_path / "report.html").read_text(), re.IGNORECASE)
