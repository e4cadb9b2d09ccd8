import json
import signal
import subprocess
import sys
from urllib.request import urlopen

from ghirbal.devstack import free_port
from tests.stream.peers import (
    KIND,
    RUDE,
    backlog,
    environment,
    eventually,
    ghirbal,
    post,
    read,
    read_json,
    send,
)

POSTS = {
    "arabic-kind": ("ar", "صباح الخير، أتمنى لكم جميعا يوما سعيدا مليئا بالنجاح"),
    "arabic-rude": ("ar", "أنت غبي وحقير يا حمار يا ابن الكلب"),
    "tunisian-kind": ("aeb", "شنوة أحوالك اليوم؟ توحشتك برشا، يعطيك الصحة"),
    "tunisian-rude": ("aeb", "يا بهيم يا طحان يا كلب، برشا مسخ، شبيك ما تفهمش"),
    "arabizi-kind": ("ar-Latn", "3aslema, chnowa a7welek? ya3tik sa7a barcha"),
    "arabizi-rude": ("ar-Latn", "ya bhim ya 7mar ya kalb ya ta7an tfouh 3lik"),
    "english-kind": ("en", KIND),
    "english-rude": ("en", RUDE),
}


def test_posts_go_through_kafka_triton_and_redis_to_the_right_topics(stream_settings, triton, redis_server):
    port = free_port()
    changes = {"triton_url": triton.address, "redis_url": redis_server.url, "metrics_port": port}
    settings = stream_settings.model_copy(update=changes)
    send(settings, [post(name, text, author_id="ali") for name, (_, text) in POSTS.items()] + [b"junk", None])

    command = [sys.executable, "-m", "ghirbal", "run"]
    with subprocess.Popen(command, env=environment(settings), stderr=subprocess.PIPE, text=True) as worker:
        try:
            eventually(lambda: worker.poll() is not None or backlog(settings) == 0)
            eventually(lambda: "ghirbal_tombstones_total 1.0" in _get(port, "/metrics"))
            metrics = _get(port, "/metrics")
            assert _get(port, "/readyz") == _get(port, "/healthz") == "ok\n"
        finally:
            worker.send_signal(signal.SIGTERM)
            log = worker.communicate()[1]
    assert worker.returncode == 0, log

    records = read(settings, settings.decisions_topic)
    decisions = {record.key().decode(): json.loads(record.value()) for record in records}
    assert {name: (it["language"], it["action"] != "allow") for name, it in decisions.items()} == {
        name: (language, name.endswith("rude")) for name, (language, _) in POSTS.items()
    }
    flags = {
        record.key().decode(): json.loads(record.value()) for record in read(settings, settings.flags_topic)
    }
    assert flags.keys() == {name for name in POSTS if name.endswith("rude")}
    for name, flag in flags.items():
        assert flag.items() >= (decisions[name] | {"text": POSTS[name][1], "author_id": "ali"}).items()
    assert [letter.value() for letter in read(settings, settings.dlq_topic)] == [b"junk"]

    public = log + "".join(record.value().decode() for record in records)
    assert not any(text in public or json.dumps(text) in public for _, text in POSTS.values())
    assert '"backlog": 10' in log
    assert 'ghirbal_decisions_total{action="allow",language="aeb"} 1.0' in metrics
    assert 'ghirbal_dead_letters_total{cause="invalid_json"} 1.0' in metrics
    assert 'ghirbal_cache_lookups_total{result="miss"}' in metrics


def test_publish_sends_good_rows_and_reports_the_bad_one(stream_settings, tmp_path):
    (tmp_path / "posts.jsonl").write_bytes(post("a", author_id="ali") + b"\n{}\n" + b'{"text": "no id"}\n')
    done = ghirbal(stream_settings, "publish", tmp_path / "posts.jsonl")
    assert (done.returncode, done.stderr) == (3, "row 2: the record has no field 'text'\n")
    assert sorted(read_json(stream_settings, stream_settings.posts_topic), key=len) == [
        {"text": "no id"},
        {"id": "a", "text": KIND, "author_id": "ali"},
    ]


def test_topics_creates_only_what_is_missing(stream_settings):
    topic = stream_settings.flags_topic + ".new"
    settings = stream_settings.model_copy(update={"flags_topic": topic})
    refusal = ghirbal(settings, "topics", "--replicas", 3).stderr
    assert f"will not create the topic '{topic}'" in refusal and "only 1 broker" in refusal
    assert ghirbal(settings, "topics").stdout == f"Created {topic}.\n"


def test_the_demo_shows_flags_and_ignores_the_users_own_cluster(stream_settings):
    done = ghirbal(stream_settings, "demo", "--no-console")
    assert done.returncode == 0, done.stderr
    assert "you stupid idiot" in done.stdout
    assert "Congratulations" not in done.stdout
    assert read(stream_settings, stream_settings.posts_topic) == []


def _get(port, path):
    with urlopen(f"http://127.0.0.1:{port}{path}") as response:
        return response.read().decode()
