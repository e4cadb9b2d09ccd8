"""`ghirbal serve`, `export` and `compare`, with the bundled model."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import httpx
import orjson
import pytest
from typer.testing import CliRunner

from ghirbal.broker.clients import connect_producer
from ghirbal.cli import app
from ghirbal.console.records import Item, Review, Verdict, labels_for
from ghirbal.devstack import free_port
from ghirbal.models.format.manifest import CORE_HEADS
from ghirbal.schema import timestamp
from ghirbal_training.data.corpora.own import read_labelled
from tests.console.samples import eventually, flag, judge, publish, read, shown

FRIENDLY = "good morning, the weather is lovely and the pineapple is ripe"


def run(*arguments, settings=None):
    names = (
        ("kafka_brokers", "posts_topic", "flags_topic", "reviews_topic", "audit_topic", "events_topic")
        if settings
        else ()
    )
    variables = {f"GHIRBAL_{name.upper()}": getattr(settings, name) for name in names}
    # Logging would otherwise go on writing to the runner's closed stream.
    with patch("ghirbal.cli.configure_logging"):
        return CliRunner().invoke(app, list(map(str, arguments)), env=variables)


def review(record, label, minute):
    at = datetime.now(UTC) + timedelta(minutes=minute)
    verdict = Verdict(moderator="a", reviewed_at=at, seen_decision_id="x", labels=label and labels_for(label))
    return Review.of(Item.model_validate(record), verdict).model_dump(mode="json")


@pytest.fixture
def policy(tmp_path):
    (path := tmp_path / "candidate.toml").write_text('[terms]\nreview = ["pineapple"]\n')
    return path


def test_serve_works_with_nothing_configured_and_stops_on_sigterm():
    port = free_port()
    command = [sys.executable, "-c", "from ghirbal.cli import main; main()", "serve", "--port", str(port)]
    with subprocess.Popen(command) as server, httpx.Client(trust_env=False, timeout=90) as client:

        def healthy():
            assert server.poll() is None
            with suppress(httpx.ConnectError):
                return client.get(f"http://127.0.0.1:{port}/healthz").json()

        try:
            assert eventually(healthy) == {"status": "ok"}
            decision = client.post(f"http://127.0.0.1:{port}/v1/check", json={"text": FRIENDLY}).json()
        finally:
            server.terminate()
    assert (decision["action"], decision["language"]) == ("allow", "en")
    assert server.returncode in (0, -signal.SIGTERM)


def test_serve_names_a_port_that_is_taken():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Cannot listen on 127.0.0.1 port {port}" in str(run("serve", "--port", port).exception)


def test_export_gives_the_standing_verdicts_with_their_weights(stream_settings, tmp_path):
    settings, out = stream_settings, tmp_path / "verdicts.jsonl"
    changed, undone, missed = flag('=1+1 "\n\u202e'), flag("undone"), flag("missed", action="allow")
    publish(settings, settings.flags_topic, changed, changed, undone, flag("unreviewed"))
    publish(settings, settings.audit_topic, missed | {"sampling_rate": 0.02})
    verdicts = [(changed, "gender", 2), (changed, "harmless", 1), (undone, "race", 1), (undone, None, 2)]
    verdicts += [(missed, "offensive", 1), (flag("expired"), "harmless", 1)]
    publish(settings, settings.reviews_topic, *[review(*each) for each in verdicts])

    result = run("export", out, settings=settings)
    rows = read_labelled(out, CORE_HEADS).sort_values("weight").fillna({"category": ""})
    assert rows[["text", "offensive", "hate", "category", "weight"]].to_numpy().tolist() == [
        [changed["text"], 1, 1, "gender", 1],
        ["missed", 1, 0, "", 50],
    ]
    assert "no longer has their text: 1" in result.stderr
    assert out.stat().st_mode & 0o077 == 0
    assert "exists" in str(run("export", out, settings=settings).exception)
    assert ".jsonl" in str(run("export", tmp_path / "sheet.csv", settings=settings).exception)


def test_compare_shows_what_changes_in_a_file_and_reports_bad_rows(tmp_path, policy):
    lines = [orjson.dumps({"text": f"{FRIENDLY} \x1b[2J"}), b"{broken", b'{"text": "thank you, my friend"}']
    (posts := tmp_path / "posts.jsonl").write_bytes(b"\n".join(lines))
    result = run("compare", posts, "--policy", policy)
    assert "1 of 2 actions would change" in result.stdout and "allow -> review" in result.stdout
    assert f"1: {FRIENDLY} \\x1b[2J" in result.stdout
    assert (result.exit_code, result.stderr[:6]) == (3, "row 2:")
    assert "--policy" in str(run("compare", posts).exception)


def test_compare_reads_only_committed_posts_in_the_range_and_publishes_nothing(stream_settings, policy):
    settings, now = stream_settings, time.time()
    with connect_producer(settings, transactional_id=settings.kafka_group) as producer:
        producer.init_transactions()
        for hours, end in [((3, 2, 1), producer.commit_transaction), ((0,), producer.abort_transaction)]:
            producer.begin_transaction()
            for ago in hours:
                value, sent = orjson.dumps({"id": ago, "text": FRIENDLY}), round((now - ago * 3600) * 1000)
                producer.send(settings.posts_topic, value, partition=0, timestamp_ms=sent).get(60)
            end()

    def changed(*options):
        result = run("compare", "--policy", policy, "--json", *options, settings=settings)
        return [orjson.loads(line)["post_id"] for line in result.stdout.splitlines()]

    eventually(lambda: changed() == ["3", "2", "1"])
    assert changed("--since", timestamp(now - 9000), "--until", timestamp(now - 5400)) == ["2"]
    assert changed("--limit", 1) == ["3"]
    assert read(settings, settings.decisions_topic) == read(settings, settings.flags_topic) == []


def test_a_candidate_that_sets_only_a_route_keeps_the_present_policy(tmp_path, policy):
    (config := tmp_path / "present.toml").write_text(f"policy = '{policy}'")
    (candidate := tmp_path / "route.toml").write_text('[routes]\narabic = "compact"')
    (posts := tmp_path / "posts.txt").write_text(FRIENDLY)
    assert "0 of 1 actions" in run("compare", posts, "--config", config, "--candidate", candidate).stdout


def test_the_demo_follows_logins_and_the_audit_rate_and_shows_verdicts(tmp_path):
    port, login, log = free_port(), ("night", "a long password"), tmp_path / "output"
    variables = {
        "GHIRBAL_CONSOLE_MODERATORS": orjson.dumps(dict([login])).decode(),
        "GHIRBAL_AUDIT_RATE": "1",
    }
    command = [sys.executable, "-u", "-m", "ghirbal", "demo", "--port", str(port)]
    with (
        log.open("w") as output,
        subprocess.Popen(command, env=os.environ | variables, stdout=output) as demo,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=90) as console,
    ):

        def refusal():
            assert demo.poll() is None
            with suppress(httpx.ConnectError):
                return console.get("/", auth=("night", "a wrong password")).status_code

        try:
            assert eventually(refusal, 400) == 401
            console.auth, console.params = login, {"kind": "audit"}
            judge(console, eventually(lambda: shown(console)), "harmless").raise_for_status()
            eventually(lambda: "uphold by night, so allow" in log.read_text())
        finally:
            demo.terminate()
    assert "keeps nothing" in log.read_text()
