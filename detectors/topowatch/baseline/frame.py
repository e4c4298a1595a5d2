"""What a scan is given: the last raw values, and how far the baseline's forecasts were off."""

import numpy as np

from topowatch.baseline.model import Baseline, Errors
from topowatch.baseline.ports import Ports
from topowatch.baseline.timing import BLOCK, RECENT
from topowatch.graph.network import NO_NODES
from topowatch.numerics.arrays import Floats, Ints, aligned
from topowatch.numerics.kernels import kernel
from topowatch.numerics.saved import Saved, SavedArrays

_LARGEST = 1e30
"""Anything beyond this is no measurement, and counts as missing."""
_TICK, _FORECAST, _WITH_DATA, _LAST_WITH_DATA = range(4)


@kernel
def _admit(values: Floats, tick: int, counters: Ints) -> None:
    """Make infinities missing in a tick's row, and count the tick if it has data."""
    row, present = values[tick % len(values)], 0
    for node in range(len(row)):
        present += abs(row[node]) < _LARGEST
    if present < len(row):
        for node in range(len(row)):
            row[node] = row[node] if abs(row[node]) < _LARGEST else np.nan
    if present:
        counters[_WITH_DATA] += 1
        counters[_LAST_WITH_DATA] = tick + 1


class Frame:
    """One stream's recent past, moved on in place. The row of tick `t` is `values[t % RECENT]`; NaN is missing."""

    def __init__(self, size: int, baseline: Baseline, ports: Ports | None = None) -> None:
        self.baseline, self.ports = baseline, ports
        self.values = aligned((RECENT, size), np.nan, float)
        self.tick = 0
        """The number of the next row."""
        self.muted = NO_NODES
        """The nodes that were muted in the last row, and so are missing."""
        self._errors = aligned((2, BLOCK, size), np.nan)
        self._counters = np.zeros(4, np.int64)

    @property
    def ticks_with_data(self) -> int:
        return int(self._counters[_WITH_DATA])

    @property
    def silent_ticks(self) -> int:
        """The ticks since the last one that had data."""
        return self.tick - int(self._counters[_LAST_WITH_DATA])

    def add(self, row: Floats, muted: Ints = NO_NODES) -> None:
        place = self.tick % RECENT
        self.values[place] = row
        self.muted = muted
        if len(muted):
            self.values[place, muted] = np.nan
        _admit(self.values, self.tick, self._counters)
        self.tick += 1

    def skip(self, ticks: int) -> None:
        """Pass over ticks without data, when all that is kept is missing already."""
        self.tick += ticks
        if ticks:
            self._counters[_FORECAST] = self.tick // BLOCK * BLOCK

    def recent(self, nodes: Ints | slice, ticks: int = RECENT) -> Floats:
        """A copy of these nodes' last values, oldest first."""
        rows = np.arange(self.tick - ticks, self.tick) % RECENT
        return self.values[rows, nodes] if isinstance(nodes, slice) else self.values[rows[:, None], nodes]

    def forecast(self, held: Ints) -> None:
        """Bring the errors up to date. The `held` nodes are in an incident."""
        start = max(int(self._counters[_FORECAST]), (self.tick - 1) // BLOCK * BLOCK)
        self._counters[_FORECAST] = self.tick
        if self.tick % RECENT == 0:
            self.baseline.restart_spoiled(self.recent)
        self.baseline.hold(held, self.recent)
        rows = self.values[start % RECENT : (self.tick - 1) % RECENT + 1]
        self.baseline.forecast(rows, self.tick, self.errors(self.tick - start))

    def errors(self, ticks: int) -> Errors:
        """Those of the last ticks, which must be in the latest block."""
        stop = (self.tick - 1) % BLOCK + 1
        return Errors(self._errors[0, stop - ticks : stop], self._errors[1, stop - ticks : stop])

    def state(self) -> SavedArrays:
        self._counters[_TICK] = self.tick
        return {
            "counters": Saved(self._counters),
            "values": Saved(self.values, "node"),
            "errors": Saved(self._errors, "node"),
        }

    def restored(self) -> None:
        self.tick = int(self._counters[_TICK])
