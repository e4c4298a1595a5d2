"""Turns each detector's options into its scans. A new detector is added here and in `options.py`."""

from collections.abc import Sequence

from topowatch.contract.options import Options
from topowatch.contract.scan import Scan
from topowatch.graph.network import Network
from topowatch.options import LikelihoodRatio, LongestRun, PairCount, PathScan, ShiftScan, SubgraphScan
from topowatch.path.snapshot_scan import SnapshotScan
from topowatch.path.windowed import WindowedPathScan
from topowatch.shift.scan import LevelScan
from topowatch.subgraph.scans import subgraph_scans


def scans_of(network: Network, options: Options, learned: bool, budget: float, unit: str = "") -> Sequence[Scan]:
    """`budget` is the ticks from one false alarm to the next."""
    match options:
        case ShiftScan():
            return [LevelScan(network, options, learned, budget, unit)]
        case PathScan():
            return [WindowedPathScan(network, options, learned)]
        case PairCount() | LongestRun() | LikelihoodRatio():
            return [SnapshotScan(network, options, learned)]
        case SubgraphScan():
            return subgraph_scans(network, options, learned)
    raise ValueError(f"{options!r} is not a detector")
