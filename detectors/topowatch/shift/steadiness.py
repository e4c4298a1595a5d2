"""Tells a change of level from a glitch or a fluctuation that several nodes share, by their sum at each step."""

from typing import NamedTuple

import numpy as np

from topowatch.baseline.frame import Frame
from topowatch.numerics.arrays import Floats, Ints
from topowatch.shift.layout import LONG, WINDOWS
from topowatch.shift.levels import Levels

_GLITCH = 3
"""A step that stands this many standard deviations above the rest of its window is left out."""
_STEPS = 16
_TRIMMED = 1.4
"""What leaving out the three largest of that many normal values takes off their root mean square."""
_TOLERATED = 1.3
"""So few steps misjudge a spread by about this factor."""
_MOST_DISCOUNT = 4
"""Noise grows with the level, so a large change must be able to pass however noisy it is."""
_CLEAR = 4.5
"""A change of this many times the sum's recent spread is not one of its fluctuations."""


class Steadiness(NamedTuple):
    share: float
    """Of the nodes' scores, what is left."""
    clear: bool


def steadiness(
    levels: Levels, ticks: Levels, frame: Frame, window: int, sign: float, nodes: Ints, weights: Floats
) -> Steadiness:
    """`levels` is the time scale that was tested, and `ticks` the finest."""
    weights = weights / np.linalg.norm(weights)
    # The sums are in units in which a window's mean is a standard normal score.
    scaled, steps = weights * levels.gains(window, sign > 0, nodes), WINDOWS[window]
    held = float(np.nansum(sign * levels.held[window, nodes] * scaled))
    if not held > 0:
        return Steadiness(1.0, True)
    values = sign * (levels.recent(frame, nodes) - levels.edge(sign, nodes)) * scaled
    *rest, largest = np.sort(np.nansum(values[-steps:], axis=1))
    lasting = np.mean(rest) / held if largest - np.mean(rest) > _GLITCH * np.sqrt(steps) else 1.0

    by_tick, fine = frame.recent(nodes), weights * ticks.gains(WINDOWS.index(LONG), sign > 0, nodes)
    unrest = max(_spread(values) / np.sqrt(steps), _spread(by_tick * fine) / np.sqrt(LONG))
    share = np.clip(lasting, 0, 1) / np.clip(unrest / _TOLERATED, 1, _MOST_DISCOUNT)
    return Steadiness(float(share), held > _CLEAR * _spread(by_tick * scaled))


def _spread(values: Floats) -> float:
    """The standard deviation of the sum over nodes, but for the change itself, which may be a step or a ramp.

    That is read off how the sum bends, as a step makes it do only thrice, or off how it moved before the window.
    """
    bends = np.square(np.nansum(np.diff(values[-_STEPS - 2 :], 2, axis=0), axis=1)) / 6
    earlier = np.square(np.nansum(np.diff(values[:-LONG], axis=0), axis=1)) / 2
    return _TRIMMED * float(np.sqrt(max(np.sort(squares)[:-3].mean() for squares in (bends, earlier))))
