"""A broker in this process, for the demo and for tests. It keeps the same contract as Kafka."""

import math
import threading
import time
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from topowatchd.formats.records import Partition, Record
from topowatchd.sources.kafka.balance import Member, Verdict, balance, verdicts
from topowatchd.sources.kafka.patience import Patience
from topowatchd.sources.kafka.placement import home_partition
from topowatchd.sources.kafka.protocol import Assignment, Claim, Fenced, Fetched, Message, Send, Topic
from topowatchd.sources.source import Outage

_POLL_RECORDS = 1000


@dataclass
class _Log:
    """A partition's offsets from `first`. None stands for a record that is not committed."""

    first: int = 0
    records: list[Record | None] = field(default_factory=list)

    @property
    def end(self) -> int:
        return self.first + len(self.records)

    def between(self, start: int, stop: int) -> list[Record]:
        return [record for record in self.records[max(start - self.first, 0) : max(stop - self.first, 0)] if record]


class MemoryBroker:
    """Topics and one consumer group. Topics that are not compacted keep at least their last `retention` records."""

    def __init__(self, retention: int = 10_000) -> None:
        self.retention = retention
        self.changed = threading.Condition()
        self.topics: dict[str, Topic] = {}
        self.compacted: set[str] = set()
        self.logs: dict[Partition, _Log] = {}
        self.members: dict[str, Member] = {}
        self.generation = 0
        self.verdicts: dict[str, Verdict] = {}

    def append(self, message: Message, *, committed: bool = True) -> Record:
        if message.topic not in self.topics:
            raise Outage(f"topic {message.topic} does not exist")
        number = message.partition
        if number is None:
            number = home_partition(message.key or b"", self.topics[message.topic].partitions)
        log = self.logs[message.topic, number]
        record = Record(message.topic, number, log.end, message.key, message.value, int(time.time() * 1000))
        log.records.append(record if committed else None)
        if len(log.records) > 2 * self.retention and message.topic not in self.compacted:
            del log.records[: self.retention]
            log.first += self.retention
        self.changed.notify_all()
        return record

    def rebalance(self) -> None:
        self.generation += 1
        shares = balance(self.members) if self.members else {}
        self.verdicts = verdicts(self.members, shares)
        for name, share in shares.items():
            self.members[name] = Member(self.members[name].claims, share, self.generation)
        self.changed.notify_all()


class MemoryTransport:
    """One client of a `MemoryBroker`. `send` and `read` may be called from any thread."""

    joining = False

    def __init__(self, broker: MemoryBroker | None = None) -> None:
        self.patience = Patience(math.inf)
        self.broker = broker or MemoryBroker()
        self._name = uuid.uuid4().hex
        self._generation: int | None = None
        self._positions: dict[Partition, int] = {}
        self._fetched: list[Partition] = []

    def describe(self, topics: Collection[str]) -> dict[str, Topic]:
        return {topic: self.broker.topics[topic] for topic in topics if topic in self.broker.topics}

    def create(self, topic: str, partitions: int | None = None, *, compacted: bool = False) -> None:
        with self.broker.changed:
            if topic not in self.broker.topics:
                self.broker.logs.update({(topic, number): _Log() for number in range(partitions or 1)})
                self.broker.topics[topic] = Topic(uuid.uuid4().hex, partitions or 1)
                if compacted:
                    self.broker.compacted.add(topic)

    def is_compacted(self, topic: str) -> bool:
        return topic in self.broker.compacted

    def send(self, messages: Sequence[Message]) -> list[int]:
        with self.broker.changed:
            return [self.broker.append(message).offset for message in messages]

    @contextmanager
    def transaction(self, offsets: Mapping[Partition, int]) -> Iterator[Send]:
        pending: list[Record] = []

        def send(messages: Sequence[Message]) -> list[int]:
            records = [self.broker.append(message, committed=False) for message in messages]
            pending.extend(records)
            return [record.offset for record in records]

        with self.broker.changed:
            yield send
            if offsets and self._generation != self.broker.generation:
                raise Fenced("the group has rebalanced")
            for record in pending:
                log = self.broker.logs[record.topic, record.partition]
                log.records[record.offset - log.first] = record

    def first_offsets(self, partitions: Collection[Partition], since: float = 0) -> dict[Partition, int]:
        def first(log: _Log) -> int:
            recent = (record.offset for record in log.records if record and record.timestamp >= int(since * 1000))
            return next(recent, log.end) if since else log.first

        with self.broker.changed:
            return {partition: first(self.broker.logs[partition]) for partition in partitions}

    def end_offsets(self, partitions: Collection[Partition], *, committed: bool = False) -> dict[Partition, int]:
        with self.broker.changed:
            return {partition: self.broker.logs[partition].end for partition in partitions}

    def read(self, partition: Partition, start: int, stop: int) -> Iterator[Sequence[Record]]:
        with self.broker.changed:
            records = self.broker.logs[partition].between(start, stop)
        yield records

    def group_is_active(self) -> bool:
        return bool(self.broker.members)

    def join(self, claims: Sequence[Claim]) -> None:
        with self.broker.changed:
            self.broker.members[self._name] = Member(list(claims), set(), -1)
            self.broker.rebalance()

    def poll(self, timeout: float) -> Assignment | Fetched:
        with self.broker.changed:
            if self._generation != self.broker.generation:
                unbroken = self._generation == self.broker.generation - 1
                self._generation, self._fetched = self.broker.generation, []
                owned = frozenset(self.broker.members[self._name].owned)
                return Assignment(owned, unbroken, *self.broker.verdicts[self._name])
            if not (batch := self._take()):
                self.broker.changed.wait(timeout)
            return batch or self._take()

    def _take(self) -> Fetched:
        batch = {}
        for partition in self._fetched:
            log, start = self.broker.logs[partition], self._positions[partition]
            if not log.first <= start <= log.end:
                raise Outage(f"offset {start} of {partition} is out of range")
            self._positions[partition] = min(log.end, start + _POLL_RECORDS)
            if records := log.between(start, self._positions[partition]):
                batch[partition] = records
        return batch

    def seek(self, offsets: Mapping[Partition, int]) -> None:
        self._positions.update(offsets)

    def fetch_only(self, partitions: Collection[Partition]) -> None:
        self._fetched = list(partitions)

    def position(self, partition: Partition) -> int:
        return self._positions[partition]

    def commit(self, offsets: Mapping[Partition, int]) -> None:
        """Nothing outside this process could watch the lag."""

    def close(self) -> None:
        with self.broker.changed:
            self._generation = None
            if self.broker.members.pop(self._name, None):
                self.broker.rebalance()
