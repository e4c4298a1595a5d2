"""One false-alarm budget, split over the scans of all detectors."""

from collections.abc import Callable, Sequence

import numpy as np

from topowatch.baseline.frame import Frame
from topowatch.budget.sliding import Thresholds
from topowatch.contract.options import Options
from topowatch.contract.scan import Scan
from topowatch.numerics.saved import Saved, SavedArrays, prefixed


class Watch:
    """One scan with its share of the budget, `rate` false alarms a tick."""

    def __init__(self, options: Options, scan: Scan, rate: float, learned: bool, wild: Callable[[], bool]) -> None:
        self.options, self.scan = options, scan
        self.detector, self.name = options.name, f"{options.name}.{scan.name}"
        self.thresholds = Thresholds(scan.tests, rate, learned, wild)
        self._born = np.zeros(1, np.int64)
        self.test_numbers = {test.name: number for number, test in enumerate(scan.tests)}

    def age(self, frame: Frame) -> int:
        """The ticks with data that it has seen."""
        return frame.ticks_with_data - int(self._born[0])

    def start_at(self, frame: Frame) -> None:
        """It joins a stream that has a past."""
        self._born[0] = frame.ticks_with_data

    def state(self) -> SavedArrays:
        own = {"evidence": Saved(self.thresholds.latest), "born": Saved(self._born)}
        return self.scan.state() | prefixed("thresholds", self.thresholds.state()) | own


def split_budget(
    detectors: Sequence[tuple[Options, Sequence[Scan]]], rate: float, learned: bool, wild: Callable[[], bool]
) -> list[Watch]:
    """By the detectors' shares, and within each by its scans'. The most specific scans come first."""
    watches, all_shares = [], sum(options.share for options, _ in detectors)
    for options, scans in detectors:
        unit = rate * options.share / all_shares / (sum(scan.share for scan in scans) or 1)
        watches += [Watch(options, scan, unit * scan.share, learned, wild) for scan in scans]
    return sorted(watches, key=lambda watch: watch.scan.claim)
