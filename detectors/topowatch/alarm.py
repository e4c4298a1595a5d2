"""What a monitor reports: alarms as they start and end, and how it is doing."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Literal

Ending = Literal["recovered", "new normal", "muted", "no data", "reconfigured"]


@dataclass(frozen=True, slots=True)
class Alarm:
    """One incident, reported when it fires and again, under the same `id`, when it resolves."""

    id: str
    state: Literal["firing", "resolved"]
    detector: str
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


@dataclass(frozen=True, slots=True)
class Reading:
    """A detector's test that is closest to firing, as of its last look."""

    evidence: float
    threshold: float


@dataclass(frozen=True, slots=True)
class Status:
    """Whether a monitor could raise an alarm now, and if not, why."""

    ready: bool
    reason: str
    """Empty when ready."""
    learned_ticks: int
    missing_share: float
    """The share of nodes without a usable value over the last few ticks."""
    readings: Mapping[str, Reading]
    """One for each detector, by name."""
    warm_up_ticks: int = 0
    """The learned ticks by which a stream with enough data is ready."""
    capped: tuple[str, ...] = ()
    """Detectors whose last search hit its cap on work, and may have missed something."""
