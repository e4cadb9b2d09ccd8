"""Asks about topics, and creates them."""

import time
from collections.abc import Iterable, Mapping
from typing import Any

from kafka import errors
from kafka.admin import ConfigResource

from ghirbal.broker.clients import connect_admin, milliseconds, translated
from ghirbal.broker.errors import RefusedError
from ghirbal.settings.stream import StreamSettings

DAY_MS = 86_400_000
_TRIES, _PAUSE_SECONDS = 4, 0.5
# The pauses of one question outlast the client's longest wait before it reconnects.
_NOT_READY_SECONDS = 1


class Admin:
    @translated
    def __init__(self, settings: StreamSettings) -> None:
        self.settings = settings
        self._client = connect_admin(settings)

    @translated
    def permissions(self, topics: Iterable[str]) -> dict[str, list[str]]:
        """What we may do to each topic, such as READ and WRITE. Leaves out those that do not exist."""
        found: dict[str, list[str]] = {}
        for topic in self._ask("describe_topics", list(set(topics))):
            error = errors.for_code(topic["error_code"])
            if error is errors.TopicAuthorizationFailedError:
                found[topic["name"]] = []
            elif error not in (errors.UnknownTopicOrPartitionError, errors.InvalidTopicError):
                # Brokers that do not list permissions leave it to the first read or write.
                found[topic["name"]] = topic.get("authorized_operations") or ["READ", "WRITE"]
        return found

    @translated
    def cluster_id(self) -> str:
        return str(self._ask("describe_cluster").get("cluster_id"))

    @translated
    def topic_ids(self, topics: Iterable[str]) -> dict[str, str]:
        """Leaves out topics that do not exist, and all on a broker that is too old to give ids."""
        described = self._ask("describe_topics", list(topics))
        return {
            it["name"]: str(it["topic_id"]) for it in described if it.get("topic_id") and not it["error_code"]
        }

    @translated
    def max_message_bytes(self, topics: Iterable[str]) -> dict[str, int | None]:
        """None for a topic whose settings we may not see."""
        resources = [ConfigResource("topic", topic, ["max.message.bytes"]) for topic in topics]
        return {
            topic: int(configs["max.message.bytes"]["value"]) if configs else None
            for topic, configs in self._ask("describe_configs", resources, config_filter="all")[
                "topic"
            ].items()
        }

    @translated
    def create_missing(
        self, retention_days: Mapping[str, int], partitions: int, replicas: int | None
    ) -> list[str]:
        existing = set(self._ask("list_topics"))
        missing = {
            topic: {
                "num_partitions": partitions,
                "replication_factor": replicas or -1,  # -1 is the broker's default.
                "configs": {"retention.ms": str(days * DAY_MS)},
            }
            for topic, days in retention_days.items()
            if topic not in existing
        }
        created = []
        for answer in self._ask("create_topics", missing, raise_errors=False)["topics"] if missing else ():
            error = errors.for_code(answer["error_code"])
            if error is errors.NoError:
                created.append(answer["name"])
            # The broker that listed the topics may not have heard of the newest.
            elif error is not errors.TopicAlreadyExistsError:
                reason = answer.get("error_message") or error.message
                raise RefusedError(f"Kafka will not create the topic '{answer['name']}': {reason}")
        self._client.wait_for_topics(missing, timeout_ms=milliseconds(self.settings.kafka_timeout_seconds))
        return created

    def close(self) -> None:
        self._client.close()

    def _ask(self, question: str, *arguments: object, **options: object) -> Any:
        """The broker that is chosen may have just died, just joined, or just come back."""
        for _ in range(_TRIES - 1):
            try:
                return getattr(self._client, question)(*arguments, **options)
            except errors.NodeNotReadyError:
                time.sleep(_NOT_READY_SECONDS)
            except errors.KafkaConnectionError:
                continue
            except errors.UnknownBrokerIdError:
                # The library's client keeps to the brokers, and the controller, that it first heard of.
                time.sleep(_PAUSE_SECONDS)
                stale, self._client = self._client, connect_admin(self.settings)
                stale.close()
        return getattr(self._client, question)(*arguments, **options)
