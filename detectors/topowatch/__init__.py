"""Graph-signal change detection: graphs and arrays in, alarms out."""

from typing import TYPE_CHECKING

from topowatch.alarm import Alarm, DeadCable, Effect, Readiness, Reading, Status
from topowatch.graph.cabling import Cabling
from topowatch.options import (
    CircuitScan,
    LikelihoodRatio,
    LongestRun,
    Mute,
    PairCount,
    PathScan,
    ShiftScan,
    SubgraphScan,
    Suspect,
)

if TYPE_CHECKING:
    from topowatch.monitor import Monitor

__all__ = [
    "Alarm",
    "Cabling",
    "CircuitScan",
    "DeadCable",
    "Effect",
    "LikelihoodRatio",
    "LongestRun",
    "Monitor",
    "Mute",
    "PairCount",
    "PathScan",
    "Readiness",
    "Reading",
    "ShiftScan",
    "Status",
    "SubgraphScan",
    "Suspect",
]


def __getattr__(name: str) -> object:
    # Reading a config needs the options only, and should not wait for numba to load.
    if name == "Monitor":
        from topowatch.monitor import Monitor

        return Monitor
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
