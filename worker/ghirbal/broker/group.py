"""Reads a topic as one member of a consumer group."""

from kafka.structs import MemberState

from ghirbal.broker.clients import milliseconds, translated
from ghirbal.broker.reader import Reader
from ghirbal.broker.records import Partition, Positions
from ghirbal.settings.stream import StreamSettings


class GroupReader(Reader):
    """Shares a topic with the other members of `kafka_group`. After each rebalance it must `seek`."""

    @translated
    def __init__(self, settings: StreamSettings, topic: str) -> None:
        super().__init__(
            settings,
            settings.kafka_group,
            session_timeout_ms=milliseconds(settings.kafka_session_seconds),
            heartbeat_interval_ms=milliseconds(min(3, settings.kafka_session_seconds / 4)),
            max_poll_interval_ms=milliseconds(settings.kafka_poll_interval_seconds),
            fetch_max_wait_ms=100,
        )
        self._consumer.subscribe([topic])

    @property
    def rebalancing(self) -> bool:
        return self.membership.state != MemberState.STABLE

    @property
    def assignment(self) -> list[Partition]:
        return sorted(Partition(*each) for each in self._consumer.assignment())

    @translated
    def known_ends(self) -> Positions | None:
        """None while a partition has no leader, for which `ends` would keep the others waiting."""
        try:
            ends = self._consumer.end_offsets(list(self._consumer.assignment())) if self.assignment else {}
        except KeyError:
            return None
        return {Partition(*each): end for each, end in ends.items()}
