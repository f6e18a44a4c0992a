"""kafka-python's consumer, made to hand over whole record batches.

Its own way, several Python objects for each record, costs more than parsing the record's JSON,
and stops for good at a header that is not UTF-8. Every use of its private parts is in this file.
"""

from collections.abc import Iterator
from typing import Any

from kafka import KafkaConsumer, TopicPartition
from kafka.consumer.fetcher import Fetcher
from kafka.errors import CorruptRecordError, KafkaError, KafkaTimeoutError, RetriableError

from stream_rules.sources.kafka.records import RecordBatch

_ALL = 1 << 30


class BatchConsumer(KafkaConsumer):  # type: ignore[misc]
    def __init__(self, **settings: Any) -> None:
        try:
            super().__init__(isolation_level="read_committed", **settings)
        except KafkaError:
            if hasattr(self, "_client"):
                self._client.close()  # or each failed attempt leaves a thread behind
            raise
        self._fetcher.PartitionRecords = _PartitionBatches

    def poll_batches(self, timeout_ms: int) -> dict[TopicPartition, list[RecordBatch]]:
        """All that has been fetched. A first batch may start before the offset asked for."""
        batches: dict[TopicPartition, list[RecordBatch]] = self.poll(timeout_ms, _ALL)
        if batches:
            self._fetcher.send_fetches()  # the brokers work while we do
        return batches

    def ping(self, timeout_ms: int) -> None:
        """Raise KafkaTimeoutError unless a broker gives its metadata."""
        try:
            self._net.run(self._manager.wait_for, self._cluster.request_update(), timeout_ms)
        except RetriableError as error:
            raise KafkaTimeoutError(error) from error

    def has_topic(self, topic: str) -> bool:
        """By the latest metadata; `topics()` would wait for a broker with no time limit."""
        return bool(self._cluster.partitions_for_topic(topic))


class _PartitionBatches(Fetcher.PartitionRecords):  # type: ignore[misc]
    def _unpack_records(self, partition: Any, records: Any, *_: Any) -> Iterator[RecordBatch]:
        for batch in records:
            if not batch.validate_crc():
                raise CorruptRecordError(f"{partition} is damaged at offset {batch.base_offset}")
            if batch.magic < 2:
                unpacked = RecordBatch.outdated(batch.base_offset)
            else:
                self.leader_epoch = batch.leader_epoch
                unpacked = RecordBatch(
                    first_offset=batch.base_offset,
                    offset=batch.last_offset,
                    time=batch.max_timestamp if batch.timestamp_type else batch.first_timestamp,
                    has_one_time=bool(batch.timestamp_type),
                    codec=batch.compression_type,
                    size=batch.records_count if self._holds_events(batch) else 0,
                    data=memoryview(batch._buffer)[batch.HEADER_STRUCT.size :],
                )
            self.next_fetch_offset = unpacked.offset + 1
            self.bytes_read += len(unpacked.data)  # a partition that gave bytes goes last next time
            yield unpacked
        self.drain()

    def _holds_events(self, batch: Any) -> bool:
        """False for a transaction's marker, and for what an aborted transaction wrote."""
        if not batch.is_transactional:
            return not batch.is_control_batch
        self._consume_aborted_transactions_up_to(batch.last_offset)
        if batch.is_control_batch:
            if batch.records_count and self._contains_abort_marker(batch):
                self.aborted_producer_ids.discard(batch.producer_id)
            return False
        return not self._is_batch_aborted(batch)
