"""A recording as the subgraph tests would see it, for fitting."""

from collections import deque
from collections.abc import Iterable

import numpy as np

from topowatch.baseline.learned import Learned
from topowatch.baseline.timing import BLOCK
from topowatch.numerics.arrays import Floats

MOST_VALUES = 20_000_000
MOST_SNAPSHOTS = 50_000
_LEAST_KEPT = 256
_SETTLING = 128
"""Ticks in which the learned baseline's forecasts are still rough."""


def latest_errors(batches: Iterable[tuple[Floats, Floats]], size: int, period: float, baseline: str) -> Floats:
    """The last rows, after the baseline. Batches hold epoch seconds and values; memory does not grow with them."""
    kept: deque[Floats] = deque(maxlen=min(max(MOST_VALUES // size, _LEAST_KEPT), MOST_SNAPSHOTS))
    learned, start, seen = None, 0.0, 0
    for times, values in batches:
        if baseline != "learned":
            kept.extend(values.astype(np.float32))
            continue
        if learned is None:
            learned = Learned(size, period, start := float(times[0]))
        ticks = np.rint((times - start) / period).astype(int)
        cuts = np.flatnonzero((np.diff(ticks) != 1) | (ticks[1:] % BLOCK == 0)) + 1
        for last, rows in zip(ticks[np.append(cuts, 0) - 1].tolist(), np.split(values, cuts), strict=True):
            errors = learned.errors(rows, last + 1).steady
            if (seen := seen + len(rows)) > _SETTLING:
                kept.extend(errors)
    return np.array(kept).reshape(-1, size)
