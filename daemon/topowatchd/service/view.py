"""What the service shows of itself. A view never changes, so other threads read it without a lock.

Times here are the wall clock's, in epoch seconds; times in a `StreamView` are the records' own.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from topowatchd.config.silences import SilencesConfig

if TYPE_CHECKING:
    from topowatchd.stream import AlarmRecord, StreamView

PAGE_LINGER_SECONDS = 300


@dataclass(frozen=True, slots=True)
class Page:
    """An alarm that somebody should be told about: open, or ended within `PAGE_LINGER_SECONDS`."""

    alarm: "AlarmRecord"
    """As it fired."""
    ended: float | None = None


@dataclass(frozen=True, slots=True)
class OwnedStream:
    name: str
    detectors: tuple[str, ...]
    stream: "StreamView | None"
    """None while the stream has failed."""
    failure: str = ""
    catching_up: bool = False
    """It has not yet reached the records that were newest when this replica took it on."""
    lag: int = 0
    """Records not yet read on its partitions."""
    owned_since: float = 0.0
    last_snapshot: float | None = None
    last_checkpoint: float | None = None
    processing_seconds: float = 0.0
    paging: tuple[Page, ...] = ()
    """Leaves out the old alarms of a backlog, unless they are still open at its end."""
    faults: Mapping[str, int] = field(default_factory=dict)
    """A count for each kind in `FAULTS`."""
    source: str = "Kafka"
    """A key of `ServiceView.sources`."""
    falling_behind: bool = False
    """Its lag has not fallen of late."""


FAULTS = ("offsets_expired", "topic_recreated", "checkpoint_damaged", "checkpoint_failed", "stream_failed")


@dataclass(frozen=True, slots=True)
class Connection:
    connected: bool = False
    error: str = ""
    outages: int = 0


@dataclass(frozen=True, slots=True)
class ServiceView:
    started: float
    heartbeat: float
    """When the loop last showed life. It does so during an outage and while kernels compile, too."""
    connected: bool = False
    """The brokers answer, and the group has given this replica its share, which may be empty. True without Kafka."""
    broker_error: str = ""
    outages: int = 0
    reload_error: str = ""
    """Why the last reload was refused; empty if it worked."""
    rejected: Mapping[str, int] = field(default_factory=dict)
    """Records that belong to no stream of this replica, by reason."""
    streams: Mapping[str, OwnedStream] = field(default_factory=dict)
    """Only those that this replica owns."""
    checkpoint_every: float = 60.0
    silences: SilencesConfig = field(default_factory=SilencesConfig)
    sources: Mapping[str, Connection] = field(default_factory=dict)
    """By name, Kafka among them."""
    retired: Mapping[str, tuple[Page, ...]] = field(default_factory=dict)
    """The last pages of streams that have been removed."""
