"""What a stream shows of itself. A view never changes, so other threads may read it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from topowatch.alarm import Reading, Status
from topowatchd.config.stream import MuteConfig
from topowatchd.stream.alarm_record import AlarmRecord
from topowatchd.stream.recent import Recent
from topowatchd.stream.signals import Signals
from topowatchd.topology.model import Topology

NO_READING = Reading(float("nan"), float("nan"))


@dataclass(frozen=True, slots=True, eq=False)
class AlarmView:
    firing: AlarmRecord
    fired_at: float
    signals: Signals
    """From some time before it began."""
    resolved: AlarmRecord | None = None
    resolved_at: float | None = None


@dataclass(frozen=True, slots=True)
class EvidencePoint:
    time: float
    readings: Mapping[str, Reading]


@dataclass(frozen=True, slots=True, eq=False)
class StreamView:
    """Times are event times, in epoch seconds. Counts start at zero with the process."""

    name: str
    period: float
    budget_ticks: int
    topology: Topology
    status: Status
    snapshots: int
    """Ticks that had data."""
    rejected: Mapping[str, int]
    """By reason; every reason is present."""
    last_time: float | None
    """Of the last tick that had data."""
    alarms_raised: Mapping[str, int]
    """By detector; every detector is present."""
    open_alarms: tuple[AlarmView, ...]
    recent_alarms: tuple[AlarmView, ...]
    """Those that ended, oldest first."""
    evidence: tuple[EvidencePoint, ...]
    unknown_values: int
    """How many values came under a name that the topology lacks."""
    unknown_names: tuple[str, ...]
    """The first of those names."""
    wrong_clocks: Mapping[str, float]
    """Devices whose samples are dropped, with the seconds by which each is ahead (or, if negative, behind)."""
    coarse_devices: Mapping[str, str] = field(default_factory=dict)
    """Devices that are polled faster than they refresh their counters, with how that shows."""
    silent_ports: tuple[str, ...] = ()
    """Cabled ports that have had no value of late, on routers whose other ports have."""
    mutes: tuple[MuteConfig, ...] = ()
    unit: str = ""
    recent: Recent = field(default_factory=Recent)
    """The latest values of every node and port."""
    start: float = 0.0
    """The time of the monitor's row 0, from which the status counts."""
    forwarding: bool = False
    """The stream only assembles snapshots for another topic, and raises no alarms."""
