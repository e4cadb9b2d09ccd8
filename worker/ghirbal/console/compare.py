"""Judges the same posts under two sets of settings."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from ghirbal.console.topics import ends_of, offsets_at, read_between, required_partitions
from ghirbal.errors import BadRecordError
from ghirbal.pipeline.moderator import Moderator
from ghirbal.schema import Decision, Post
from ghirbal.settings import Settings
from ghirbal.stream.batch import read_entry
from ghirbal.stream.clients import connect_consumer, reaching_kafka

BATCH_POSTS = 1000
BATCH_CHARS = 1_000_000


def judge_twice(
    posts: Iterable[Post], present: Settings, candidate: Settings
) -> Iterator[tuple[Post, Decision, Decision]]:
    # A trial must not push the workers' scores out of the cache that they share.
    before, after = (Moderator(each.model_copy(update={"redis_url": None})) for each in (present, candidate))
    for batch in _batches(posts):
        yield from zip(batch, before.moderate(batch), after.moderate(batch), strict=True)


def posts_between(
    settings: Settings, since: datetime | None, until: datetime | None
) -> Iterator[Post | BadRecordError]:
    with reaching_kafka(settings), connect_consumer(settings) as consumer:
        found = required_partitions(consumer, settings.posts_topic)
        starts = offsets_at(consumer, found, since.timestamp() if since else None)
        ends = offsets_at(consumer, found, until.timestamp()) if until else ends_of(consumer, found)
        for batch in read_between(consumer, starts, ends):
            for entry in (read_entry(record, settings) for record in batch):
                if item := entry.post or entry.error:
                    yield item


def _batches(posts: Iterable[Post]) -> Iterator[list[Post]]:
    batch, size = [], 0
    for post in posts:
        batch.append(post)
        size += len(post.text or "")
        if len(batch) >= BATCH_POSTS or size >= BATCH_CHARS:
            yield batch
            batch, size = [], 0
    yield batch
