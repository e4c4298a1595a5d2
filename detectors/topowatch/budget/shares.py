"""A detector's options, turned into scans with their thresholds."""

from collections.abc import Callable, Sequence

import numpy as np

from topowatch.budget.sliding import Thresholds
from topowatch.contract.scan import Scan
from topowatch.graph.network import Network
from topowatch.numerics.saved import Saved, SavedArrays, prefixed
from topowatch.options import LikelihoodRatio, LongestRun, Options, PairCount, PathScan, SubgraphScan
from topowatch.path.snapshot_scan import SnapshotScan
from topowatch.path.windowed import WindowedPathScan
from topowatch.subgraph.scans import subgraph_scans


class Watch:
    """One scan with its share of the budget, `rate` false alarms a tick."""

    def __init__(self, detector: str, scan: Scan, rate: float, learned: bool, wild: Callable[[], bool]) -> None:
        self.detector, self.scan, self.name = detector, scan, f"{detector}.{scan.name}"
        self.thresholds = Thresholds(scan.tests, rate, learned, wild)
        self.evidence = np.full(len(scan.tests), np.nan)
        """Each test's evidence at its last look."""
        self.strides = np.array([test.stride for test in scan.tests])
        self.test_numbers = {test.name: number for number, test in enumerate(scan.tests)}

    def state(self) -> SavedArrays:
        slots = self.scan.state() | prefixed("thresholds", self.thresholds.state()) | {"evidence": Saved(self.evidence)}
        return prefixed(self.name, slots)


def _scans(network: Network, options: Options, learned: bool) -> Sequence[Scan]:
    match options:
        case PathScan():
            return [WindowedPathScan(network, options, learned)]
        case PairCount() | LongestRun() | LikelihoodRatio():
            return [SnapshotScan(network, options, learned)]
        case SubgraphScan():
            return subgraph_scans(network, options, learned)
    raise ValueError(f"{options!r} is not a detector")


def build_watches(
    network: Network, detectors: Sequence[Options], rate: float, learned: bool, wild: Callable[[], bool]
) -> list[Watch]:
    """Split one budget over all scans of all detectors. The most specific scans come first."""
    watches = []
    for options in detectors:
        scans = _scans(network, options, learned)
        unit = rate * options.share / sum(other.share for other in detectors) / sum(scan.share for scan in scans)
        watches += [Watch(options.name, scan, unit * scan.share, learned, wild) for scan in scans]
    return sorted(watches, key=lambda watch: watch.scan.rank)
