"""Turns each detector's options into its scans. A new detector is added here and in `options.py`."""

from collections.abc import Sequence

from topowatch.baseline.ports import Ports
from topowatch.circuit.scans import circuit_scans
from topowatch.contract.options import Options
from topowatch.contract.scan import Scan
from topowatch.graph.network import Network
from topowatch.options import CircuitScan, LikelihoodRatio, LongestRun, PairCount, PathScan, ShiftScan, SubgraphScan
from topowatch.path.snapshot_scan import SnapshotScan
from topowatch.path.windowed import WindowedPathScan
from topowatch.shift.floods import FloodScan
from topowatch.shift.scan import LevelScan
from topowatch.subgraph.scans import subgraph_scans


def scans_of(
    network: Network, options: Options, learned: bool, budget: float, unit: str = "", ports: Ports | None = None
) -> Sequence[Scan]:
    """`budget` is the ticks from one false alarm to the next."""
    match options:
        case CircuitScan():
            return [] if ports is None else circuit_scans(ports, options, unit)
        case ShiftScan():
            levels = LevelScan(network, options, learned, budget, unit)
            floods = ports is not None and learned and options.sign != "negative" and not options.routes
            return [levels, FloodScan(ports, levels.fine, unit)] if ports and floods else [levels]
        case PathScan():
            return [WindowedPathScan(network, options, learned)]
        case PairCount() | LongestRun() | LikelihoodRatio():
            return [SnapshotScan(network, options, learned)]
        case SubgraphScan():
            return subgraph_scans(network, options, learned)
    raise ValueError(f"{options!r} is not a detector")
