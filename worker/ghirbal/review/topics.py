"""Reads topics without a consumer group, so that reading leaves no trace on the broker."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

import structlog
from kafka import KafkaConsumer, TopicPartition
from pydantic import BaseModel, ValidationError

from ghirbal.errors import GhirbalError, describe_invalid

log = structlog.get_logger(__name__)
Record = TypeVar("Record", bound=BaseModel)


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


def offsets_at(
    consumer: KafkaConsumer, wanted: list[TopicPartition], seconds: float
) -> dict[TopicPartition, int]:
    """Of each partition's first record at or after a time, or else its end."""
    ends = consumer.end_offsets(wanted)
    firsts = consumer.offsets_for_times(dict.fromkeys(wanted, max(0, round(seconds * 1000))))
    return {each: first.offset if first else ends[each] for each, first in firsts.items()}


def start_at(consumer: KafkaConsumer, starts: Mapping[TopicPartition, int]) -> None:
    consumer.assign(list(starts))
    for partition, offset in starts.items():
        consumer.seek(partition, offset)


def poll(consumer: KafkaConsumer, timeout_ms: int = 500) -> list[Any]:
    return [record for records in consumer.poll(timeout_ms).values() for record in records]


def read_between(
    consumer: KafkaConsumer, starts: Mapping[TopicPartition, int], ends: Mapping[TopicPartition, int]
) -> Iterator[list[Any]]:
    """Yields batches, perhaps empty, up to `ends`. Raises KafkaError if the broker goes away."""
    unread = {partition: start for partition, start in starts.items() if start < ends[partition]}
    start_at(consumer, unread)
    while unread:
        batch = poll(consumer)
        if not batch:
            # Polling a broker that is down only returns nothing; this call raises.
            consumer.end_offsets(list(unread))
        yield [each for each in batch if each.offset < ends[TopicPartition(each.topic, each.partition)]]
        # A transaction's marker moves the position without giving a record.
        unread = {each: start for each, start in unread.items() if consumer.position(each) < ends[each]}
        consumer.pause(*consumer.assignment() - set(unread))


def read_all(consumer: KafkaConsumer, wanted: list[TopicPartition], model: type[Record]) -> Iterator[Record]:
    for batch in read_between(consumer, consumer.beginning_offsets(wanted), consumer.end_offsets(wanted)):
        yield from validated(batch, model)


def validated(batch: Iterable[Any], model: type[Record]) -> Iterator[Record]:
    for record in batch:
        try:
            if record.value is not None:
                yield model.model_validate_json(record.value)
        except ValidationError as error:
            where = {"topic": record.topic, "partition": record.partition, "offset": record.offset}
            log.warning("skipped a record that Ghirbal did not write", why=describe_invalid(error), **where)
