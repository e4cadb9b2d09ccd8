"""Asks the cluster, before any post is read, whether the worker can do its job there."""

from collections.abc import Sequence

from kafka import KafkaAdminClient, errors
from kafka.admin import ConfigResource

from ghirbal.errors import GhirbalError
from ghirbal.settings.stream import StreamSettings
from ghirbal.stream.clients import connect_admin
from ghirbal.stream.outputs import Output

KAFKA_DEFAULT_LIMIT = 1_048_588
# What Kafka's format adds to a record that is alone in its batch, at most.
RECORD_OVERHEAD = 100


class TopicLimits:
    """The largest record that each output topic takes, as its settings say and as refusals have shown."""

    def __init__(self) -> None:
        self._stated: dict[str, int | None] = {}
        self._shown: dict[tuple[str, int | None], int] = {}

    @property
    def room(self) -> dict[str, int]:
        return {
            topic: self._shown.get((topic, limit), (limit or KAFKA_DEFAULT_LIMIT) - RECORD_OVERHEAD)
            for topic, limit in self._stated.items()
        }

    def read(self, admin: KafkaAdminClient, topics: list[str]) -> None:
        resources = [ConfigResource("topic", topic, ["max.message.bytes"]) for topic in topics]
        # A topic whose settings we may not see comes back with none.
        for topic, configs in admin.describe_configs(resources, config_filter="all")["topic"].items():
            self._stated[topic] = int(configs["max.message.bytes"]["value"]) if configs else None

    def lower(self, refused: Sequence[Output]) -> None:
        """Halves a limit that we had to guess, or that a broker which recompresses has overshot.

        Any other refusal means that the topic's settings have changed, and they will be read again.
        """
        room = self.room
        suspects = [it for it in refused if not self._stated[it.topic] or it.size > 0.9 * room[it.topic]]
        if largest := max(suspects, key=lambda output: output.size, default=None):
            self._shown[largest.topic, self._stated[largest.topic]] = largest.size // 2


def check_cluster(settings: StreamSettings, source: str, limits: TopicLimits) -> None:
    """Names every topic and topic permission that is missing, and brings `limits` up to date."""
    outputs = [settings.decisions_topic, settings.flags_topic, settings.dlq_topic]
    outputs += [settings.audit_topic] if settings.audit_rate else []
    needs = [(source, "READ"), *((topic, "WRITE") for topic in outputs)]
    with connect_admin(settings) as admin:
        described = {topic["name"]: topic for topic in admin.describe_topics(list(dict(needs)))}
        problems = []
        for topic, operation in needs:
            error = errors.for_code(described[topic]["error_code"])
            # Brokers that do not list permissions leave it to the first read or write.
            allowed = described[topic].get("authorized_operations") or [operation]
            if error in (errors.UnknownTopicOrPartitionError, errors.InvalidTopicError):
                problems.append(f"the topic '{topic}' does not exist (`ghirbal topics` creates it)")
            elif error is errors.TopicAuthorizationFailedError or operation not in allowed:
                problems.append(f"there is no permission to {operation} the topic '{topic}'")
        if problems:
            raise GhirbalError(f"On Kafka at {settings.kafka_brokers}, {'; '.join(problems)}.")
        limits.read(admin, outputs)


def explain_refusal(error: errors.KafkaError, settings: StreamSettings) -> GhirbalError | None:
    """The user's side of an error that no retry will cure."""
    group = settings.kafka_group
    remedies = {
        errors.GroupAuthorizationFailedError: f"Grant READ on the groups whose names start with '{group}'.",
        errors.TransactionalIdAuthorizationFailedError: f"Grant WRITE on the transactional ids '{group}-*'.",
        errors.AuthorizationError: "Grant the missing permission.",
        errors.InvalidSessionTimeoutError: "Set GHIRBAL_KAFKA_SESSION_SECONDS within the broker's limits.",
        errors.InconsistentGroupProtocolError: f"Another program is using the group '{group}'.",
    }
    for kind, remedy in remedies.items():
        if isinstance(error, kind):
            return GhirbalError(f"Kafka refuses the worker: {error}. {remedy}")
    return None
