"""Today's code opens what release 0.1.0 stored.

That release wrote the model folder (`ghirbal train` on a made-up corpus), the flag and the dead letter (its
worker) and the review (its console). `answers.json` holds what it made of the folder and of `policy.toml`.
Never write these files again with newer code: users' copies do not change either.
"""

import json
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from pydantic import SecretStr

from ghirbal import Moderator, Settings
from ghirbal.devstack import TritonServer, free_port
from ghirbal.devstack.triton_install import why_no_triton
from ghirbal.models.connect import connect_scorer
from ghirbal.models.engines.gpu import GpuEngine
from ghirbal.settings import Routes
from tests.console.conftest import serving
from tests.console.samples import next_card
from tests.stream.peers import eventually, ghirbal, read_json, send

HERE = Path(__file__).parent
FOLDER = HERE / "repository/ours/1"
ANSWERS = json.loads((HERE / "answers.json").read_bytes())
FLAG = json.loads((HERE / "flag.json").read_bytes())


def assert_scores_as_released(scorer):
    cases = ANSWERS["scores"]
    probabilities, manifest = scorer.score([it["text"] for it in cases], [it["language"] for it in cases])
    # In log-odds, since most of these lie close to 0 or 1. The margin is for int8 rounding on another CPU.
    ours, released = (
        np.clip(it, 1e-4, 1 - 1e-4) for it in (probabilities, [it["probabilities"] for it in cases])
    )
    np.testing.assert_allclose(np.log(ours / (1 - ours)), np.log(released / (1 - released)), atol=0.05)
    assert (manifest.fingerprint, manifest.tag) == (ANSWERS["fingerprint"], ANSWERS["tag"])


def as_of_yesterday(name):
    """The record's own bytes but for the date, since the queue forgets old flags."""
    yesterday = (datetime.now(UTC) - timedelta(days=1)).date().isoformat()
    return (HERE / name).read_bytes().replace(FLAG["decided_at"][:10].encode(), yesterday.encode())


def test_the_model_folder_keeps_its_scores_and_fingerprint():
    assert_scores_as_released(connect_scorer(str(FOLDER), Settings(device="cpu")))


def test_the_gpu_weights_give_the_same_logits():
    [case] = ANSWERS["gpu_weights"]
    manifest = connect_scorer(str(FOLDER), Settings(device="cpu")).manifest
    [logits] = GpuEngine(FOLDER / "weights.safetensors", manifest, "cpu").run([[case["tokens"]]])
    np.testing.assert_allclose(logits, case["logits"], atol=1e-3)


@pytest.mark.skipif(bool(why_no_triton()), reason="Triton does not run here")
def test_the_model_folder_loads_on_triton(tmp_path):
    repository = shutil.copytree(HERE / "repository", tmp_path / "repository")
    with TritonServer(tmp_path, repository) as server:
        settings = Settings(triton_url=server.address, triton_timeout_seconds=120)
        assert_scores_as_released(connect_scorer("ours", settings))


def test_the_policy_keeps_its_digest_and_gives_the_same_decisions():
    settings = Settings(routes=Routes.all_to(str(FOLDER)), policy=HERE / "policy.toml", device="cpu")
    moderator, released = Moderator(settings), ANSWERS["decisions"]
    assert moderator.policy.digest == ANSWERS["policy_digest"]
    for decision, expected in zip(moderator.moderate([it["text"] for it in released]), released, strict=True):
        record = json.loads(decision.to_json()) | {"text": expected["text"]}
        assert {name: record[name] for name in expected} == expected


def test_the_flag_becomes_a_card_and_the_review_settles_it(stream_settings, redis_server):
    changes = {"queue_redis_url": SecretStr(redis_server.url), "console_port": free_port()}
    settings = stream_settings.model_copy(update=changes)
    send(settings, [as_of_yesterday("flag.json")], settings.flags_topic)
    with serving(settings, Moderator(Settings(routes=Routes.all_to(str(FOLDER))))) as console:
        eventually(lambda: FLAG["decision_id"] in next_card(console))
        card = next_card(console)
        assert FLAG["text"] in card
        assert "Race" in card
        assert f"{FLAG['thresholds']['hate']['remove']:.2f}" in card

        send(settings, [as_of_yesterday("review.json")], settings.reviews_topic)
        eventually(lambda: FLAG["decision_id"] not in next_card(console))

    exported = json.loads(ghirbal(stream_settings, "export").stdout)
    assert (
        exported.items() >= {"text": FLAG["text"], "offensive": 1, "hate": 1, "category": "religion"}.items()
    )


def test_the_dead_letter_replays_under_its_first_position(stream_settings):
    letter = json.loads((HERE / "dead_letter.json").read_bytes())
    settings = stream_settings.model_copy(update={"text_field": "body"})
    send(settings, [letter["value"]], settings.dlq_topic, key=letter["key"], headers=letter["headers"])
    replay = ghirbal(settings, "replay")
    assert replay.stdout.startswith("Judged 1."), replay.stderr
    [decision] = read_json(settings, settings.decisions_topic)
    assert decision["post_id"] == "posts:0:1"
    assert decision["source"]["timestamp"] == "2027-01-02T14:59:09.565Z"
