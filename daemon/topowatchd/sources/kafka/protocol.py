"""What topowatch needs from a broker. Any method may raise `Outage` or `Refused`."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from topowatchd.formats.records import Partition, Record
from topowatchd.sources.kafka.patience import Patience
from topowatchd.sources.source import Outage


class Fenced(Exception):
    """The group has moved on, so the transaction was aborted. `poll` will bring the new assignment."""


class Expired(Outage):
    """A transaction took too long, so the broker aborted it. The connection and the group's membership are intact."""


class Message(NamedTuple):
    topic: str
    key: bytes | None
    value: bytes | None
    partition: int | None = None
    headers: tuple[tuple[str, bytes], ...] = ()


class Topic(NamedTuple):
    id: str
    """Changes when the topic is deleted and created again."""
    partitions: int
    led: bool = True
    """Whether every partition has a leader."""
    denied: frozenset[str] = frozenset()
    """Those of READ and WRITE that the ACLs rule out."""


class Claim(NamedTuple):
    """Partitions that have to go to one replica, and how much work they bring."""

    partitions: tuple[Partition, ...]
    weight: int
    streams: tuple[str, ...] = ()
    """Those that the replica runs if it gets all these partitions."""


@dataclass(frozen=True, slots=True)
class Assignment:
    """Replaces the previous assignment, whose other partitions are revoked. All start paused."""

    partitions: frozenset[Partition]
    unbroken: bool
    """Nobody else can have owned, since the previous assignment, a partition that is in both."""
    unrun: frozenset[str] = frozenset()
    """Claimed streams that no member runs, because their partitions went to one with another config."""
    run_anywhere: frozenset[str] | None = None
    """The streams that some member runs. Only one member is told."""


Fetched = Mapping[Partition, Sequence[Record]]
Send = Callable[[Sequence[Message]], list[int]]


class Topics(Protocol):
    """Finding and creating topics."""

    def describe(self, topics: Collection[str]) -> dict[str, Topic]:
        """Leaves out the topics that do not exist."""

    def create(self, topic: str, partitions: int | None = None, *, compacted: bool = False) -> None: ...

    def is_compacted(self, topic: str) -> bool: ...


class Logs(Topics, Protocol):
    """Writing and reading partitions outside the group. Readers see committed records only."""

    patience: Patience

    def send(self, messages: Sequence[Message]) -> list[int]:
        """Blocks until all are acknowledged, and returns their offsets."""

    def transaction(self, offsets: Mapping[Partition, int]) -> AbstractContextManager[Send]:
        """Commits what is sent together with the group's `offsets`. With any offsets, may raise `Fenced`."""

    def first_offsets(self, partitions: Collection[Partition], since: float = 0) -> dict[Partition, int]:
        """Where the retained records from epoch second `since` onward begin."""

    def end_offsets(self, partitions: Collection[Partition], *, committed: bool = False) -> dict[Partition, int]:
        """Fresh from the broker. They count the records of open transactions, unless only `committed` ones."""

    def read(self, partition: Partition, start: int, stop: int) -> Iterator[Sequence[Record]]:
        """Reads outside the group. Waits out open transactions, yielding empty batches meanwhile."""


class Group(Protocol):
    """Reading as a member of the consumer group."""

    @property
    def joining(self) -> bool:
        """Whether it is waiting for a new assignment, and so fetches nothing."""

    def group_is_active(self) -> bool: ...

    def join(self, claims: Sequence[Claim]) -> None:
        """Ask for a share of the claimed partitions; `poll` reports it. Call once for each connection."""

    def poll(self, timeout: float) -> Assignment | Fetched:
        """Raises `Outage` if a position has expired, rather than skipping records silently."""

    def seek(self, offsets: Mapping[Partition, int]) -> None: ...

    def fetch_only(self, partitions: Collection[Partition]) -> None:
        """Resume these and pause the rest of the assignment."""

    def position(self, partition: Partition) -> int:
        """The next offset to read, which also steps over transaction markers. 0 if unknown, as in a rebalance."""

    def commit(self, offsets: Mapping[Partition, int]) -> None:
        """Tell lag monitors how far the group is, without waiting. Reading resumes from checkpoints, not from these."""


class Transport(Logs, Group, Protocol):
    """Connects on first use, and again after `close`."""

    def close(self) -> None:
        """Leave the group and drop the connections, in bounded time. Never raises."""
