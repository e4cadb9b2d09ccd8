"""The console between real Kafka and real Redis, through its HTTP requests."""

import json
import os
import re
import signal

import orjson
import pytest
import redis

from ghirbal.broker.clients import connect_producer
from ghirbal.console.queue import BATCH
from ghirbal.devstack import RedisServer, free_port
from ghirbal.pipeline.parse import MAX_NESTING
from tests.console.samples import decision, eventually, flag, judge, publish, reviews, shown, undo, waiting
from tests.stream import peers

FAR = {"topic": "posts", "partition": 0, "offset": 2**64, "timestamp": "never"}


def test_losing_redis_loses_no_verdict_and_repeats_none(settings, start_console, queue, redis_server):
    done, undone, untouched = flag("done"), flag("undone"), flag("untouched")
    publish(settings, settings.flags_topic, done, flag("done"), undone, untouched)
    console = start_console(settings)
    eventually(lambda: sum(queue.offsets().values()) == 4)
    judge(console, done, "offensive").raise_for_status()
    eventually(lambda: len(reviews(settings)) == 2)
    at = judge(console, undone, "harmless").json()["reviewed_at"]
    fields = {"viewer": "viewer", "item": undone["decision_id"], "reviewed_at": at}
    console.post("/queue/withdraw", data=fields).raise_for_status()
    before = reviews(settings)

    redis_server.restart()
    eventually(lambda: sum(queue.offsets().values()) == 4 + len(before))
    assert {shown(console, viewer) for viewer in "abc"} == {
        undone["decision_id"],
        untouched["decision_id"],
        None,
    }
    assert len(before) == len(reviews(settings)) == 4

    elsewhere = {"decision_id": untouched["decision_id"], "seen_decision_id": untouched["decision_id"]}
    publish(settings, settings.reviews_topic, before[0] | elsewhere)
    eventually(lambda: waiting(queue) == 1 and "notice" not in console.get("/overview").text)
    assert "<td>All languages</td><td>2</td><td><bdi>0%" in re.sub(
        r">\s+<", "><", console.get("/overview").text
    )


def test_a_raid_larger_than_a_batch_and_its_stragglers_share_one_verdict(settings, start_console, queue):
    raid = [flag("the same insult") for _ in range(BATCH + 20)]
    publish(settings, settings.flags_topic, *raid)
    console, replica = start_console(settings), start_console(settings)
    eventually(lambda: sum(queue.offsets().values()) == len(raid))
    judge(replica, raid[0], "religion").raise_for_status()
    assert shown(console) is None
    publish(settings, settings.flags_topic, straggler := flag("THE same insult"))
    eventually(lambda: sum(queue.offsets().values()) >= 2 * (len(raid) + 1))
    found = reviews(settings)
    assert sorted(it["decision_id"] for it in found) == sorted(it["decision_id"] for it in [*raid, straggler])
    assert {(it["labels"]["category"], it["seen_decision_id"]) for it in found} == {
        ("religion", raid[0]["decision_id"])
    }
    undo(console, raid[0]).raise_for_status()
    eventually(lambda: sum(queue.offsets().values()) >= 3 * len(found))
    assert [it["verdict"] for it in reviews(settings)[len(found) :]] == ["withdrawn"] * len(found)


def test_flags_on_a_recreated_topic_are_read_from_its_start(settings, start_console, queue):
    def send_flags(name, count):
        peers.send(
            settings,
            [orjson.dumps(flag(f"{name} {it}")) for it in range(count)],
            settings.flags_topic,
            partition=0,
        )

    send_flags("old", 3)
    start_console(settings)
    eventually(lambda: waiting(queue) == 3)
    peers.recreate(settings, settings.flags_topic)
    send_flags("new", 10)
    eventually(lambda: waiting(queue) == 13)


def test_junk_and_aborted_flags_never_become_cards(settings, start_console, queue, caplog):
    with connect_producer(settings, transactional_id=settings.kafka_group) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        producer.send(settings.flags_topic, orjson.dumps(flag("aborted")), partition=0).get(60)
        producer.abort_transaction()
        producer.begin_transaction()
        for value in (b"secret junk", orjson.dumps(flag("secret", schema_version=2)), None):
            producer.send(settings.flags_topic, value, key=b"k", partition=0)
        producer.send(
            settings.flags_topic, json.dumps(good := flag("good", source=FAR)).encode(), partition=0
        )
        producer.commit_transaction()
    console = start_console(settings)
    assert eventually(lambda: shown(console)) == good["decision_id"]
    assert waiting(queue) == 1
    assert "secret" not in caplog.text


def test_a_verdict_that_kafka_does_not_acknowledge_is_not_confirmed(settings, start_console, queue, kafka):
    publish(settings, settings.flags_topic, first := flag("first", score=0.9), second := flag("second"))
    console = start_console(settings, kafka_timeout_seconds=3)
    eventually(lambda: waiting(queue) == 2)
    eventually(lambda: judge(console, first, "offensive").status_code != 503)
    os.kill(kafka.process.pid, signal.SIGSTOP)
    try:
        refusal = judge(console, second, "harmless")
        assert (refusal.status_code, refusal.text.partition(":")[0]) == (503, "Not confirmed")
        assert shown(console) == second["decision_id"]
        eventually(lambda: "is not answering" in console.get("/overview").text)
    finally:
        os.kill(kafka.process.pid, signal.SIGCONT)
    eventually(lambda: judge(console, second, "harmless").status_code != 503)
    eventually(lambda: "notice" not in console.get("/overview").text)
    assert {it["decision_id"] for it in reviews(settings)} == {first["decision_id"], second["decision_id"]}


def test_verdicts_on_anothers_card_or_an_edited_post_change_nothing(settings, start_console, queue):
    publish(settings, settings.flags_topic, held := flag("held", score=0.9), old := flag("old", "42"))
    moderators = dict.fromkeys(("one", "two"), "a long password")
    console = start_console(settings, console_moderators=moderators)
    console.auth = ("one", "a long password")
    eventually(lambda: waiting(queue) == 2)
    assert (shown(console, "a"), shown(console, "b")) == (held["decision_id"], old["decision_id"])
    publish(settings, settings.flags_topic, new := flag("new", "42", offset=1))
    eventually(lambda: queue.item(new["decision_id"]))
    assert [judge(console, each, "harmless", "b").status_code for each in (held, old)] == [409, 409]

    at = judge(console, held, "harmless", "a").json()["reviewed_at"]
    console.post("/queue/release", data={"viewer": "a"})
    assert judge(console, held, "offensive", "c").status_code == 409
    console.post("/queue/release", data={"viewer": "c"})
    fields = {"viewer": "a", "item": held["decision_id"], "reviewed_at": at}
    assert console.post("/queue/withdraw", data=fields, auth=("two", "a long password")).status_code == 409
    assert [(it["moderator"], it["verdict"]) for it in reviews(settings)] == [("one", "overturn")]


def test_an_edit_withdraws_its_card_and_a_removal_before_it_is_still_restored(settings, start_console, queue):
    mended, removed = flag("mended", "1"), flag("removed", "2", action="remove")
    publish(settings, settings.flags_topic, mended, removed, milder := flag("milder", "2", offset=1))
    console = start_console(settings)
    eventually(lambda: queue.progress().ready)
    publish(settings, settings.decisions_topic, decision(flag("kind words", "1", offset=2, action="allow")))
    eventually(lambda: waiting(queue) == 1)
    assert judge(console, mended, "offensive").status_code == 409
    assert judge(console, milder, "harmless").json()["restore"]


def test_a_full_redis_still_takes_verdicts_and_a_flag_too_old_is_counted(settings, start_console, tmp_path):
    publish(settings, settings.flags_topic, first := flag("first"), flag("first"))
    with RedisServer(tmp_path) as server:
        console = start_console(settings, queue_redis_url=server.url)
        eventually(lambda: "notice" not in console.get("/overview").text)
        publish(settings, settings.flags_topic, flag("from a slow clock", age=8 * 86_400))
        eventually(lambda: "expired unreviewed in the last 7 days: 1" in console.get("/overview").text)
        client = redis.Redis.from_url(server.url)
        client.config_set("maxmemory", 1)
        publish(settings, settings.flags_topic, second := flag("second"))
        eventually(lambda: "Redis is full" in console.get("/overview").text)
        judge(console, first, "offensive").raise_for_status()
        assert shown(console) is None
        eventually(lambda: len(reviews(settings)) == 2)
        client.config_set("maxmemory", 0)
        assert eventually(lambda: shown(console)) == second["decision_id"]


def test_a_queue_that_has_not_been_read_shows_no_figures(settings, start_console):
    console = start_console(settings, kafka_brokers=f"127.0.0.1:{free_port()}", kafka_timeout_seconds=2)
    assert "Cards waiting" not in console.get("/overview").text
    assert "Nothing is waiting" not in console.post("/queue/next", data={"viewer": "a"}).text


def test_a_redis_that_evicts_is_not_filled(settings, start_console, tmp_path):
    publish(settings, settings.flags_topic, flag("text"))
    with RedisServer(tmp_path, ["--maxmemory", "50mb", "--maxmemory-policy", "volatile-lru"]) as cache:
        console = start_console(settings, queue_redis_url=cache.url)
        eventually(lambda: "must be noeviction" in console.get("/overview").text)
        assert redis.Redis.from_url(cache.url).dbsize() == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"queue_redis_url": None}, "set GHIRBAL_QUEUE_REDIS_URL"),
        ({"queue_redis_url": "redis://:hunter2@127.0.0.1:{port}"}, "Redis is not answering"),
        ({"kafka_brokers": "127.0.0.1:{port}"}, "Check GHIRBAL_KAFKA_BROKERS"),
        ({"reviews_topic": "absent"}, "Kafka has no topic “absent”"),
        ({"events_topic": "absent"}, "Cards waiting"),
    ],
)
def test_a_missing_service_is_named_and_checks_still_work(settings, start_console, change, message):
    change = {name: value and value.format(port=free_port()) for name, value in change.items()}
    console = start_console(settings, kafka_timeout_seconds=2, **change)
    eventually(lambda: message in console.get("/overview").text)
    assert "hunter2" not in console.get("/").text
    assert console.get("/healthz").status_code == 200
    assert console.post("/v1/check", json={"text": "you idiot"}).json()["action"] == "review"


def test_a_flag_nested_as_deep_as_a_post_may_be_gets_its_card(settings, start_console):
    levels = MAX_NESTING - 1
    deep = flag("deep") | {"passthrough": {"link": json.loads("[" * levels + "]" * levels)}}
    publish(settings, settings.flags_topic, deep)
    console = start_console(settings)
    eventually(lambda: shown(console) == deep["decision_id"], 30)
