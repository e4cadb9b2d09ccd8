"""Gives dead letters a second chance, under the present settings."""

import time
from collections import Counter
from uuid import uuid4

from kafka.errors import KafkaTimeoutError
from kafka.structs import TopicPartition

from ghirbal.pipeline.moderator import Moderator
from ghirbal.settings import Settings
from ghirbal.stream.batch import Batch, offsets_after, read_entry
from ghirbal.stream.checks import TopicLimits, check_cluster
from ghirbal.stream.clients import connect_consumer
from ghirbal.stream.dead_letters import original_record
from ghirbal.stream.delivery import Outlet
from ghirbal.stream.outputs import outputs_of


def replay_dead_letters(settings: Settings, moderator: Moderator) -> tuple[int, Counter[str]]:
    """Returns how many were judged, and the causes of those that went back to the end of the topic.

    Nothing is written to `posts`: its other readers would see the record twice, and an old version
    of an edited post would pass for the latest.
    """
    topic, limits = settings.dlq_topic, TopicLimits()
    check_cluster(settings, topic, limits)
    judged, causes = 0, Counter[str]()
    with (
        connect_consumer(settings, group_id=f"{settings.kafka_group}.replay") as consumer,
        Outlet(settings, consumer, limits, uuid4()) as outlet,
    ):
        partitions = [TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic)]
        # All are fixed now, or letters that go back would be read again.
        ends = {partition: consumer.end_offsets([partition])[partition] for partition in partitions}
        for partition, end in ends.items():
            consumer.assign([partition])
            deadline = time.monotonic() + settings.kafka_timeout_seconds
            while (position := consumer.position(partition, 1000)) is None or position < end:
                if letters := [it for it in consumer.poll(1000).get(partition, []) if it.offset < end]:
                    entries = [read_entry(original_record(letter), settings) for letter in letters]
                    batch = Batch(entries, offsets_after(letters), consumer.group_metadata())
                    decisions = moderator.moderate(batch.posts)
                    outlet.deliver(batch, list(outputs_of(batch, decisions, settings, limits.room)))
                    judged += len(decisions)
                    causes.update(error.cause for error in batch.errors)
                    deadline = time.monotonic() + settings.kafka_timeout_seconds
                elif time.monotonic() > deadline:
                    raise KafkaTimeoutError(f"no record came from '{topic}'")
    return judged, causes
