import os
import select
import subprocess
import sys

import orjson
import pytest

from ghirbal.models.format.folder import open_manifest
from ghirbal.pipeline.batches import MAX_POSTS
from ghirbal.pipeline.parallel import POSTS_BEFORE_STARTING
from tests.serving.conftest import copy_model

GHIRBAL = [sys.executable, "-m", "ghirbal"]
FRIENDLY, INSULT = "Good morning, have a lovely day", "you stupid fucking idiot"


def ghirbal(*words, stdin=b"", **variables):
    return subprocess.run([*GHIRBAL, *words], input=stdin, capture_output=True, env=os.environ | variables)


def decisions(done):
    return [orjson.loads(line) for line in done.stdout.splitlines()]


def test_check_prints_a_json_decision_for_each_text_even_with_an_invalid_byte():
    done = ghirbal("check", "--json", FRIENDLY, INSULT.encode() + b" \xff", "")
    friendly, insult, empty = decisions(done)
    assert (friendly["action"], empty["reasons"]) == ("allow", ["no_text"])
    assert insult["action"] != "allow"
    assert (done.returncode, done.stderr) == (0, b"")


def test_several_processes_give_the_same_decisions_in_the_same_order(tmp_path):
    # Posts without text keep the part that is judged before the processes start quick.
    texts = [""] * POSTS_BEFORE_STARTING + [INSULT if at % 7 else FRIENDLY for at in range(4 * MAX_POSTS)]
    (path := tmp_path / "posts.jsonl").write_bytes(b"\n".join(orjson.dumps({"text": text}) for text in texts))
    one, two = (
        [(each["decision_id"], each["scores"]) for each in decisions(ghirbal("score", path, "--jobs", jobs))]
        for jobs in ("1", "2")
    )
    assert len(dict(two)) == len(texts)
    assert one == two


def test_a_record_in_windows_1256_goes_to_review():
    [decision] = decisions(ghirbal("score", "-", stdin='{"text": "صباح الخير"}'.encode("cp1256")))
    assert (decision["action"], decision["reasons"]) == ("review", ["unreadable_text"])


@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
def test_a_post_cannot_redraw_the_terminal(encoding):
    done = ghirbal("check", "[bold]سلام \x1b[2J\r\u202eallow\nallow\x9b", PYTHONIOENCODING=encoding)
    _, shown = done.stdout.decode(encoding).splitlines()
    assert shown.endswith(r" \x1b[2J\r\u202eallow\nallow\x9b")
    assert "[bold]" in shown


def test_check_loads_none_of_the_heavy_libraries():
    imports = ghirbal("check", FRIENDLY, PYTHONPROFILEIMPORTTIME="1").stderr.decode().splitlines()
    loaded = {line.rpartition("|")[2].strip() for line in imports}
    assert "ghirbal.pipeline.moderator" in loaded
    assert not loaded & {"torch", "transformers", "pandas", "kafka", "grpc", "fastapi", "redis", "openpyxl"}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["score", "absent.csv"], b"absent.csv"),
        (["check", "--model", "absent", "hi"], b"ghirbal train"),
        (["check", "--config", "absent.toml", "hi"], b"absent.toml"),
    ],
)
def test_a_users_mistake_gets_a_message_and_no_traceback(words, cause):
    done = ghirbal(*words)
    assert (done.returncode, done.stdout) == (1, b"")
    assert done.stderr.startswith(b"ghirbal: ") and cause in done.stderr


def test_bad_rows_are_numbered_the_others_are_scored_and_the_status_says_so(tmp_path):
    huge = orjson.dumps({"id": "huge", "text": "word " * 2_000_000})
    rows = [b'{"text": "hello"}', b'{"secret": 1}', b"[" * 100_000, huge, b'{"id": 9, "text": "\\ud83d\xff"}']
    (tmp_path / "posts.jsonl").write_bytes(b"\n".join(rows))
    done = ghirbal("score", tmp_path / "posts.jsonl")
    assert [it["post_id"] for it in decisions(done)] == ["1", "huge", "9"]
    assert (decisions(done)[1]["action"], decisions(done)[1]["reasons"]) == ("review", ["text_too_long"])
    assert [line.split(b":")[0] for line in done.stderr.splitlines()] == [b"row 2", b"row 3", b"Posts 3"]
    assert done.returncode == 3
    assert b"secret" not in done.stderr


def test_decisions_keep_their_order_across_batches_and_use_the_named_model(tmp_path):
    (tmp_path / "posts.txt").write_text(f"{FRIENDLY}\n{INSULT}\n" * MAX_POSTS + FRIENDLY)
    folder = copy_model(tmp_path / "model", shift=0.1)
    done = ghirbal("score", tmp_path / "posts.txt", "--model", folder)
    assert [(it["post_id"], it["action"] == "allow") for it in decisions(done)] == [
        (str(number), number % 2 == 1) for number in range(1, 2 * MAX_POSTS + 2)
    ]
    assert {it["model"] for it in decisions(done)} == {open_manifest(folder).tag}
    assert done.returncode == 0


def test_a_slow_pipe_gets_each_decision_before_it_sends_the_next_post():
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*GHIRBAL, "score", "-"], bufsize=0, **pipes) as process:
        for key in ("a", "b"):
            process.stdin.write(orjson.dumps({"id": key, "text": FRIENDLY}) + b"\n")
            assert select.select([process.stdout], [], [], 120)[0]
            assert orjson.loads(process.stdout.readline())["post_id"] == key
        # As when `head` has seen enough.
        process.stdout.close()
        assert process.communicate(b'{"text": "more"}\n')[1] == b""
