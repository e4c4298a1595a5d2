"""Quantities that hardly move whatever the traffic does, such as a router's balance, each against its own past."""

from typing import Literal

import numpy as np

from topowatch.numerics.arrays import Bools, Floats, Ints
from topowatch.numerics.kernels import inline, kernel
from topowatch.numerics.saved import Saved

# Rows of the state. The first four are the last values that came, newest first, and the next four their ticks.
_TICKS = 4
COUNT, USUAL, SPREAD, FORMER = range(8, 12)
"""FORMER is what was usual before the last new normal."""
_RECORDS, _PEAKS = 12, 14
"""Each for two values and for four: the largest excursion that came to nothing, and the one under way."""
SIZE, BACK, LASTED, FOLLOWED = range(16, 20)
"""While reported: the signed excursion, the values since it was last seen, those since it began, and the last tick at
which an alarm asked about it. SIZE is 0 otherwise."""
_ROWS = 20

READY = 12
"""Values. The bar is three times as high then, and falls as the history grows."""
_YOUTH = 24.0
_SPREADS = (6.0, 3.0)
"""Two values in a row, or four, must be this many standard deviations off. Noise does neither once in 10^11."""
_BEYOND_RECORD, _RECORD_FADE = 1.5, 1 - 1 / 8192
_MEMORY = 512.0
_LEFT = 1 / 3
"""An excursion has ended when less than this share of it is left."""
_TURN = 1 / 4
_BRIEF = 4
"""One that was reported for no more values than this, calm apart, may have been a mistake, and raises the bar."""
_ABANDONED = 256
"""Ticks after which an excursion that no alarm follows is the new normal."""


@inline
def _learn(state: Floats, unit: int, value: float, least: float) -> None:
    rate, limit = max(1 / (state[COUNT, unit] - 2), 1 / _MEMORY), 4 * state[SPREAD, unit] + least / 4
    off = min(max(value - state[USUAL, unit], -limit), limit)
    state[USUAL, unit] += rate * off
    state[SPREAD, unit] += rate * (1.25 * abs(off) - state[SPREAD, unit])


@inline
def _follow(state: Floats, unit: int, tick: int, calm: int) -> None:
    size, off = state[SIZE, unit], state[0, unit] - state[USUAL, unit]
    state[BACK, unit] = state[BACK, unit] + 1 if off / size < _LEFT else 0
    state[LASTED, unit] += 1
    if min(off / size, (state[1, unit] - state[USUAL, unit]) / size) > 1:
        state[SIZE, unit] = size * min(off / size, (state[1, unit] - state[USUAL, unit]) / size)
    if state[BACK, unit] >= calm:
        for window in range(2):
            mistaken = state[LASTED, unit] <= _BRIEF + calm
            state[_RECORDS + window, unit] = max(
                state[_RECORDS + window, unit], state[_PEAKS + window, unit] * mistaken
            )
            state[_PEAKS + window, unit] = 0
        state[SIZE, unit] = 0
    elif tick - state[FOLLOWED, unit] > _ABANDONED:
        state[FORMER, unit], state[USUAL, unit], state[SIZE, unit] = state[USUAL, unit], state[0, unit], 0
        state[_PEAKS, unit] = state[_PEAKS + 1, unit] = 0


@kernel
def _advance(
    values: Floats,
    tick: int,
    least: float,
    haste: float,
    of_usual: float,
    both_ways: bool,
    calm: int,
    state: Floats,
    ratios: Floats,
) -> bool:
    """Writes each unreported excursion over its bar. Returns whether some newest value is over the higher bar."""
    suspicious = False
    for unit in range(len(values)):
        ratios[unit], value = 0, values[unit]
        if value != value:
            continue
        leaving = state[3, unit]
        for row in range(3, 0, -1):
            state[row, unit], state[_TICKS + row, unit] = state[row - 1, unit], state[_TICKS + row - 1, unit]
        state[0, unit], state[_TICKS, unit] = value, tick
        state[COUNT, unit] = count = state[COUNT, unit] + 1
        if count <= 4:
            a, b, c, d = state[0, unit], state[1, unit], state[2, unit], state[3, unit]
            low, high = max(min(a, b), min(c, d)), min(max(a, b), max(c, d))
            state[USUAL, unit], state[SPREAD, unit] = (low + high) / 2, abs(high - low)
            continue
        if state[SIZE, unit]:
            _follow(state, unit, tick, calm)
            continue
        _learn(state, unit, leaving, least)
        usual, former = state[USUAL, unit], state[FORMER, unit]
        if max(abs(value - former), abs(state[1, unit] - former)) < _LEFT * abs(usual - former):
            state[USUAL, unit], state[FORMER, unit] = former, np.nan
            continue
        sign = -1.0 if both_ways and value < usual else 1.0
        held = min(sign * (value - usual), sign * (state[1, unit] - usual))
        for window in range(2):
            if window:
                held = min(held, sign * (state[2, unit] - usual), sign * (state[3, unit] - usual))
            record, peak = _RECORD_FADE * state[_RECORDS + window, unit], state[_PEAKS + window, unit]
            if held <= 0:
                record, peak = max(record, peak), 0.0
            state[_RECORDS + window, unit], state[_PEAKS + window, unit] = record, max(peak, held)
            noise = _SPREADS[window] * state[SPREAD, unit] * (1 + _YOUTH / count)
            bar = max(least * (1 if window else haste), noise, _BEYOND_RECORD * record) + of_usual * abs(usual)
            if count >= READY:
                ratios[unit] = max(ratios[unit], held / bar)
                suspicious |= sign * (value - usual) > bar and (not window or held > 0)
    return suspicious


class Gauge:
    """One quantity for each port or router. A change must be at least `least`, plus `of_usual` times the usual value,
    over four values; or `haste` times `least` over two.

    It has ended after `calm` values in a row that are back. The gauge goes by the values that come, so a device that
    reports seldom is judged as one that reports at every tick.
    """

    def __init__(
        self, size: int, least: float, of_usual: float = 0.0, both_ways: bool = False, calm: int = 3, haste: float = 2.0
    ) -> None:
        self._rules = (least, haste, of_usual, both_ways, calm)
        self.rows, self.ratios = np.zeros((_ROWS, size)), np.zeros(size)
        self.rows[FORMER] = np.nan
        self.suspicious = False

    def advance(self, values: Floats, tick: int) -> None:
        self.suspicious = _advance(values, tick, *self._rules, self.rows, self.ratios)

    @property
    def ready(self) -> Bools:
        ready: Bools = self.rows[COUNT] >= READY
        return ready

    def now(self, units: Ints | int) -> Floats:
        return np.asarray(self.rows[0, units])

    def usual(self, units: Ints | int | slice) -> Floats:
        return np.asarray(self.rows[USUAL, units])

    def span(self, unit: int, tick: int) -> int:
        """The ticks for which an excursion has lasted."""
        offs = (self.rows[:4, unit] - self.rows[USUAL, unit]) / (self.rows[0, unit] - self.rows[USUAL, unit])
        return int(tick - self.rows[_TICKS + max(np.cumprod(offs > _LEFT).sum() - 1, 0), unit]) + 1

    def report(self, units: Ints, tick: int) -> None:
        rows = self.rows
        rows[SIZE, units] = rows[0, units] - rows[USUAL, units]
        rows[BACK, units] = rows[LASTED, units] = self.ratios[units] = 0
        rows[FOLLOWED, units] = tick

    def left(self, units: Ints, tick: int) -> Floats:
        """The size of each excursion that still lasts, and otherwise 0."""
        self.rows[FOLLOWED, units] = tick
        return np.asarray(np.abs(self.rows[SIZE, units]))

    def turning(self, units: Ints) -> bool:
        """Whether one of them has just come back, or taken a long step on the way."""
        rows = self.rows[:, units[self.rows[SIZE, units] != 0]]
        return bool(((rows[BACK] == 1) | ((rows[1] - rows[0]) / rows[SIZE] > _TURN)).any())

    def forget(self, units: Ints) -> None:
        """If they are still off, they will be reported again."""
        self.rows[SIZE, units] = 0

    def silent(self, units: Ints, tick: int) -> float:
        """The ticks since any of them had a value."""
        return float(tick - self.rows[_TICKS, units].max(initial=0))

    def accept(self, units: Ints) -> None:
        """What they read now is the new normal. A return to the old one raises nothing."""
        rows, units = self.rows, units[self.rows[SIZE, units] != 0]
        rows[FORMER, units], rows[USUAL, units] = rows[USUAL, units], np.median(rows[:4, units], axis=0)
        rows[SIZE, units] = rows[_PEAKS, units] = rows[_PEAKS + 1, units] = 0

    def saved(self, per: Literal["port", "router"]) -> Saved:
        return Saved(self.rows, per)
