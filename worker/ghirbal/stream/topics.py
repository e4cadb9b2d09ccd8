"""Ghirbal's topics: creating them, checking that the worker can use them, and their size limits."""

from collections.abc import Sequence
from contextlib import closing

from ghirbal.broker.admin import Admin
from ghirbal.broker.records import Record
from ghirbal.errors import GhirbalError
from ghirbal.settings.stream import StreamSettings

KAFKA_DEFAULT_LIMIT = 1_048_588
# What Kafka's format adds to a record that is alone in its batch, at most.
RECORD_OVERHEAD = 100


def create_topics(settings: StreamSettings, partitions: int = 3, replicas: int | None = None) -> list[str]:
    """Returns the names of the topics that were missing. Those that exist are left as they are."""
    # Topics that carry a post's text are kept no longer than people need to act on them.
    retention_days = {
        settings.posts_topic: 7,
        settings.decisions_topic: 7,
        settings.flags_topic: 7,
        settings.dlq_topic: 14,
        settings.audit_topic: 7,
        settings.reviews_topic: 365,
        # A deletion must outlast every record that has the deleted text.
        settings.events_topic: 14,
    }
    with closing(Admin(settings)) as admin:
        return admin.create_missing(retention_days, partitions, replicas)


class TopicLimits:
    """The largest record that each output topic takes, as its settings say and as refusals have shown."""

    def __init__(self) -> None:
        self.configured: dict[str, int | None] = {}
        self._learned: dict[tuple[str, int | None], int] = {}

    @property
    def max_bytes(self) -> dict[str, int]:
        return {
            topic: self._learned.get((topic, limit), (limit or KAFKA_DEFAULT_LIMIT) - RECORD_OVERHEAD)
            for topic, limit in self.configured.items()
        }

    def lower(self, refused: Sequence[Record]) -> None:
        """Halves a limit that we had to guess, or that a broker which recompresses has overshot.

        Any other refusal means that the topic's settings have changed, and they will be read again.
        """
        limits = self.max_bytes
        suspects = [it for it in refused if not self.configured[it.topic] or it.size > 0.9 * limits[it.topic]]
        if largest := max(suspects, key=lambda record: record.size, default=None):
            self._learned[largest.topic, self.configured[largest.topic]] = largest.size // 2


def check_topics(settings: StreamSettings, source: str, limits: TopicLimits) -> None:
    """Names every topic and topic permission that is missing, and brings `limits` up to date."""
    outputs = [settings.decisions_topic, settings.flags_topic, settings.dlq_topic]
    outputs += [settings.audit_topic] if settings.audit_rate else []
    outputs += [settings.events_topic] if settings.posts_envelope else []
    with closing(Admin(settings)) as admin:
        permissions, problems = admin.permissions([source, *outputs]), []
        for topic, operation in [(source, "READ"), *((topic, "WRITE") for topic in outputs)]:
            if topic not in permissions:
                problems.append(f"the topic '{topic}' does not exist (`ghirbal topics` creates it)")
            elif operation not in permissions[topic]:
                problems.append(f"there is no permission to {operation} the topic '{topic}'")
        if problems:
            raise GhirbalError(f"On Kafka at {settings.kafka_brokers}, {'; '.join(problems)}.")
        limits.configured = admin.max_message_bytes(outputs)
