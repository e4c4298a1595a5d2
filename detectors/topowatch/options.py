"""Every option of the statistics, declared once for Python and for config files. Imports no kernels."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, get_args

from msgspec import Struct

from topowatch.circuit.options import CircuitScan
from topowatch.contract.options import Options
from topowatch.graph.network import Network
from topowatch.path.options import LikelihoodRatio, LongestRun, PairCount, PathScan
from topowatch.shift.options import ShiftScan
from topowatch.subgraph.hypothesis import Suspect
from topowatch.subgraph.options import SubgraphScan

if TYPE_CHECKING:
    import networkx as nx

__all__ = [
    "CircuitScan",
    "LikelihoodRatio",
    "LongestRun",
    "Options",
    "PairCount",
    "PathScan",
    "ShiftScan",
    "SubgraphScan",
    "Suspect",
]

DetectorOptions = CircuitScan | ShiftScan | PathScan | PairCount | LongestRun | LikelihoodRatio | SubgraphScan
DEFAULT_DETECTORS = ("shift", "path", "subgraph")
LINK_DETECTORS = ("circuit", *DEFAULT_DETECTORS)
BASELINES = ("learned", "standard-normal")


class Mute(Struct, frozen=True, kw_only=True):
    """Nodes and links that neither alarm nor train, from row `start` up to row `stop`.

    With `every`, the same again after each so many rows.
    """

    nodes: Sequence[Any] = ()
    links: Sequence[tuple[Any, Any]] = ()
    ports: Sequence[str] = ()
    """With signals on links: ports whose own faults raise nothing, such as those that are not in the cabling."""
    start: int | None = None
    stop: int | None = None
    every: float | None = None
    reason: str = ""

    def __post_init__(self) -> None:
        if self.every is not None and (self.start is None or self.stop is None or not self.every >= 1):
            raise ValueError("a mute that recurs needs a start, a stop, and at least one row for `every`")


def resolve_detectors(detectors: Sequence[str | DetectorOptions]) -> list[Options]:
    """Turn names into default options."""
    named = {str(kind.__struct_config__.tag): kind for kind in get_args(DetectorOptions)}
    resolved: list[Options] = []
    for detector in [detectors] if isinstance(detectors, str) else detectors:
        if not isinstance(detector, Options) and detector not in named:
            raise ValueError(f"unknown detector {detector!r}; choose from {', '.join(named)}")
        options = detector if isinstance(detector, Options) else named[detector]()
        if any(options.name == other.name for other in resolved):
            raise ValueError(f"detector {options.name!r} is listed twice")
        resolved.append(options)
    if not resolved:
        raise ValueError(f"no detector is listed; choose from {', '.join(named)}")
    return resolved


def checked_detectors(
    network: Network, detectors: Sequence[str | DetectorOptions], baseline: str, on_links: bool = False
) -> list[Options]:
    if baseline not in BASELINES:
        raise ValueError(f"unknown baseline {baseline!r}; choose from {', '.join(BASELINES)}")
    resolved = resolve_detectors(detectors)
    for options in resolved:
        if isinstance(options, CircuitScan) and not on_links:
            raise ValueError("the circuit detector needs signals on links")
        options.check(network, learned=baseline == "learned")
    return [options.for_links() for options in resolved] if on_links else resolved


def validate(
    graph: "nx.Graph[Any] | Network", detectors: Sequence[str | DetectorOptions], baseline: str, on_links: bool = False
) -> None:
    """Raise the ValueError that a monitor with these options would."""
    checked_detectors(Network.of(graph), detectors, baseline, on_links)


def describe(graph: "nx.Graph[Any]", detectors: Sequence[str | DetectorOptions]) -> list[str]:
    """What will be tested, a line for each detector."""
    network = Network(graph)
    return [f"{options.name}: {options.describe(network)}" for options in resolve_detectors(detectors)]
