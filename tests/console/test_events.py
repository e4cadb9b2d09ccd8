"""Reports, appeals and deletions, from HTTP or Kafka to the queue, `reviews` and exports."""

from pathlib import Path
from tempfile import TemporaryDirectory

import orjson
import redis

from ghirbal.devstack.stack import in_background
from ghirbal.stream.worker import Worker
from tests.console.samples import (
    eventually,
    flag,
    judge,
    next_card,
    publish,
    reviews,
    shown,
    undo,
    waiting,
)
from tests.console.test_commands import run
from tests.stream import peers


def everything_in(server):
    client = redis.Redis.from_url(server.url, decode_responses=True)
    readers = {"string": client.get, "hash": client.hgetall, "set": client.smembers, "none": str}
    return str(
        [
            (key, readers.get(client.type(key), lambda it: client.zrange(it, 0, -1))(key))
            for key in client.scan_iter()
        ]
    )


def exported(settings, *options):
    with TemporaryDirectory() as folder:
        run("export", path := Path(folder, "verdicts.jsonl"), *options, settings=settings)
        return [orjson.loads(line) for line in path.read_bytes().splitlines()]


def send(console, *events):
    assert console.post("/v1/events", json=events).json() == {"accepted": len(events)}


def test_a_post_from_debezium_insert_to_delete(settings, start_console, queue, redis_server):
    settings = settings.model_copy(update={"posts_envelope": "debezium"})
    row = {"id": 42, "text": "shut up you stupid fucking idiot marmalade"}
    console = start_console(settings)
    with in_background(Worker(settings)):
        peers.send(settings, [peers.change("c", None, row)], partition=0)
        flagged = eventually(lambda: shown(console, "one"))
        judge(console, flagged, "offensive", "one").raise_for_status()

        send(console, {"type": "appeal", "post_id": 42, "text": row["text"], "note": "a marmalade joke"})
        appeal = eventually(lambda: shown(console, "one"))
        assert all(words in next_card(console) for words in ("appeals against", "Found abusive", "joke"))
        judge(console, appeal, "harmless", "one").raise_for_status()
        assert [
            (it["decision_id"], it.get("event"), it["outcome"], it["restore"]) for it in reviews(settings)
        ] == [
            (flagged, None, "remove", False),
            (flagged, "appeal", "allow", True),
        ]
        assert [it["offensive"] for it in exported(settings)] == [0]
        assert "marmalade" in everything_in(redis_server)

        peers.send(settings, [peers.change("d", row, None)], partition=0)
        eventually(lambda: "marmalade" not in everything_in(redis_server))
    redis.Redis.from_url(redis_server.url).flushall()
    eventually(lambda: queue.progress().ready)
    assert flagged in everything_in(redis_server) and "marmalade" not in everything_in(redis_server)
    assert (shown(console), exported(settings), exported(settings, "--reported")) == (None, [], [])


def test_reports_join_one_card_and_stay_out_of_the_sample_until_erased(settings, start_console, queue):
    publish(settings, settings.flags_topic, flagged := flag("flagged", author_id="a"))
    console = start_console(settings)
    report = {"type": "report", "post_id": "7", "author_id": "a", "text": "I know where you live"}
    send(console, report | {"note": "first <b>note"})
    publish(settings, settings.events_topic, b"junk", report | {"note": "second note"})
    eventually(lambda: sum(queue.offsets().values()) == 4)
    page, item = next_card(console), shown(console, "one")
    assert all(
        it in page for it in ("A reader reported it", "Sent 2 times", "first &lt;b&gt;note", "second note")
    )

    judge(console, item, "harmless", "one").raise_for_status()
    undo(console, item, "one").raise_for_status()
    judge(console, item, "offensive", "one", harm="threat").raise_for_status()
    judge(console, flagged, "offensive").raise_for_status()
    assert waiting(queue) == 0
    assert [it["outcome"] for it in reviews(settings) if it["post_id"] == "7"] == ["allow", "allow", "remove"]
    assert [it["text"] for it in exported(settings)] == ["flagged"]
    [row] = exported(settings, "--reported")
    assert (row["event"], row["threat"], row["insult"], "weight" in row) == ("report", 1, 0, False)

    send(console, {"type": "erase_author", "author_id": "a"})
    eventually(lambda: not (queue.item(item) or queue.item(flagged["decision_id"])))
    assert exported(settings) == exported(settings, "--reported") == []


def test_a_verdict_on_a_report_says_nothing_of_a_later_edit(settings, start_console, queue):
    console = start_console(settings)
    send(console, {"type": "report", "post_id": "7", "text": "kind words"})
    report = eventually(lambda: shown(console))
    publish(settings, settings.flags_topic, flag("abuse", "7", action="remove"))
    eventually(lambda: waiting(queue) == 2)
    review = judge(console, report, "harmless").json()
    assert (review["decision_id"], review["source"], review["restore"]) == (report, None, False)

    # Only a repeat, which has no verdict of its own, names the author.
    assert len(exported(settings, "--reported")) == 1
    repeat = {"type": "report", "post_id": "7", "text": "kind words", "author_id": "a"}
    send(console, repeat, {"type": "erase_author", "author_id": "a"})
    assert exported(settings, "--reported") == []


def test_a_bad_event_is_refused_with_its_cause_and_without_its_text(start_console):
    console = start_console(check_max_posts=2)
    for body, status, cause in [
        ({"type": "report", "post_id": 1}, 422, "report needs text"),
        ([{"type": "delete", "post_id": 1}, {"type": "secret"}], 422, "Item 2"),
        ({"type": "appeal", "post_id": 1, "text": "x", "note": "secret" * 500}, 422, "2000"),
        ([{}] * 3, 413, "may have 2"),
    ]:
        response = console.post("/v1/events", json=body)
        assert (response.status_code, cause in response.text, "secret" in response.text) == (
            status,
            True,
            False,
        )
    assert start_console(api_keys={"site": "k" * 32}).post("/v1/events", json={}).status_code == 401
