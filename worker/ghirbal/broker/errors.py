"""Kafka's failures, worded for the user and sorted by what can be done about them."""

from ghirbal.broker.records import Record
from ghirbal.errors import GhirbalError


class BrokerError(GhirbalError):
    """The client that raised it must be closed. A new one may succeed."""


class RefusedError(BrokerError):
    """No retry will cure it."""


class TooLargeError(BrokerError):
    """One refusal fails the sends behind it too, so `records` may include some that would fit."""

    def __init__(self, records: list[Record]) -> None:
        largest = max(records, key=lambda record: record.size)
        super().__init__(f"{largest.size} bytes is over max.message.bytes of '{largest.topic}'")
        self.records = records


class RecreatedError(BrokerError):
    """A topic was deleted and made again under its name, so no offset from before means anything."""
