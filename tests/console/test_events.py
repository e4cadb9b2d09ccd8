"""Reports, appeals and deletions, from HTTP or Kafka to the queue, `reviews` and exports."""

from pathlib import Path
from tempfile import TemporaryDirectory

import orjson
import pytest
import redis

from ghirbal.devstack import RedisServer
from ghirbal.devstack.stack import in_background
from ghirbal.stream.worker import Worker
from tests.console.samples import (
    decision,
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
    client = redis.Redis.from_url(server.url, decode_responses=True, encoding_errors="replace")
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


def test_a_row_that_is_inserted_again_can_be_reported_and_appealed(
    settings, start_console, queue, redis_server
):
    def only_the_new_row_has_cards():
        eventually(lambda: queue.progress().ready and waiting(queue) == 2)
        stored = everything_in(redis_server)
        assert "good evening" in stored and "quince" not in stored

    settings = settings.model_copy(update={"posts_envelope": "debezium"})
    old, new = {"id": 42, "text": "good morning quince"}, {"id": 42, "text": "good evening"}
    console = start_console(settings)
    peers.send(settings, [peers.change("c", None, old)], partition=0)
    send(console, {"type": "report", "post_id": 42, "text": old["text"]})
    peers.send(settings, [peers.change("d", old, None)], partition=0)
    send(console, {"type": "report", "post_id": 42, "text": old["text"], "note": "crossed the deletion"})
    with in_background(Worker(settings)):
        eventually(lambda: sum(queue.offsets().values()) == 4)
    assert waiting(queue) == 0

    # The report is read before the worker has seen the new row, and the appeal after.
    peers.send(settings, [peers.change("c", None, new)], partition=0)
    send(console, {"type": "report", "post_id": 42, "text": new["text"]})
    eventually(lambda: sum(queue.offsets().values()) == 5)
    with in_background(Worker(settings)):
        eventually(lambda: sum(queue.offsets().values()) == 6)
    send(console, {"type": "appeal", "post_id": 42, "text": new["text"]})
    only_the_new_row_has_cards()
    redis.Redis.from_url(redis_server.url).flushall()
    only_the_new_row_has_cards()

    send(console, {"type": "delete", "post_id": 42})
    eventually(lambda: "good evening" not in everything_in(redis_server))


def test_a_new_post_with_a_deleted_id_counts_even_if_it_is_read_before_the_deletion(
    settings, start_console, queue
):
    console = start_console(settings)
    new = decision(flag("new", "7", action="allow", offset=2))
    peers.send(settings, [orjson.dumps(new)], settings.decisions_topic, key=b"7")
    eventually(lambda: sum(queue.offsets().values()) == 1)
    send(console, {"type": "delete", "post_id": "7", "source": new["source"] | {"offset": 1}})
    send(console, {"type": "report", "post_id": "7", "text": "new"})
    assert queue.item(eventually(lambda: shown(console))).text == "new"


def test_a_late_copy_of_a_deleted_post_does_not_let_a_report_bring_its_text_back(
    settings, start_console, queue, redis_server
):
    console = start_console(settings)
    send(console, {"type": "delete", "post_id": "7"})
    publish(settings, settings.flags_topic, flag("quince", "7", age=0))
    send(console, {"type": "report", "post_id": "7", "text": "quince"})
    eventually(lambda: sum(queue.offsets().values()) == 3)
    assert "quince" not in everything_in(redis_server)


def test_with_redis_full_deletions_pass_the_reports_that_wait(settings, start_console, tmp_path):
    publish(settings, settings.flags_topic, quince := flag("quince", "1"), flag("medlar", author_id="a"))
    peers.send(settings, [orjson.dumps(decision(quince))], settings.decisions_topic, key=b"1")
    events = [
        {"type": "report", "post_id": "2", "text": "kept"},
        {"type": "report", "post_id": "1", "text": "quince"},
        {"type": "delete", "post_id": "1"},
        {"type": "erase_author", "author_id": "a"},
    ]
    with RedisServer(tmp_path) as server:
        console = start_console(settings, queue_redis_url=server.url)
        eventually(lambda: "notice" not in console.get("/overview").text)
        assert all(word in everything_in(server) for word in ("quince", "medlar"))
        client = redis.Redis.from_url(server.url)
        client.config_set("maxmemory", 1)
        peers.send(settings, map(orjson.dumps, events), settings.events_topic, partition=0)
        eventually(lambda: not any(word in everything_in(server) for word in ("quince", "medlar", "kept")))
        eventually(lambda: "Redis is full" in console.get("/overview").text)
        client.config_set("maxmemory", 0)
        eventually(lambda: "kept" in next_card(console))
        assert "quince" not in everything_in(server)


@pytest.mark.parametrize("action", ["review", "remove"])
def test_an_appeal_says_that_the_post_was_edited_since_its_removal(settings, start_console, queue, action):
    edited, untouched = (flag("abuse", post_id, action=action, age=60) for post_id in "12")
    publish(settings, settings.flags_topic, edited, untouched)
    console = start_console(settings)
    eventually(lambda: sum(queue.offsets().values()) == 2)
    if action == "review":
        judge(console, edited, "offensive").raise_for_status()
        eventually(lambda: sum(queue.offsets().values()) == 4)
    read = sum(queue.offsets().values())
    publish(settings, settings.decisions_topic, decision(flag("kind", "1", action="allow", offset=1, age=30)))
    send(console, *({"type": "appeal", "post_id": it, "text": f"text of {it}"} for it in "12"))
    eventually(lambda: sum(queue.offsets().values()) == read + 3)
    pages = [console.post("/queue/next?origin=appeal", data={"viewer": it}).text for it in "ab"]
    assert {("text of 1" in page, "was edited after" in page) for page in pages} == {
        (True, True),
        (False, False),
    }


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
