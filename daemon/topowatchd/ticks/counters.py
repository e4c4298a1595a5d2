"""What each series adds to each tick: a gauge its value, and a counter its increase, through wraps and resets."""

import numpy as np

from topowatch.numerics.arrays import Bools, Doubles, Ints
from topowatch.numerics.kernels import exact
from topowatchd.ticks.grid import MEMORY, tick_of

TIME, TICK, VALUE, REST, RATE = range(5)
"""Of each series' last sample. RATE is the last above zero, were every fall a wrap."""
_PLAUSIBLE_SURGE = 10.0
"""A fall is a wrap only if the rate this implies is at most so many times the rate before it."""
_tick_of = exact(tick_of)


@exact
def _increase(last: Doubles, value: float, rest: float, seconds: float, gap: bool) -> float:
    """NaN after a reset, and after a gap in which a 32-bit counter may have come full circle."""
    increase, before = (value - last[VALUE]) + (rest - last[REST]), last[RATE]
    modulus = 2.0**32 if last[VALUE] < 2.0**32 else 2.0**64
    fell = increase < 0
    if fell:
        increase = (modulus - last[VALUE] if last[VALUE] > 0 else np.nan) + value + (rest - last[REST])
    if increase > 0:
        # A reset beyond doubt must not make the next fall look plausible.
        last[RATE] = increase / seconds if increase < 2.0**63 else np.nan
    if fell and not 0 < increase <= _PLAUSIBLE_SURGE * before * seconds:
        return np.nan
    return np.nan if gap and value < modulus < 1.1 * before * seconds else increase


@exact
def add_up(
    firsts: Ints,
    times: Doubles,
    values: Doubles,
    rests: Doubles,
    numbers: Ints,
    counter: Bools,
    state: Doubles,
    period: float,
    first_tick: int,
    amounts: Doubles,
    weights: Doubles,
) -> tuple[int, int, int]:
    """Take rows in time order. Column c of row r is a sample of the series `numbers[firsts[r] + c]`, if that is not -1.

    Adds to the series' amount and weight at its tick: seconds for a counter, and samples for a gauge. Weights are NaN
    where no sample has come. Values that are used become NaN; those that stay belong to later ticks. Returns the
    number of samples that contradict another of the same time, and the row and column of one.
    """
    conflicts, conflict_row, conflict_column = 0, 0, 0
    for row in range(len(times)):
        time = times[row]
        for column in range(values.shape[1]):
            value, series = values[row, column], numbers[firsts[row] + column]
            if value != value:
                continue
            last, rest = state[series], rests[row] if len(rests) else 0.0
            tick = _tick_of(time / period, last[TIME] / period, last[TICK])
            if series >= 0 and tick - first_tick >= len(amounts):
                continue
            values[row, column], at, seconds = np.nan, tick - first_tick, time - last[TIME]
            if series < 0 or at < 0:
                continue
            if seconds <= 0:
                # Two collectors that stamp whole seconds read a little apart.
                leeway = max(last[RATE] * period, 1e-3 * value) if counter[series] else 0.0
                if abs(value - last[VALUE]) > leeway:
                    conflicts, conflict_row, conflict_column = conflicts + 1, row, column
                continue
            amount, weight = value, 1.0
            if counter[series] and not tick - last[TICK] <= MEMORY:
                amount, last[RATE] = np.nan, np.nan
            elif counter[series] and value < last[VALUE] and seconds < period / 2 and last[VALUE] < 1.01 * value:
                continue  # another collector read it first, and stamped it later
            elif counter[series]:
                amount, weight = _increase(last, value, rest, seconds, tick - last[TICK] > 1), seconds
            last[TIME], last[TICK], last[VALUE], last[REST] = time, tick, value, rest
            if weights[at, series] != weights[at, series]:
                amounts[at, series] = weights[at, series] = 0
            if amount == amount:
                amounts[at, series] += amount
                weights[at, series] += weight
    return conflicts, conflict_row, conflict_column
