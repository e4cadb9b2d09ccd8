"""Gives dead letters a second chance, under the present settings."""

from collections import Counter
from contextlib import closing
from uuid import uuid4

from ghirbal.broker.reader import Reader
from ghirbal.broker.records import positions_after
from ghirbal.pipeline.moderator import Moderator
from ghirbal.settings import Settings
from ghirbal.stream.batch import Batch, ParsedRecord
from ghirbal.stream.dead_letters import lasting_error, original_record, original_topic_id
from ghirbal.stream.decode import Decoder
from ghirbal.stream.deliver import BatchWriter
from ghirbal.stream.topics import TopicLimits, check_topics


def replay_dead_letters(settings: Settings, moderator: Moderator) -> tuple[int, Counter[str]]:
    """Returns how many were judged, and the causes of those that went back to the end of the topic.

    Nothing is written to `posts`: its other readers would see the record twice, and an old version
    of an edited post would pass for the latest.
    """
    limits, decoder = TopicLimits(), Decoder(settings)
    check_topics(settings, settings.dlq_topic, limits)
    judged, causes = 0, Counter[str]()
    with (
        closing(Reader(settings, f"{settings.kafka_group}.replay")) as reader,
        closing(BatchWriter(settings, reader, limits, uuid4())) as writer,
    ):
        partitions = reader.partitions(settings.dlq_topic)
        starts = reader.beginnings(partitions) | reader.committed(partitions)
        # The ends are fixed now, or letters that go back would be read again.
        for letters in filter(None, reader.read_between(starts, reader.ends(partitions))):
            records = [
                ParsedRecord(each, error=error)
                if (error := lasting_error(each))
                else decoder.decode(each, original_topic_id(each))
                for each in map(original_record, letters)
            ]
            batch = Batch(records, positions_after(letters), reader.membership)
            writer.deliver(batch, moderator.moderate(batch.posts))
            judged += len(batch.posts)
            causes.update(error.cause for error in batch.errors)
    return judged, causes
