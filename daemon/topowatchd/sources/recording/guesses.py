"""What a recording's first values say about it: how often they come, and whether they are counters."""

import numpy as np

from topowatch.numerics.arrays import Doubles, Ints

_ROUND_PERIODS = np.array([0.1, 0.2, 0.25, 0.5, 1, 2, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1800, 3600, 86_400])
_WRAP = 2.0**32
ENOUGH_SAMPLES = 8
"""Of each series, to tell a counter from a load that is rising."""


def usual_step(series: Ints, times: Doubles) -> float | None:
    """The period that the times suggest: their commonest step or, if they jitter, a round one near the median."""
    steps = np.diff(times)[np.diff(series) == 0]
    steps = np.round(steps[steps >= 0.0005], 3)
    if not len(steps):
        return None
    distinct, counts = np.unique(steps, return_counts=True)
    commonest = float(distinct[counts.argmax()])
    if counts.max() > 0.8 * counts[np.abs(distinct / commonest - 1) < 0.4].sum() and counts.max() > len(steps) / 4:
        return commonest
    median = float(np.median(steps))
    nearest = float(_ROUND_PERIODS[np.abs(_ROUND_PERIODS - median).argmin()])
    return nearest if abs(nearest / median - 1) < 0.1 else float(f"{median:.2g}")


def are_counters(series: Ints, values: Doubles, *, must_tell: bool = False) -> bool:
    """They nearly always rise; or they are 32 bits wide, and rise steadily if each fall is taken for a wrap.

    Too few values are no counters, unless the caller `must_tell` from those.
    """
    same = np.diff(series) == 0
    steps = np.diff(values)[same]
    rises, falls = int((steps > 0).sum()), int((steps < 0).sum())
    few = len(steps) < (ENOUGH_SAMPLES - 1) * len(np.unique(series)) or rises + falls < (200 if falls else 50)
    if few and not must_tell:
        return False
    if falls < rises / 10:
        return True
    if few or values.min() < 0 or not _WRAP / 2 < values.max() < _WRAP:
        return False
    # A gauge's falls would read as nearly a full circle, and its rises as nearly none.
    jumps = np.abs(np.diff(np.diff(values) % _WRAP))[same[1:] & same[:-1]]
    return bool(np.mean(jumps > _WRAP / 2) < 0.02)
