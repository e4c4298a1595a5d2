"""Checkpoints in a compacted topic, for replicas.

A checkpoint is cut into chunks that fit a broker's record limit. Partition 0 holds a small index record for each,
so a replica reads the index and then only the chunks of its own streams. Compaction keeps the offsets of what it keeps.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import islice

import msgspec
from msgspec import Struct

from topowatchd.checkpoint.store import JOURNAL_SLOT, Entry
from topowatchd.formats.records import Partition, Record
from topowatchd.sources.kafka.placement import home_partition
from topowatchd.sources.kafka.protocol import Logs, Message, Send

CHUNK_BYTES = 512 << 10
_CHUNKS_AT_ONCE = 64

Fence = Callable[[], Mapping[Partition, int]]


class _Index(Struct):
    partition: int
    start: int
    stop: int
    chunks: int


class TopicStore:
    """`on_progress` is called often during long reads and writes. `fence` gives the offsets that go with a write."""

    def __init__(
        self, transport: Logs, topic: str, group: str, on_progress: Callable[[], None], fence: Fence = dict
    ) -> None:
        self._fence = fence
        self._transport = transport
        self._topic = topic
        self._group = group
        self._on_progress = on_progress
        self._topic_id = ""
        self._partitions = 1
        self._indexed_up_to = 0
        self._index: dict[bytes | None, _Index] = {}

    def locked(self) -> AbstractContextManager[None]:
        """Transactions fence the writers instead."""
        return nullcontext()

    def _key(self, stream: str, slot: int, chunk: int | str = "index") -> bytes:
        return msgspec.json.encode([self._group, stream, slot, chunk])

    def _records(self, number: int, start: int, stop: int) -> Iterator[Record]:
        partition = (self._topic, number)
        start = max(start, self._transport.first_offsets([partition])[partition])
        for batch in self._transport.read(partition, start, stop):
            self._on_progress()
            yield from batch

    def refresh(self) -> None:
        topic = self._transport.describe([self._topic]).get(self._topic)
        if topic is None or topic.id != self._topic_id:
            self._index, self._indexed_up_to = {}, 0
        if topic is None:
            return
        self._topic_id, self._partitions = topic.id, topic.partitions
        end = self._transport.end_offsets([(self._topic, 0)])[self._topic, 0]
        for record in self._records(0, self._indexed_up_to, end):
            if record.key and record.key.endswith(b',"index"]'):
                try:
                    self._index[record.key] = msgspec.json.decode(record.value or b"", type=_Index)
                except msgspec.DecodeError:
                    self._index.pop(record.key, None)
        self._indexed_up_to = end

    def read(self, stream: str, slot: int) -> bytes | None:
        if (index := self._index.get(self._key(stream, slot))) is None:
            return None
        chunks = {record.key: record.value for record in self._records(index.partition, index.start, index.stop)}
        # A chunk that is gone shows as a wrong checksum.
        return b"".join(chunks.get(self._key(stream, slot, number)) or b"" for number in range(index.chunks))

    def stamp(self, stream: str) -> object:
        return self._topic_id, [self._index.get(self._key(stream, slot)) for slot in range(JOURNAL_SLOT + 1)]

    def streams(self, besides: Collection[str]) -> set[str]:
        keys = (msgspec.json.decode(key or b"") for key in self._index)
        return {stream for group, stream, *_ in keys if group == self._group}.difference(besides)

    def remake(self) -> bool:
        """A deleted topic ends the connection, and the next one finds the store empty."""
        return False

    def write(self, entries: Sequence[Entry]) -> None:
        written: dict[bytes | None, _Index] = {}
        leftovers = []
        with self._transport.transaction(self._fence()) as send:
            placed = self._send_chunks(send, entries)
            for stream, slot, data in entries:
                own = [next(placed) for _ in range(0, len(data), CHUNK_BYTES)]
                key = self._key(stream, slot)
                written[key] = _Index(self._chunk_partition(stream), own[0], own[-1] + 1, len(own))
                if old := self._index.get(key):
                    surplus = (self._key(stream, slot, number) for number in range(len(own), old.chunks))
                    leftovers += [Message(self._topic, chunk, None, old.partition) for chunk in surplus]
            send(leftovers + [Message(self._topic, key, msgspec.json.encode(it), 0) for key, it in written.items()])
        self._index.update(written)

    def _chunk_partition(self, stream: str) -> int:
        return 1 + home_partition(stream.encode(), self._partitions - 1) if self._partitions > 1 else 0

    def _send_chunks(self, send: Send, entries: Sequence[Entry]) -> Iterator[int]:
        """Yields their offsets. A few at a time, because the producer copies all that it is given."""
        chunks = (
            Message(
                self._topic,
                self._key(stream, slot, number),
                bytes(data[start : start + CHUNK_BYTES]),
                self._chunk_partition(stream),
            )
            for stream, slot, data in entries
            for number, start in enumerate(range(0, len(data), CHUNK_BYTES))
        )
        while some := list(islice(chunks, _CHUNKS_AT_ONCE)):
            self._on_progress()
            yield from send(some)
