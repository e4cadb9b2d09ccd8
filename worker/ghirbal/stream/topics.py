"""Creates Ghirbal's topics."""

from ghirbal.settings.stream import StreamSettings
from ghirbal.stream.clients import connect_admin

DAY_MS = 86_400_000


def retention_days(settings: StreamSettings) -> dict[str, int]:
    """Topics that carry a post's text are kept no longer than people need to act on them."""
    return {
        settings.posts_topic: 7,
        settings.decisions_topic: 7,
        settings.flags_topic: 7,
        settings.dlq_topic: 14,
        settings.audit_topic: 7,
        settings.reviews_topic: 365,
    }


def create_topics(settings: StreamSettings, partitions: int = 3, replicas: int | None = None) -> list[str]:
    """Returns the names of the topics that were missing. Those that exist are left as they are."""
    with connect_admin(settings) as admin:
        existing = set(admin.list_topics())
        missing = {
            topic: {
                "num_partitions": partitions,
                "replication_factor": replicas or -1,  # -1 is the broker's default.
                "configs": {"retention.ms": str(days * DAY_MS)},
            }
            for topic, days in retention_days(settings).items()
            if topic not in existing
        }
        if missing:
            admin.create_topics(missing)
            admin.wait_for_topics(missing, timeout_ms=settings.kafka_timeout_seconds * 1000)
    return list(missing)
