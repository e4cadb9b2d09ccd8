"""One writer for all the threads of a server, which must start and stay up while Kafka is away."""

import threading
from collections.abc import Sequence
from contextlib import closing

from ghirbal.broker.errors import BrokerError, TooLargeError
from ghirbal.broker.records import Record
from ghirbal.broker.writer import Writer
from ghirbal.settings.stream import StreamSettings


class SharedWriter:
    """Connects when it is first used, and again after a failure."""

    def __init__(self, settings: StreamSettings) -> None:
        self._settings = settings
        self._writer: Writer | None = None
        self._lock = threading.Lock()

    def write(self, records: Sequence[Record]) -> None:
        """Returns once Kafka has confirmed every record. After a BrokerError, any of them may yet arrive."""
        writer = self._connect()
        try:
            writer.write(records, self._settings.kafka_timeout_seconds)
        except BrokerError as error:
            if writer is self._writer:
                self.close()
            if not isinstance(error, TooLargeError):
                raise
            # One record that is too large fails every thread's. Only a try alone tells whose it was.
            with closing(Writer(self._settings)) as own:
                own.write(records, self._settings.kafka_timeout_seconds)

    def close(self) -> None:
        writer, self._writer = self._writer, None
        if writer:
            writer.close()

    def _connect(self) -> Writer:
        # Otherwise, with Kafka away, the last thread would wait out the tries of all before it.
        if not self._lock.acquire(timeout=self._settings.kafka_timeout_seconds):
            raise BrokerError(f"Kafka at {self._settings.kafka_brokers} is not answering.")
        try:
            writer = self._writer = self._writer or Writer(self._settings)
        finally:
            self._lock.release()
        return writer
