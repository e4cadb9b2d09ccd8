"""Judges the same posts under two sets of settings."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import datetime

from ghirbal.broker.reader import Reader
from ghirbal.errors import BadRecordError
from ghirbal.pipeline.moderator import Moderator
from ghirbal.schema import Decision, Post
from ghirbal.settings import Settings
from ghirbal.stream.decode import Decoder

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
    decoder = Decoder(settings)
    with closing(Reader(settings)) as reader:
        found = reader.required_partitions(settings.posts_topic)
        starts = reader.positions_at(found, since.timestamp()) if since else reader.beginnings(found)
        ends = reader.positions_at(found, until.timestamp()) if until else reader.ends(found)
        for batch in reader.read_between(starts, ends):
            for parsed in map(decoder.decode, batch):
                if item := parsed.post or parsed.error:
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
