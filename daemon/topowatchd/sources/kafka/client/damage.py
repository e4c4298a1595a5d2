"""Reads on past a damaged batch of records, at which kafka-python would stop for good."""

from collections.abc import Iterator
from typing import Any

from kafka import TopicPartition, errors
from kafka.consumer.fetcher import Fetcher

from topowatchd.formats.records import Lost, Record


class _Batches:
    """The batches of one fetch, with a look at the one after that being read."""

    def __init__(self, fetched: Any) -> None:
        self._fetched = fetched
        self.current: Any = None
        self.following: Any = self._next()

    def _next(self) -> Any:
        try:
            return self._fetched.next_batch()
        except Exception:
            # Not even framed as a batch. The next fetch starts there.
            return None

    def next_batch(self) -> Any:
        self.current, self.following = self.following, self._next()
        return self.current

    def damaged_offsets(self, position: int) -> range:
        """The damage may be in the batch's header, so its length counts only if both fields that give it agree."""
        batch, following = self.current, self.following
        start = max(position, getattr(batch, "base_offset", position))
        plausible = batch.magic == 2 and batch.last_offset_delta + 1 == batch.records_count > 0
        stop = batch.next_offset if plausible else start + 1
        return range(start, min(stop, getattr(following, "base_offset", stop)))


class _TolerantRecords(Fetcher.PartitionRecords):
    def _unpack_records(self, tp: TopicPartition, records: Any, *deserializers: Any) -> Iterator[Any]:
        batches = _Batches(records)
        unpack: Any = super()._unpack_records  # type: ignore[misc]
        while True:
            try:
                yield from unpack(tp, batches, *deserializers)
                return
            except Exception as error:
                # Each codec raises errors of its own.
                lost = Lost(f"Kafka holds it in a damaged batch: {error}")
            for offset in batches.damaged_offsets(max(self.fetch_offset, self.next_fetch_offset)):
                self.next_fetch_offset: int = offset + 1
                yield Record(tp.topic, tp.partition, offset, None, lost, 0)


class _UnreadableRecord(Fetcher.PartitionRecords):
    """The broker itself cannot find its way through this part of its log. Stepping on leads to a part where it can."""

    def _unpack_records(self, tp: TopicPartition, *_: Any) -> Iterator[Record]:
        self.next_fetch_offset: int = self.fetch_offset + 1
        yield Record(tp.topic, tp.partition, self.fetch_offset, None, Lost("the broker says its log is corrupt"), 0)
        self.drain()


def read_past_damage(consumer: Any) -> None:
    """Each record of a damaged batch will come with a `Lost` value."""
    fetcher = consumer._fetcher
    parse = fetcher._parse_fetched_data

    def parse_or_step_on(fetch: Any) -> Any:
        try:
            return parse(fetch)
        except errors.CorruptRecordError:
            return _UnreadableRecord(fetch.fetched_offset, fetch.topic_partition, None)

    fetcher.PartitionRecords, fetcher._parse_fetched_data = _TolerantRecords, parse_or_step_on
