"""Writes a batch's outputs and commits its offsets. The delivery guarantee is `Outlet.deliver`."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from threading import Thread
from typing import Any, Self
from uuid import UUID

from kafka import KafkaConsumer, errors
from kafka.partitioner import murmur2
from kafka.producer.future import FutureRecordMetadata

from ghirbal.errors import GhirbalError
from ghirbal.settings.stream import StreamSettings
from ghirbal.stream.batch import Batch
from ghirbal.stream.checks import TopicLimits
from ghirbal.stream.clients import connect_producer, milliseconds
from ghirbal.stream.outputs import Output

TOO_LARGE = (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError)
REFUSALS = (
    errors.AuthorizationError,
    errors.InvalidRecordError,
    errors.InvalidTimestampError,
    errors.InvalidTopicError,
    errors.PolicyViolationError,
)

Receipt = tuple[Output, FutureRecordMetadata]


class Outlet:
    """After any error it must be closed, and reading must start again from the committed offsets.

    A new outlet with the same `owner` aborts whatever transaction the last one left open.
    """

    def __init__(
        self, settings: StreamSettings, consumer: KafkaConsumer, limits: TopicLimits, owner: UUID
    ) -> None:
        self._consumer = consumer
        self._limits = limits
        self._transactional = settings.delivery == "exactly-once"
        self._timeout = 2 * settings.kafka_timeout_seconds
        self._producer = connect_producer(
            settings,
            transactional_id=f"{settings.kafka_group}-{owner}" if self._transactional else None,
            transaction_timeout_ms=milliseconds(settings.kafka_timeout_seconds),
            compression_type="lz4",
            batch_size=max(1, min(2**17, *limits.room.values())),
            max_request_size=max(limits.room.values()) + 2**20,
            # The flush sends everything, so until then the sender may as well sleep.
            linger_ms=1000,
            # A transaction waits this long, at least once, for the last one's markers to be written.
            retry_backoff_ms=10 if self._transactional else 100,
        )

    def deliver(self, batch: Batch, outputs: Sequence[Output]) -> None:
        """No offset is committed until the broker has confirmed every output that came of it."""
        if self._transactional:
            self._producer.begin_transaction()
        receipts = self._send(outputs)
        self._flush()
        self._confirm(receipts)
        self._commit(batch)

    def _confirm(self, receipts: list[Receipt]) -> None:
        """The library's flush only logs a failed send."""
        if unconfirmed := [future for _, future in receipts if not future.succeeded()]:
            self._stop_if_refused(receipts)
            raise unconfirmed[0].exception or errors.KafkaTimeoutError("a send was not confirmed")

    def _commit(self, batch: Batch) -> None:
        """Either way the broker refuses the commit if the group has moved on without this worker."""
        if self._transactional:
            _within(self._timeout, self._producer.send_offsets_to_transaction, batch.offsets, batch.member)
            _within(self._timeout, self._producer.commit_transaction)
        else:
            self._consumer.commit(batch.offsets)

    def _send(self, outputs: Sequence[Output]) -> list[Receipt]:
        counts = {topic: len(self._producer.partitions_for(topic)) for topic in {it.topic for it in outputs}}
        receipts: list[Receipt] = []
        try:
            for output in outputs:
                topic, key, value, headers = output
                # Kafka's usual choice. The library would sort the partitions anew for each record.
                partition = (murmur2(key) & 0x7FFFFFFF) % counts[topic] if key else None
                receipts.append((output, self._producer.send(topic, value, key, headers, partition)))
        except errors.KafkaError:
            self._stop_if_refused(receipts)
            raise
        return receipts

    def _flush(self) -> None:
        while True:
            # Raised when the library has split a batch that was too large, and is sending the halves.
            with suppress(errors.UnknownError):
                self._producer.flush(self._timeout)
                return

    def _stop_if_refused(self, receipts: list[Receipt]) -> None:
        """Raises if sending again cannot help. One refusal fails the sends behind it with the same error."""
        refusals = [future.exception for _, future in receipts if isinstance(future.exception, REFUSALS)]
        too_large = [output for output, future in receipts if isinstance(future.exception, TOO_LARGE)]
        room = self._limits.room
        refusals += [
            f"{output.size} bytes is over max.message.bytes of '{output.topic}'"
            for output in too_large
            if output.size > room[output.topic]
        ]
        if refusals:
            raise GhirbalError(
                f"The broker refuses an output, so nothing past it is committed: {refusals[0]}"
            )
        self._limits.lower(too_large)

    def __enter__(self) -> Self:
        if self._transactional:
            try:
                self._producer.init_transactions()
            except errors.KafkaError:
                self._producer.close(timeout=0)
                raise
        return self

    def __exit__(self, *_: object) -> None:
        # With the broker away, closing goes on in the background until it is back.
        with suppress(errors.KafkaError):
            _within(2, self._close)

    def _close(self) -> None:
        if self._transactional:
            with suppress(errors.KafkaError):
                _within(self._timeout, self._producer.abort_transaction)
        self._producer.close()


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
