"""Flags as the worker writes them, and a model whose scores a test can foresee."""

import re
import time
import uuid

import numpy as np
import orjson
from kafka import TopicPartition

from ghirbal.broker.clients import connect_consumer, connect_producer
from ghirbal.models.format.manifest import Manifest
from ghirbal.models.scorer import Answer
from ghirbal.schema import Decision, DecisionSummary, Flag, Labels, Limits, Post, Scores, Source, timestamp


class WordListScorer:
    manifest = Manifest(
        name="words", fingerprint="0" * 16, encoder="none", tasks=(), languages=("en",), max_tokens=128
    )

    def __init__(self):
        self.characters = 0

    def score(self, texts, languages):
        rows = np.zeros((len(texts), self.manifest.width), np.float32)
        rows[:, 1], rows[:, 2] = 0.01, 1
        rows[:, 0] = [0.9 if {"idiot", "غبي"} & set(text.split()) else 0.05 for text in texts]
        self.characters += sum(map(len, texts))
        return Answer(rows, self.manifest)


def flag(text, post_id=None, *, score=0.7, action="review", category=None, language="en", **more):
    age, offset, partition = more.pop("age", 0), more.pop("offset", 0), more.pop("partition", 0)
    at = timestamp(time.time() - age)
    decision = Decision(
        1,
        uuid.uuid4().hex,
        post_id or uuid.uuid4().hex,
        action,
        [] if action == "allow" else [f"{'hate' if category else 'offensive'}_above_{action}"],
        language,
        Labels(offensive=action != "allow", hate=bool(category), category=category),
        Scores(offensive=score, hate=score if category else 0.04),
        "compact@3f9a1c",
        "default@77b0e2",
        at,
        Source("posts", partition, offset, at),
        {"offensive": Limits(0.4, 0.95), "hate": Limits(0.25, None)},
        _priority=score + 2 * bool(category),
    )
    return orjson.loads(Flag.of(decision, Post(text)).to_json()) | more


def decision(record, **changes):
    """What `decisions` has of a flag."""
    return {name: record[name] for name in DecisionSummary.model_fields} | changes


def waiting(queue):
    return sum(size for bucket, size in queue.backlog().items() if not bucket.harm)


def shown(console, viewer="viewer"):
    found = re.search(r'data-item="(\w+)"', console.post("/queue/next", data={"viewer": viewer}).text)
    return found and found[1]


def judge(console, record, label, viewer="viewer", **more):
    item = record if isinstance(record, str) else record["decision_id"]
    return console.post("/queue/verdict", data={"viewer": viewer, "item": item, "label": label, **more})


def undo(console, record, viewer="viewer"):
    item = record if isinstance(record, str) else record["decision_id"]
    return console.post("/queue/withdraw", data={"viewer": viewer, "item": item})


def publish(settings, topic, *records):
    with connect_producer(settings) as producer:
        values = [each if isinstance(each, bytes) else orjson.dumps(each) for each in records]
        for send in [producer.send(topic, value=value) for value in values]:
            send.get(60)


def read(settings, topic):
    """Everything on a topic that was written without transactions, as (key, record)."""
    with connect_consumer(settings) as consumer:
        partitions = [TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic)]
        consumer.assign(partitions)
        total, found = sum(consumer.end_offsets(partitions).values()), []
        while len(found) < total:
            found += [record for records in consumer.poll(200).values() for record in records]
    return [(record.key, orjson.loads(record.value)) for record in found]


def reviews(settings):
    return sorted(
        (record for _, record in read(settings, settings.reviews_topic)), key=lambda it: it["reviewed_at"]
    )


def eventually(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.1)
    return result


def next_card(console):
    return console.post("/queue/next", data={"viewer": "one"}).text
