"""Writes posts to the posts topic, as a platform would."""

from collections import deque
from collections.abc import Iterable

import orjson
from kafka.producer.future import FutureRecordMetadata

from ghirbal.pipeline.parse import MAX_RECORD_BYTES
from ghirbal.schema import Post
from ghirbal.settings import Settings
from ghirbal.stream.clients import connect_producer

IN_FLIGHT = 2000


def publish_posts(posts: Iterable[Post], settings: Settings) -> int:
    """Returns their number once the broker has confirmed them all."""
    count, receipts = 0, deque[FutureRecordMetadata]()
    with connect_producer(settings, linger_ms=5, max_request_size=2 * MAX_RECORD_BYTES) as producer:
        for post in posts:
            optional = {
                "author_id": post.author_id,
                "created_at": post.created_at,
                settings.id_field: post.id,
            }
            record: dict[str, object] = {name: value for name, value in optional.items() if value is not None}
            record |= post.passthrough | {settings.text_field: post.text}
            key = None if post.id is None else str(post.id).encode()
            receipts.append(producer.send(settings.posts_topic, orjson.dumps(record), key))
            count += 1
            if len(receipts) > IN_FLIGHT:
                receipts.popleft().get()
        for receipt in receipts:
            receipt.get()
    return count
