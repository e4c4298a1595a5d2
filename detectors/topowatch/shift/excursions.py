"""How far each node has held beyond its usual level.

That level is the interval between a quick and a slow running mean, so that neither drift nor the return from a burst
looks like a change. Both means stop short of the window under test. What a window has *held* is its mean, but no
further out than its least extreme value allows.
"""

import numpy as np

from topowatch.numerics.arrays import Floats
from topowatch.numerics.extremes import larger, smaller
from topowatch.numerics.kernels import inline, kernel, scratch
from topowatch.shift.layout import COARSE, LONG, SLACK, STRAIGHT

f = np.float32
ZERO, MISSING, INFINITY = f(0), f(np.nan), f(np.inf)
QUICK_RATE, SLOW_RATE = f(1 / 2), f(1 / 16)
TREND = f(1 / 4)
"""On a steady slope, the middle of the long window is this share of the means' distance beyond the quick one."""
SLACKS = (f(0.65), f(1.3))
"""How far a window's mean may lie beyond its least extreme value, in mean steps. Normal noise seldom needs more."""
FADING_SLACK = f(2)
"""In mean steps. Noise alone makes a window's ends differ by less, nine times in ten."""
FOLLOWING = f(2.6)
"""The means follow a value by up to this many mean steps, and further only if the window after it has held."""
DOUBT_WANDERS, DOUBT_STEPS, DOUBT_FADE = f(4), f(16), f(0.75)
"""Unobserved, a level may stray this many wanders within so many steps. The allowance fades once values are back."""
ONE_MISSING = f(0.866)
"""What a mean of three values is worth beside one of four."""

_TILE = 256
"""Nodes go through this many at a time. Each row of a tile is at a constant offset, so that its loop vectorises."""
_NEWEST, _SECOND, _THIRD, _FOURTH, _LEAVING, _QUICK, _SLOW, _LEVEL, _SIZE = (row * _TILE for row in range(9))


@inline
def _or_zero(value: np.float32) -> np.float32:
    return value if value == value else ZERO


@inline
def _beyond(
    above: np.float32, below: np.float32, fading: np.float32, slack: np.float32, ahead: np.float32
) -> np.float32:
    """A rise by `above`, a fall by `below`, or 0.

    `fading` is the window's oldest value less its newest. A burst that is dying away is judged by where it is heading.
    """
    rise = above - ahead * larger(fading - FADING_SLACK * slack, ZERO)
    fall = below + ahead * larger(-fading - FADING_SLACK * slack, ZERO)
    return rise if rise > ZERO else smaller(fall, ZERO)


@inline
def _move(level: np.float32, value: np.float32, low: np.float32, high: np.float32, reach: np.float32) -> np.float32:
    move = smaller(larger(value - level, smaller(high - level, ZERO) - reach), larger(low - level, ZERO) + reach)
    return move if (value == value) & (low <= high) else ZERO


@kernel
def _test_tile(
    tile: Floats,
    slacks: Floats,
    straights: Floats,
    wanders: Floats,
    doubts: Floats,
    least: np.float32,
    learn: np.float32,
) -> None:
    """Values come in as distances from the quick mean. The two windows' excursions leave in the first two rows, and
    the means' moves in their own."""
    for node in range(min(len(slacks), _TILE)):
        a, b, c, d = tile[_NEWEST + node], tile[_SECOND + node], tile[_THIRD + node], tile[_FOURTH + node]
        old, slow, level, slack = tile[_LEAVING + node], tile[_SLOW + node], tile[_LEVEL + node], slacks[node]
        present = f(a == a) + f(b == b) + f(c == c) + f(d == d)
        mean = (_or_zero(a) + _or_zero(b) + _or_zero(c) + _or_zero(d)) * (f(1 / 4) if present == LONG else f(1 / 3))
        pair, pair_low, pair_high = f(0.5) * (a + b), smaller(a, smaller(b, INFINITY)), larger(a, larger(b, -INFINITY))
        low, high = smaller(c, smaller(d, pair_low)), larger(c, larger(d, pair_high))

        tile[_QUICK + node] = quick = learn * QUICK_RATE * _move(ZERO, old, low, high, FOLLOWING * slack)
        tile[_SLOW + node] = slow_move = learn * SLOW_RATE * _move(slow, old, low, high, FOLLOWING * slack)
        slow += slow_move
        doubt, most = doubts[node], learn * DOUBT_WANDERS * wanders[node]
        doubt = smaller(doubt + most / DOUBT_STEPS, most) if (old != old) & (d != d) else DOUBT_FADE * doubt
        stuck = (abs(a - b - b + c) + abs(b - c - c + d) < straights[node]) & (a != -level)
        # A doubt that has all but faded is dropped, before it becomes a denormal number and slows the loop.
        doubts[node] = doubt = most if stuck else doubt if doubt > f(1e-3) * most else ZERO

        margin, ahead = doubt + least * abs(level), quick + TREND * (quick - slow)
        bottom, top = smaller(ahead, slow) - margin, larger(ahead, slow) + margin
        above, below = smaller(pair, pair_low + SLACKS[0] * slack), larger(pair, pair_high - SLACKS[0] * slack)
        short = _beyond(above - top, below - bottom, b - a, slack, f(LONG - 1))
        above, below = smaller(mean, low + SLACKS[1] * slack), larger(mean, high - SLACKS[1] * slack)
        long = _beyond(above - top, below - bottom, (d if d == d else c) - (a if a == a else b), slack, f(1))
        tile[_NEWEST + node] = short if pair == pair else MISSING
        tile[_SECOND + node] = long if present == LONG else ONE_MISSING * long if present == LONG - 1 else MISSING


@kernel
def _start(steps: Floats, stop: int, levels: Floats) -> None:
    """Give each node without a level its first: the leaving value, as far as the window bears it out."""
    for node in range(levels.shape[1]):
        if levels[0, node] != levels[0, node]:
            low, high, value = np.inf, -np.inf, steps[(stop - LONG - 1) % len(steps), node]
            for step in range(stop - LONG, stop):
                later = steps[step % len(steps), node]
                low, high = later if later < low else low, later if later > high else high
            if low <= high and value == value:
                levels[0, node] = levels[1, node] = min(max(value, low), high)


@kernel
def excursions(
    steps: Floats,
    stop: int,
    levels: Floats,
    doubts: Floats,
    settings: Floats,
    wander: Floats,
    least: float,
    learn: bool,
    out: Floats,
) -> None:
    """Write each node's excursion, in its own units, for each window before step `stop` of a ring.

    `levels` are the quick and the slow mean, which with `learn` take in the value that has just left the long window.
    `least` is the share of its level by which a node must have moved.
    """
    tile, unstarted = scratch(_SIZE), 0
    for start in range(0, len(doubts), _TILE):
        end = min(start + _TILE, len(doubts))
        quicks, slows = levels[0, start:end], levels[1, start:end]
        # Values near 1e12 need float64 until they are centred.
        for age in range(LONG + 1):
            values, centred = steps[(stop - 1 - age) % len(steps), start:end], tile[age * _TILE :]
            for node in range(len(values)):
                centred[node] = values[node] - quicks[node]
        for node in range(len(quicks)):
            tile[_SLOW + node], tile[_LEVEL + node] = slows[node] - quicks[node], quicks[node]
            unstarted += quicks[node] != quicks[node]
        slacks, straights = settings[SLACK, start:end], settings[STRAIGHT, start:end]
        _test_tile(tile, slacks, straights, wander[start:end], doubts[start:end], f(least), f(learn))
        short, long = out[0, start:end], out[1, start:end]
        for node in range(len(short)):
            short[node], long[node] = tile[_NEWEST + node], tile[_SECOND + node]
        for node in range(len(quicks)):
            quicks[node] += tile[_QUICK + node]
            slows[node] += tile[_SLOW + node]
    if unstarted:
        _start(steps, stop, levels)


@kernel
def mean_step(values: Floats, stop: int, least: int, out: Floats) -> None:
    """Each node's mean over the `COARSE` rows of a ring that end a step, if it has `least` values there."""
    start = (stop - COARSE) % len(values)
    rows = values[start : start + COARSE]
    for node in range(len(out)):
        total, count = 0.0, 0.0
        for tick in range(COARSE):
            value = rows[tick, node]
            total, count = total + (value if value == value else 0.0), count + (value == value)
        out[node] = total / count if count >= least else np.nan
