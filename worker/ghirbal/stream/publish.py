"""Writes posts to the posts topic, as a platform would."""

from collections.abc import Iterable
from contextlib import closing
from itertools import islice

import orjson

from ghirbal.broker.records import Record
from ghirbal.broker.writer import Writer
from ghirbal.schema import Post
from ghirbal.settings import Settings

IN_FLIGHT = 2000


def publish_posts(posts: Iterable[Post], settings: Settings) -> int:
    """Returns their number once the broker has confirmed them all."""
    count, records = 0, (post_record(post, settings) for post in posts)
    with closing(Writer(settings)) as writer:
        while written := writer.write(islice(records, IN_FLIGHT)):
            count += written
    return count


def post_record(post: Post, settings: Settings) -> Record:
    optional = {
        settings.author_field: post.author_id,
        "created_at": post.created_at,
        settings.id_field: post.id,
    }
    fields: dict[str, object] = {name: value for name, value in optional.items() if value is not None}
    fields |= post.passthrough | {settings.text_field: post.text}
    if settings.posts_envelope == "debezium":
        fields = {"op": "c", "before": None, "after": fields}
    return Record(
        settings.posts_topic, None if post.id is None else str(post.id).encode(), orjson.dumps(fields)
    )
