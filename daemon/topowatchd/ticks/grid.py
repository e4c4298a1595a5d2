"""The grid of ticks. Tick k is at k periods after the epoch; a position is a time measured in periods."""

import numpy as np
from numpy.typing import NDArray

UNDECIDED = 0.1
"""This close to halfway between two ticks, a sample goes the same way as the one before it."""


def assign_ticks(positions: NDArray[np.float64], known: NDArray[np.float64]) -> NDArray[np.float64]:
    """The nearest tick to each position of a series, or `known` where that is not NaN.

    Plain rounding would give a device that reports halfway between ticks, with a little jitter, two
    samples in one tick and none in the next. Several series may be laid end to end if each begins with
    a known tick or a NaN position.
    """
    below = np.floor(positions)
    from_half = positions - below - 0.5
    unknown = np.isnan(known)
    up = np.where(unknown, from_half >= 0, known > below)
    follows = unknown & (np.abs(from_half) < UNDECIDED)
    if follows.any():
        follows[0] = False
        follows[1:] &= (np.abs(from_half[:-1]) < 0.25) & (np.abs(np.diff(positions)) < 5)
        up = up[np.maximum.accumulate(np.where(follows, 0, np.arange(len(up))))]
    ticks: NDArray[np.float64] = below + up
    return ticks
