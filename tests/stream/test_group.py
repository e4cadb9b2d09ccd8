"""Where a worker starts, and what it does when the group, the model or the client library lets it down."""

import socket
import time
from datetime import UTC, datetime

import pytest
from kafka.structs import OffsetAndMetadata, TopicPartition
from prometheus_client import REGISTRY

from ghirbal.broker import reader
from ghirbal.broker.clients import connect_admin, connect_consumer
from ghirbal.devstack.kafka_server import CLUSTER_ID
from ghirbal.errors import ModelUnavailableError
from ghirbal.stream import consume
from tests.stream.peers import RUDE, backlog, judged, post, read_json, recreate, send


def ids(count):
    return sorted(map(str, range(count)))


def counted(name):
    return REGISTRY.get_sample_value(f"ghirbal_{name}_total")


def members(settings):
    with connect_admin(settings) as admin:
        group = admin.describe_groups([settings.kafka_group])[settings.kafka_group]
    return [member["member_id"] for member in group["members"]]


def test_missing_topics_are_all_named(start_worker):
    failure = start_worker(flags_topic="no.flags", dlq_topic="no.letters").failure()
    assert "'no.flags' does not exist" in failure and "'no.letters' does not exist" in failure


def test_a_broker_that_is_not_there_is_named(start_worker):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        assert address in start_worker(kafka_brokers=address, kafka_timeout_seconds=2).failure()


def test_a_start_time_applies_to_a_new_group_only(stream_settings, start_worker):
    now = datetime.now(UTC)
    for partition in (0, 1):
        send(stream_settings, [post("old")], partition=partition, timestamp=int(now.timestamp() - 60) * 1000)
    send(stream_settings, [post("new")], partition=0)
    start_worker(start_time=now).catch_up().stop()
    send(stream_settings, [post("meanwhile")], partition=1)
    start_worker(start_time=datetime.now(UTC)).catch_up()
    assert judged(stream_settings) == ["meanwhile", "new"]


def test_posts_that_retention_removed_are_reported(stream_settings, start_worker):
    start_worker().until_ready().stop()
    send(stream_settings, [post(number) for number in range(10)], partition=0)
    with connect_admin(stream_settings) as admin:
        admin.delete_records({TopicPartition(stream_settings.posts_topic, 0): 7})
    before = counted("expired_posts")
    start_worker().catch_up()
    assert counted("expired_posts") - before == 7
    assert judged(stream_settings) == ["7", "8", "9"]


def test_an_offset_past_the_end_skips_no_post(stream_settings, start_worker):
    start_worker().until_ready().stop()
    with connect_consumer(stream_settings, group_id=stream_settings.kafka_group) as stale:
        stale.commit({TopicPartition(stream_settings.posts_topic, 0): OffsetAndMetadata(500)})
    send(stream_settings, [post(0)], partition=0)
    start_worker().catch_up()
    assert judged(stream_settings) == ["0"]


def test_a_topic_recreated_behind_a_busy_worker_is_read_from_its_start(
    stream_settings, start_worker, gate, delivery
):
    send(stream_settings, [post(f"old {number}") for number in range(300)], partition=0)
    # Its commit of the old posts reaches the broker after the new topic is there.
    worker = start_worker(lambda posts: posts[-1].id != "old 299" or gate.wait(), delivery=delivery)
    worker.until(lambda: sum(map(len, worker.batches)) == 300)
    recreate(stream_settings, stream_settings.posts_topic)
    send(stream_settings, [post(number) for number in range(1000)], partition=0)
    gate.set()
    worker.until(lambda: set(judged(stream_settings)) >= set(ids(1000)))
    sources = {
        it["post_id"]: it["source"] for it in read_json(stream_settings, stream_settings.decisions_topic)
    }
    assert len({sources["old 0"]["topic_id"], sources["999"]["topic_id"]} - {None}) == 2
    if delivery == "exactly-once":
        assert [each for each in judged(stream_settings) if each.isdigit()] == ids(1000)


@pytest.mark.parametrize(("cluster", "expected"), [(CLUSTER_ID, ids(3)), ("mirrored", ["2"])])
def test_an_offset_in_a_deleted_topic_is_ignored_but_a_mirrored_one_is_not(
    stream_settings, start_worker, cluster, expected
):
    send(stream_settings, [post(number) for number in range(3)], partition=0)
    with connect_consumer(stream_settings, group_id=stream_settings.kafka_group) as other:
        other.commit({TopicPartition(stream_settings.posts_topic, 0): OffsetAndMetadata(2, f"{cluster}/old")})
    start_worker().catch_up()
    assert judged(stream_settings) == expected


def test_workers_that_join_and_leave_lose_and_repeat_nothing(stream_settings, start_worker, delivery):
    options = {"delivery": delivery, "batch_posts": 5, "kafka_session_seconds": 6}
    first = start_worker(**options).until_ready()
    send(stream_settings, [post(number) for number in range(200)])
    second = start_worker(**options).until_ready()
    for partition in (0, 1):
        send(stream_settings, [post(200 + 100 * partition + it) for it in range(100)], partition=partition)
    second.until(lambda: second.batches)
    first.stop()
    second.catch_up()
    assert judged(stream_settings) == ids(400)


def test_a_worker_that_lost_its_partition_commits_nothing(stream_settings, start_worker, gate, delivery):
    send(stream_settings, [post(0, RUDE)], partition=0)
    stuck = start_worker(
        lambda _: gate.wait(), delivery=delivery, kafka_poll_interval_seconds=3, kafka_session_seconds=3
    )
    stuck.until(lambda: stuck.batches and stuck.worker.health.why_not_alive())
    send(stream_settings, [post(1, RUDE)], partition=0)
    start_worker(delivery=delivery).catch_up().stop()

    stuck.worker.stop()
    gate.set()
    stuck.stop()
    assert backlog(stream_settings) == 0
    flags = read_json(stream_settings, stream_settings.flags_topic)
    assert len(flags) == (2 if delivery == "exactly-once" else 3)
    assert len({flag["decision_id"] for flag in flags}) == 2


def test_while_the_model_is_down_the_worker_waits_and_stays_in_the_group(stream_settings, start_worker):
    worker = start_worker(
        kafka_poll_interval_seconds=4, kafka_session_seconds=4, batch_posts=10
    ).until_ready()
    before = members(stream_settings)
    worker.model_down = True
    send(stream_settings, [post(number) for number in range(50)])
    worker.until(lambda: worker.worker.health.why_not_ready() == "waiting on model")
    time.sleep(6)  # Past the poll interval.
    assert worker.worker.health.why_not_alive() is None
    assert (members(stream_settings), backlog(stream_settings), judged(stream_settings)) == (before, 50, [])
    worker.model_down = False
    worker.catch_up()
    assert judged(stream_settings) == ids(50)


def test_a_batch_is_bounded_by_its_text(stream_settings, start_worker):
    texts = ["good morning " * repeats for repeats in [10, 30, 200, 5, 40, 40] * 5]
    send(stream_settings, [post(*each) for each in enumerate(texts)])
    worker = start_worker(batch_chars=1000).catch_up()
    assert all(len(batch) == 1 or sum(len(it.text) for it in batch) <= 1000 for batch in worker.batches)
    assert judged(stream_settings) == ids(30)


def test_batches_shrink_until_a_slow_model_fits_the_poll_interval(stream_settings, start_worker):
    send(stream_settings, [post(number) for number in range(64)], partition=0)
    slow = lambda posts: time.sleep(3 if len(posts) > 40 else 0)  # noqa: E731
    start_worker(slow, kafka_poll_interval_seconds=2, kafka_session_seconds=2).catch_up()
    assert set(judged(stream_settings)) == set(ids(64))


def test_a_batch_that_outlasts_the_models_deadline_is_tried_again_smaller(stream_settings, start_worker):
    def time_out(posts):
        if len(posts) > 40:
            time.sleep(0.5)
            raise ModelUnavailableError("deadline exceeded")

    send(stream_settings, [post(number) for number in range(64)], partition=0)
    start_worker(time_out, triton_timeout_seconds=0.5).catch_up()
    assert judged(stream_settings) == ids(64)


def test_the_librarys_endless_rejoin_is_recovered_from(stream_settings, start_worker, monkeypatch):
    # A poll this short ends in the middle of the rejoin that new partitions cause, which then never ends.
    worker = start_worker(kafka_metadata_seconds=0.3, kafka_session_seconds=3).until_ready()
    reconnects = counted("reconnects")
    monkeypatch.setattr(consume, "POLL_SECONDS", 0.001)
    for total in range(3, 13):
        with connect_admin(stream_settings) as admin:
            admin.create_partitions({stream_settings.posts_topic: total})
        send(stream_settings, [post(total - 3)], partition=total - 1)
        worker.until(lambda: counted("reconnects") > reconnects or backlog(stream_settings) == 0)
        if counted("reconnects") > reconnects:
            break
    else:
        pytest.skip("kafka-python did not stall")
    monkeypatch.undo()
    worker.catch_up()
    assert judged(stream_settings) == ids(total - 2)


def test_a_consumer_that_fetches_nothing_is_replaced(stream_settings, start_worker, monkeypatch):
    monkeypatch.setattr(consume, "LAG_SECONDS", 0.2)
    consumers, connect = [], reader.connect_consumer
    monkeypatch.setattr(
        reader, "connect_consumer", lambda *a, **k: consumers.append(connect(*a, **k)) or consumers[-1]
    )
    worker = start_worker(kafka_timeout_seconds=3).until_ready()
    consumers[0].resume = lambda *_: None
    consumers[0].pause(*consumers[0].assignment())
    send(stream_settings, [post(0)])
    worker.catch_up()
    assert len(consumers) > 1
    assert judged(stream_settings) == ["0"]
