"""Writes records, and says so only once the broker has confirmed each of them."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from threading import Thread
from typing import Any

from kafka import errors
from kafka.partitioner import murmur2
from kafka.producer.future import FutureRecordMetadata

from ghirbal.broker.clients import connect_producer, milliseconds, translated
from ghirbal.broker.errors import RefusedError, TooLargeError
from ghirbal.broker.reader import Membership, Reader
from ghirbal.broker.records import Positions, Record
from ghirbal.settings.stream import StreamSettings

# Well above any usual topic limit, and below the 100 MiB at which a broker drops the connection.
MAX_REQUEST_BYTES = 64 * 2**20
TOO_LARGE = (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError)
WRONG_CODEC = (errors.UnsupportedCompressionTypeError, errors.UnsupportedForMessageFormatError)
REFUSALS = (
    errors.AuthorizationError,
    errors.InvalidRecordError,
    errors.InvalidTimestampError,
    errors.InvalidTopicError,
    errors.PolicyViolationError,
)

Sent = list[tuple[Record, FutureRecordMetadata]]


class Writer:
    """Threads may share one that has no `transactional_id`.

    One that has aborts whatever transaction the last writer with that id left open.
    """

    @translated
    def __init__(
        self, settings: StreamSettings, transactional_id: str | None = None, batch_bytes: int = 2**14
    ) -> None:
        self.settings = settings
        self.transactional = transactional_id is not None
        self._timeout = 2 * settings.kafka_timeout_seconds
        self._producer = connect_producer(
            settings,
            transactional_id=transactional_id,
            transaction_timeout_ms=milliseconds(settings.kafka_timeout_seconds),
            compression_type=None if settings.kafka_compression == "none" else settings.kafka_compression,
            batch_size=batch_bytes,
            max_request_size=MAX_REQUEST_BYTES,
            # The flush sends everything, so until then the sender may as well sleep.
            linger_ms=1000,
            # A transaction waits this long, at least once, for the last one's markers to be written.
            retry_backoff_ms=10 if self.transactional else 100,
        )
        if self.transactional:
            try:
                self._producer.init_transactions()
            except errors.KafkaError:
                self._producer.close(timeout=0)
                raise

    @translated
    def write(self, records: Iterable[Record], seconds: float | None = None) -> int:
        """Returns their number once all are confirmed. After an error, any of them may yet arrive."""
        partitions = cache(lambda topic: len(self._producer.partitions_for(topic)))
        sent: Sent = []
        try:
            for record in records:
                topic, key, value, headers = record[:4]
                # Kafka's usual choice. The library would sort the partitions anew for each record.
                partition = (murmur2(key) & 0x7FFFFFFF) % partitions(topic) if key else None
                sent.append((record, self._producer.send(topic, value, key, list(headers), partition)))
            self._flush(seconds or self._timeout)
            # The library's flush only logs a failed send.
            if unconfirmed := [future for _, future in sent if not future.succeeded()]:
                raise unconfirmed[0].exception or errors.KafkaTimeoutError("a send was not confirmed")
        except errors.KafkaError:
            _raise_refusals(sent)
            raise
        return len(sent)

    @translated
    def begin_transaction(self) -> None:
        self._producer.begin_transaction()

    @translated
    def commit_transaction(self, reader: Reader, positions: Positions, membership: Membership) -> None:
        commits = reader.as_commits(positions)
        _within(self._timeout, self._producer.send_offsets_to_transaction, commits, membership)
        _within(self._timeout, self._producer.commit_transaction)

    def close(self) -> None:
        # With the broker away, closing goes on in the background until it is back.
        with suppress(errors.KafkaError):
            _within(2, self._close)

    def _close(self) -> None:
        if self.transactional:
            with suppress(errors.KafkaError):
                _within(self._timeout, self._producer.abort_transaction)
        self._producer.close()

    def _flush(self, seconds: float) -> None:
        while True:
            # Raised when the library has split a batch that was too large, and is sending the halves.
            with suppress(errors.UnknownError):
                self._producer.flush(seconds)
                return


def _raise_refusals(sent: Sent) -> None:
    for record, future in sent:
        if isinstance(future.exception, WRONG_CODEC):
            raise RefusedError(
                f"The broker refuses our records: {future.exception}. Set kafka_compression to none."
            )
        if isinstance(future.exception, REFUSALS):
            raise RefusedError(f"The broker refuses a record for '{record.topic}': {future.exception}")
    if too_large := [record for record, future in sent if isinstance(future.exception, TOO_LARGE)]:
        raise TooLargeError(too_large)


def _within(seconds: float, call: Callable[..., object], *arguments: Any) -> None:
    """kafka-python's transaction calls take no timeout, and can wait for ever."""
    outcome: Future[object] = Future()

    def attempt() -> None:
        try:
            outcome.set_result(call(*arguments))
        except Exception as error:
            outcome.set_exception(error)

    Thread(target=attempt, daemon=True).start()
    try:
        outcome.result(seconds)
    except TimeoutError:
        raise errors.KafkaTimeoutError(f"{call.__name__} took over {seconds:g} s") from None
