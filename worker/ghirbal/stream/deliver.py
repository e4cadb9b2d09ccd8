"""Writes what comes of a batch and commits its offsets. The delivery guarantee is `BatchWriter.deliver`."""

from collections.abc import Sequence
from uuid import UUID

from ghirbal.broker.errors import RefusedError, TooLargeError
from ghirbal.broker.reader import Reader
from ghirbal.broker.writer import Writer
from ghirbal.schema import Decision
from ghirbal.settings.stream import StreamSettings
from ghirbal.stream.batch import Batch
from ghirbal.stream.encode import encode_batch
from ghirbal.stream.topics import TopicLimits


class BatchWriter:
    """After any error it must be closed, and reading must start again from the committed offsets."""

    def __init__(
        self, settings: StreamSettings, reader: Reader, limits: TopicLimits, worker_id: UUID
    ) -> None:
        self._settings = settings
        self._reader = reader
        self._limits = limits
        self._writer = Writer(
            settings,
            f"{settings.kafka_group}-{worker_id}" if settings.delivery == "exactly-once" else None,
            batch_bytes=max(1, min(2**17, *limits.max_bytes.values())),
        )

    def deliver(self, batch: Batch, decisions: Sequence[Decision]) -> None:
        """No offset is committed until the broker has confirmed every record that came of it."""
        if self._writer.transactional:
            self._writer.begin_transaction()
        self._write(batch, decisions)
        self._commit(batch)

    def _write(self, batch: Batch, decisions: Sequence[Decision]) -> None:
        max_bytes = self._limits.max_bytes
        try:
            self._writer.write(encode_batch(batch, decisions, self._settings, max_bytes))
        except TooLargeError as error:
            if uncut := [record for record in error.records if record.size > max_bytes[record.topic]]:
                raise RefusedError(f"The broker refuses a record: {TooLargeError(uncut)}") from None
            self._limits.lower(error.records)
            raise

    def _commit(self, batch: Batch) -> None:
        """Either way the broker refuses the commit if the group has moved on without this worker."""
        if self._writer.transactional:
            self._writer.commit_transaction(self._reader, batch.positions, batch.membership)
        else:
            self._reader.commit(batch.positions)

    def close(self) -> None:
        self._writer.close()
