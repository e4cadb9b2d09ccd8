"""The worker's neighbours. They use confluent-kafka, so that a fault in kafka-python cannot hide itself."""

import json
import os
import subprocess
import sys
import time

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource, NewTopic
from pydantic import SecretStr

from ghirbal import Settings

PATIENCE_SECONDS = 120
KIND = "Good morning everyone, have a lovely day"
RUDE = "Shut up, you stupid fucking idiot"


def post(number, text=KIND, **fields):
    return json.dumps({"id": str(number), "text": text, **fields}).encode()


def change(operation, before, after, wrapped=False):
    """A Debezium event. Kafka Connect's JSON converter wraps it unless told not to."""
    source = {
        "connector": "postgresql",
        "db": "forum",
        "schema": "public",
        "table": "comments",
        "lsn": 23456789,
    }
    event = {"before": before, "after": after, "source": source, "op": operation, "ts_ms": 1_800_000_000_000}
    schema = {"type": "struct", "name": "forum.public.comments.Envelope", "fields": []}
    return json.dumps({"schema": schema, "payload": event} if wrapped else event).encode()


def producer(settings, **options):
    return Producer({**_client(settings), "enable.idempotence": True, "message.max.bytes": 2**26, **options})


def send(settings, values, topic=None, options=None, **fields):
    errors, client = [], producer(settings, **options or {})
    for value in values:
        client.produce(
            topic or settings.posts_topic, value, on_delivery=lambda it, _: errors.append(it), **fields
        )
    assert client.flush(PATIENCE_SECONDS) == 0
    assert not any(errors), errors


def read(settings, topic):
    """Every committed record that the topic holds now."""
    consumer = _consumer(settings, "reader", **{"enable.partition.eof": True, "fetch.wait.max.ms": 10})
    unread = set(consumer.list_topics(topic, PATIENCE_SECONDS).topics[topic].partitions)
    consumer.assign([TopicPartition(topic, number, -2) for number in unread])
    records = []
    while unread:
        record = consumer.poll(PATIENCE_SECONDS)
        assert record is not None, f"cannot read {topic}"
        if not record.error():
            records.append(record)
        elif record.error().code() == KafkaError._PARTITION_EOF:
            unread.discard(record.partition())
    consumer.close()
    return records


def read_json(settings, topic):
    return [json.loads(record.value()) for record in read(settings, topic)]


def judged(settings):
    return sorted(decision["post_id"] for decision in read_json(settings, settings.decisions_topic))


def backlog(settings):
    """How many offsets of the posts topic the group has not committed."""
    consumer, topic = _consumer(settings, settings.kafka_group), settings.posts_topic
    numbers = consumer.list_topics(topic, PATIENCE_SECONDS).topics[topic].partitions
    commits = eventually(lambda: _commits(consumer, [TopicPartition(topic, number) for number in numbers]))
    ends = [consumer.get_watermark_offsets(commit, PATIENCE_SECONDS)[1] for commit in commits]
    consumer.close()
    return sum(abs(end - max(0, commit.offset)) for commit, end in zip(commits, ends, strict=True))


def configure(settings, topic, name, value):
    entry = ConfigEntry(name, str(value), incremental_operation=AlterConfigOpType.SET)
    admin = AdminClient(_client(settings))
    for change in admin.incremental_alter_configs(
        [ConfigResource("topic", topic, incremental_configs=[entry])]
    ).values():
        change.result()


def recreate(settings, topic, partitions=2):
    admin = AdminClient(_client(settings))

    def known():
        return admin.list_topics(timeout=PATIENCE_SECONDS).topics

    admin.delete_topics([topic])[topic].result()
    eventually(lambda: topic not in known())
    admin.create_topics([NewTopic(topic, partitions)])[topic].result()
    eventually(lambda: topic in known())


def eventually(condition, seconds=PATIENCE_SECONDS):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.2)
    return result


def environment(settings):
    values = {name: getattr(settings, name) for name in settings.model_fields_set}
    return os.environ | {
        f"GHIRBAL_{name.upper()}": value.get_secret_value() if isinstance(value, SecretStr) else str(value)
        for name, value in values.items()
        if value is not None and value != Settings.model_fields[name].default
    }


def ghirbal(settings, *arguments):
    command = [sys.executable, "-m", "ghirbal", *map(str, arguments)]
    return subprocess.run(command, env=environment(settings), capture_output=True, text=True, timeout=300)


def _commits(consumer, partitions):
    """None while the group has no coordinator, as on a fresh broker."""
    try:
        return consumer.committed(partitions, PATIENCE_SECONDS)
    except KafkaException as error:
        if "COORD" not in error.args[0].name():
            raise
        return None


def _client(settings):
    return {"bootstrap.servers": settings.kafka_brokers, "log_level": 0, "reconnect.backoff.max.ms": 1000}


def _consumer(settings, group, **options):
    ours = {"group.id": group, "enable.auto.commit": False, "isolation.level": "read_committed"}
    return Consumer(_client(settings) | ours | options)
