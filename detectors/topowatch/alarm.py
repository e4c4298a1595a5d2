"""What a monitor reports: alarms as they start and end, and how it is doing."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

Kind = Literal["down", "flapping", "loss", "errors", "split", "surge", "drop", "correlation", "coupling"]
KINDS: tuple[Kind, ...] = get_args(Kind)
Severity = Literal["warning", "critical"]
Ending = Literal["recovered", "new normal", "superseded", "muted", "no data", "reconfigured"]
Sight = Literal["watching", "learning", "idle", "blind"]
"""An idle detector has data in which nothing varies, so that there is nothing for it to find."""


@dataclass(frozen=True, slots=True)
class Effect:
    """One of the changes that an alarm explains, in the signal's own units."""

    name: str
    before: float
    now: float
    measure: Literal["level", "swing", "loss", "errors", "discards"] = "level"
    """A swing is the mean change from one tick to the next. Errors and discards are packets a second."""


@dataclass(frozen=True, slots=True)
class Alarm:
    """One incident, reported when it fires and again, under the same `id`, when it resolves."""

    id: str
    state: Literal["firing", "resolved"]
    detector: str
    """The one whose test passed its threshold."""
    tick: int
    """The zero-based row at which this was decided."""
    since: int
    """The row at which the evidence for the incident begins."""
    nodes: tuple[Hashable, ...]
    links: tuple[tuple[Hashable, Hashable], ...]
    evidence: float
    """Minus the natural log of the Bonferroni-corrected p-value."""
    threshold: float
    observed: float
    usual: float
    summary: str
    ending: Ending | None = None
    """Why a resolved alarm ended."""
    kind: Kind = field(kw_only=True)
    at: tuple[Hashable, ...] = field(kw_only=True)
    """Where the cause is: routers if the signals are on links, and otherwise nodes."""
    interfaces: tuple[str, ...] = field(default=(), kw_only=True)
    """The ports at fault."""
    severity: Severity = field(kw_only=True)
    effects: tuple[Effect, ...] = field(kw_only=True)
    """The largest first."""
    detail: str = field(kw_only=True)
    """The statistics behind the summary."""


@dataclass(frozen=True, slots=True)
class DeadCable:
    """A cable that is down, whether or not an alarm is still open for it."""

    at: tuple[str, str]
    interfaces: tuple[str, ...]
    since: int


@dataclass(frozen=True, slots=True)
class Reading:
    """A detector's test that is closest to firing, as of its last look."""

    evidence: float
    threshold: float


@dataclass(frozen=True, slots=True)
class Readiness:
    """Whether one detector could raise an alarm now, and if not, why."""

    sight: Sight
    reason: str = ""

    @property
    def ready(self) -> bool:
        return self.sight in ("watching", "idle")


@dataclass(frozen=True, slots=True)
class Status:
    """Whether all of a monitor's detectors could raise an alarm now, and if not, why."""

    ready: bool
    reason: str
    """Empty when ready."""
    learned_ticks: int
    missing_share: float
    """The share of values that did not come in the last few ticks, on nodes that are not muted."""
    readings: Mapping[str, Reading]
    """One for each detector, by name."""
    warm_up_ticks: int = 0
    """The learned ticks by which a stream with enough data is ready."""
    capped: tuple[str, ...] = ()
    """Detectors whose last search hit its cap on work, and may have missed something."""
    detectors: Mapping[str, Readiness] = field(default_factory=dict)
    down: tuple[DeadCable, ...] = ()
