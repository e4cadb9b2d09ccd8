"""Reads topics without a consumer group, so that reading leaves no trace on the broker."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import structlog
from kafka import KafkaConsumer, TopicPartition
from pydantic import BaseModel, ValidationError

from ghirbal.errors import GhirbalError, describe_invalid

log = structlog.get_logger(__name__)
Record = TypeVar("Record", bound=BaseModel)
Offsets = dict[TopicPartition, int]


def partitions(consumer: KafkaConsumer, *topics: str) -> list[TopicPartition]:
    """A topic that does not exist has none."""
    return [
        TopicPartition(topic, number)
        for topic in topics
        for number in sorted(consumer.partitions_for_topic(topic))
    ]


def required_partitions(consumer: KafkaConsumer, topic: str) -> list[TopicPartition]:
    if not (found := partitions(consumer, topic)):
        raise GhirbalError(f"Kafka has no topic '{topic}' that this user may read.")
    return found


def ends_of(consumer: KafkaConsumer, wanted: Iterable[TopicPartition]) -> Offsets:
    # One partition a call, here and below: asked about several, kafka-python leaves out those whose
    # leader it does not know instead of waiting, and they would pass for empty.
    return {each: consumer.end_offsets([each])[each] for each in wanted}


def offsets_at(consumer: KafkaConsumer, wanted: Iterable[TopicPartition], seconds: float | None) -> Offsets:
    """Of each partition's first record at or after a time, or else its end. None is the beginning."""
    if seconds is None:
        return {each: consumer.beginning_offsets([each])[each] for each in wanted}
    offsets = ends_of(consumer, wanted)
    for each in offsets:
        if first := consumer.offsets_for_times({each: max(0, round(seconds * 1000))})[each]:
            offsets[each] = first.offset
    return offsets


def start_at(consumer: KafkaConsumer, starts: Offsets) -> None:
    consumer.assign(list(starts))
    for partition, offset in starts.items():
        consumer.seek(partition, offset)


def poll(consumer: KafkaConsumer, timeout_ms: int = 500) -> list[Any]:
    return [record for records in consumer.poll(timeout_ms).values() for record in records]


def read_between(consumer: KafkaConsumer, starts: Offsets, ends: Offsets) -> Iterator[list[Any]]:
    """Yields batches, perhaps empty, up to `ends`. Raises KafkaError if the broker goes away."""
    unread = {partition: start for partition, start in starts.items() if start < ends[partition]}
    start_at(consumer, unread)
    while unread:
        batch = poll(consumer)
        if not batch:
            # Polling a broker that is down only returns nothing; this call raises.
            ends_of(consumer, unread)
        yield [each for each in batch if each.offset < ends[TopicPartition(each.topic, each.partition)]]
        # A transaction's marker moves the position without giving a record.
        unread = {each: start for each, start in unread.items() if consumer.position(each) < ends[each]}
        consumer.pause(*consumer.assignment() - set(unread))


def read_all(consumer: KafkaConsumer, wanted: list[TopicPartition], model: type[Record]) -> Iterator[Record]:
    for batch in read_between(consumer, offsets_at(consumer, wanted, None), ends_of(consumer, wanted)):
        yield from validated(batch, model)


def validated(batch: Iterable[Any], model: type[Record]) -> Iterator[Record]:
    for record in batch:
        try:
            if record.value is not None:
                yield model.model_validate_json(record.value)
        except ValidationError as error:
            where = {"topic": record.topic, "partition": record.partition, "offset": record.offset}
            log.warning("skipped a record that Ghirbal did not write", why=describe_invalid(error), **where)
