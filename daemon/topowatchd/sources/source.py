"""What the daemon needs from a source of live telemetry: the next batches, a position to resume from, and a close."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Protocol

from msgspec import Struct

from topowatchd.errors import InputError
from topowatchd.formats.records import Partition, Rejection

if TYPE_CHECKING:
    from topowatchd.config import Config
    from topowatchd.stream import Batch, Stream
    from topowatchd.topology import Topology


class Outage(Exception):
    """The connection is of no more use. Close it, and try again later."""


class Refused(InputError):
    """Trying again will not help until somebody changes a credential, a permission, a topic or the config."""


class CannotRun(InputError):
    """Ends the daemon."""


class Offset(Struct, frozen=True, array_like=True):
    topic: str
    topic_id: str
    partition: int
    offset: int
    """The next record to read."""


Position = tuple[Offset, ...] | float
"""Where a stream goes on: an offset in each partition, or an event time. Empty if it has read nothing."""


class Progress(NamedTuple):
    position: Position = ()
    """Just past all that `poll` has returned for the stream."""
    lag: int = 0
    """Records not yet read."""
    catching_up: bool = False
    """It has not reached what was newest when the source took it on, or last connected."""
    falling_behind: bool = False
    """Its lag has not fallen of late."""


@dataclass(frozen=True, slots=True)
class Share:
    """Which of the source's streams this daemon runs. It comes first on each connection, and whenever it changes."""

    streams: Collection[str]
    unbroken: bool = True
    """No other daemon can have run any of them since the previous share."""
    blocked: Mapping[str, str] = field(default_factory=dict)
    """Streams that cannot run until an operator steps in, and why."""
    waiting: Mapping[str, str] = field(default_factory=dict)
    """Streams that cannot run just now, and why."""
    run_anywhere: frozenset[str] | None = None
    """The streams of all replicas. Only one replica is told, and it ends the alarms of any other stream."""


class Delivery(NamedTuple):
    stream: str
    batch: "Batch"


class Idle(NamedTuple):
    """These partitions hold nothing more for now, so the stream's open ticks need not wait for them."""

    stream: str
    partitions: Collection[Partition]


class Fault(NamedTuple):
    stream: str
    kind: str


class Strays(NamedTuple):
    """Records that are for no stream."""

    rejections: Sequence[Rejection]


Event = Share | Delivery | Idle | Fault | Strays


class Source(Protocol):
    """It alone knows where its streams are. It connects when polled, and keeps their positions when closed."""

    @property
    def name(self) -> str:
        """For messages."""

    def configure(self, config: "Config", topologies: Mapping[str, "Topology"]) -> None:
        """Name its streams: at the start, and after a reload. Does no I/O. If they have changed, a `Share` follows."""

    def seek(self, stream: str, position: Position) -> None:
        """The stream has been loaded anew. With no position that the source can use, it starts `backfill` ago."""

    def poll(self, running: Mapping[str, "Stream"], timeout: float) -> Sequence[Event]:
        """What has come for the streams that are `running`; the others stay where they are.

        All sources share a thread, so slow work belongs in the background. May raise `Outage` or `InputError`.
        """

    def progress(self, stream: str) -> Progress: ...

    def close(self) -> None:
        """Drop the connections, in bounded time. Never raises."""
