"""The learned baseline's loop: forecast each node, and scale the error.

A node without memory is forecast by its mean level, and one with memory by its last value and drift. A node
with normal tails is scaled by its long-run error; one with heavy tails by its last few errors, and clipped hard.
Both choices slide, so clean data loses next to no power. Every update is bounded, so no glitch spoils an estimate.
"""

import numpy as np

from topowatch.numerics.arrays import Floats, Ints
from topowatch.numerics.kernels import inline, kernel, scratch

# Rows of the state. Sizes are mean absolute values, whose squares would overflow float32.
COUNT, STEP, DRIFT, FAST, SLOW, TAILS, STEP_SIZE, WANDER, WANDER_FAST, HELD = range(10)
CYCLES = (10, 13)
"""For the day and the week, three rows each: the profile's value now, and the two sums that say how well it fits."""
FIELDS = 16
LANES = 256
"""Nodes go through a block of ticks this many at a time, so that their state stays in the first-level cache."""
# A tile holds the state's rows and these, end to end. Constant offsets let the compiler vectorise.
CHANGE, OFFSET, CYCLE = range(FIELDS, FIELDS + 3)

f = np.float32
ZERO, ONE, TINY, MISSING = f(0), f(1), f(1e-30), f(np.nan)
SIGMA = f(1.2533)
"""A normal variable's standard deviation over its mean absolute value."""
SETTLE = f(12)
"""Values that a node needs before its errors are used."""
MEMORY = f(1024)


@inline
def _clip(value: np.float32, limit: np.float32) -> np.float32:
    value = value if value < limit else limit
    return value if value > -limit else -limit


@inline
def _least(a: np.float32, b: np.float32) -> np.float32:
    return a if a < b else b


@inline
def _most(a: np.float32, b: np.float32) -> np.float32:
    return a if a > b else b


@inline
def _memory(step_size: np.float32, wander: np.float32) -> np.float32:
    """From 0 to 1 as the lag-one autocorrelation, read off the size of steps, goes from 0.12 to 0.62."""
    ratio = _least(step_size / (wander + TINY), f(2))
    return _least(_most(f(1.76) - ratio * ratio, ZERO), ONE)


@inline
def _track(size: np.float32, value: np.float32, limit: np.float32, rate: np.float32) -> np.float32:
    return size + rate * ((_least(value, f(5) * limit) if limit > ZERO else value) - size)


@kernel
def _advance(tile: Floats, locals_out: Floats, steady_out: Floats) -> tuple[int, int]:
    """One tick for a tile. OFFSET comes in as the distance from the level, and leaves as the level's move."""
    usable_nodes, far_nodes = np.int32(0), np.int32(0)
    for lane in range(min(len(locals_out), LANES)):
        change, offset = tile[CHANGE * LANES + lane], tile[OFFSET * LANES + lane]
        count, step, drift = tile[COUNT * LANES + lane], tile[STEP * LANES + lane], tile[DRIFT * LANES + lane]
        fast, slow, tails = tile[FAST * LANES + lane], tile[SLOW * LANES + lane], tile[TAILS * LANES + lane]
        step_size, wander = tile[STEP_SIZE * LANES + lane], tile[WANDER * LANES + lane]
        wander_fast, free = tile[WANDER_FAST * LANES + lane], ONE - tile[HELD * LANES + lane]

        # A flat stretch or a straight line is a stuck sensor or a filled gap, not a measurement.
        usable = abs(change - step) > _least(f(0.1) * abs(change), f(0.002) * slow)
        tile[STEP * LANES + lane] = change if change == change else step
        change, offset = (change, offset) if usable else (ZERO, ZERO)
        rate = ONE / (count + ONE) if usable else ZERO

        # After a shift in level every node is forecast by its last value, until the level has caught up.
        memory = _memory(step_size, _most(wander, f(0.6) * wander_fast))
        shifted = memory - _memory(step_size, wander)
        error = offset + memory * (change - drift - offset) - tile[CYCLE * LANES + lane]
        size = abs(error)

        heavy = _most(_least((tails - f(1.06)) * f(7), ONE), f(0.8) * memory)
        steady = error / (SIGMA * slow * (ONE + f(0.414) * shifted * shifted) + TINY)
        local = error / (SIGMA * (slow + f(0.9) * heavy * (fast - slow)) + TINY)
        settled = usable & (count >= SETTLE)
        plausible = settled & (size < f(10) * _most(fast, slow))
        locals_out[lane] = (
            _clip(local, f(3) - f(2) * heavy - _least(_most(tails - f(1.2), ZERO), f(0.5))) if plausible else MISSING
        )
        steady_out[lane] = _clip(steady, f(5)) if plausible else MISSING
        usable_nodes = np.int32(usable_nodes + np.int32(settled))
        far_nodes = np.int32(far_nodes + np.int32(settled & (abs(steady) > f(2))))

        quick, long_rate = ONE if usable else ZERO, rate * free
        wide = _most(wander, wander_fast)
        tile[CYCLE * LANES + lane] = error if settled & (free > ZERO) else MISSING
        tile[OFFSET * LANES + lane] = _clip(offset, f(5) * wide) * _most(rate, quick * f(1 / 128))
        tile[DRIFT * LANES + lane] = drift + quick * f(1 / 32) * _clip(change - drift, f(2) * fast)
        tile[WANDER_FAST * LANES + lane] = _track(wander_fast, abs(offset), wide, _most(rate, quick * f(1 / 16)))
        tile[WANDER * LANES + lane] = _track(wander, abs(offset), wander, long_rate)
        tile[STEP_SIZE * LANES + lane] = _track(step_size, abs(change), step_size, long_rate)
        tile[TAILS * LANES + lane] = tails + long_rate * ((_least(steady * steady, f(16)) if settled else ONE) - tails)
        fast = _track(fast, size, _most(fast, slow), _most(rate, quick * f(1 / 8)))
        slow = _track(slow, size, slow if count >= SETTLE else ZERO, long_rate)
        tile[FAST * LANES + lane], tile[SLOW * LANES + lane] = fast, slow

        # When the scale has moved by more than an order of magnitude, the long memory only holds it back.
        unmoored = (fast > f(16) * slow) | (slow > f(16) * fast)
        tile[COUNT * LANES + lane] = _least(count + quick, SETTLE if unmoored & (free > ZERO) else MEMORY)
    return int(usable_nodes), int(far_nodes)


@inline
def _gain(fit: np.float32, power: np.float32) -> np.float32:
    """How far to trust a profile: its regression coefficient, less what chance would give."""
    return _least(_most((fit - f(2) * np.sqrt(power)) / (power + f(4)), ZERO), ONE)


@kernel
def _recall(tile: Floats, profile: Floats, cycle: int, entering: bool) -> None:
    """Add a profile's forecast to CYCLE. Its value is read once per slot, so that it only tells of earlier cycles."""
    recalled, fit = tile[cycle * LANES :], tile[(cycle + 1) * LANES :]
    power, total = tile[(cycle + 2) * LANES :], tile[CYCLE * LANES :]
    if entering:
        for lane in range(len(profile)):
            recalled[lane] = profile[lane]
    for lane in range(len(profile)):
        total[lane] += _gain(fit[lane], power[lane]) * recalled[lane]


@kernel
def _memorise(tile: Floats, profile: Floats, cycle: int, rate: np.float32) -> None:
    """Teach a profile the error that would have been left without it. CYCLE holds the error with it."""
    recalled, fit = tile[cycle * LANES :], tile[(cycle + 1) * LANES :]
    power, errors, slow = tile[(cycle + 2) * LANES :], tile[CYCLE * LANES :], tile[SLOW * LANES :]
    for lane in range(len(profile)):
        weight, error = (ONE, errors[lane]) if errors[lane] == errors[lane] else (ZERO, ZERO)
        target = _clip(error, f(3) * slow[lane]) + _gain(fit[lane], power[lane]) * recalled[lane]
        unit = ONE / (SIGMA * slow[lane] + TINY)
        scaled = _clip(recalled[lane] * unit, f(4))
        fit[lane] += weight * (scaled * _clip(target * unit, f(4)) - fit[lane] * f(1 / 4096))
        power[lane] += weight * (scaled * scaled - power[lane] * f(1 / 4096))
        profile[lane] += weight * rate * (target - profile[lane])


@kernel
def _exchange(state: Floats, tile: Floats, start: int, stop: int, load: bool) -> None:
    for field in range(len(state)):
        kept, working = state[field, start:stop], tile[field * LANES : (field + 1) * LANES]
        source, target = (kept, working) if load else (working, kept)
        for lane in range(stop - start):
            target[lane] = source[lane]


@kernel
def forecast(
    rows: Floats,
    levels: Floats,
    state: Floats,
    profiles: Floats,
    seasons: Ints,
    season_rates: Floats,
    local: Floats,
    steady: Floats,
    census: Ints,
) -> None:
    """Write both kinds of error for `rows`, and learn from them.

    `levels` holds each node's last value and mean level. `seasons[tick]` are the rows of `profiles` for the time of
    day and of week, then whether each has just changed. `census[tick]` receives how many nodes were usable, and
    how many of those were far from their forecast.
    """
    nodes, cycles = rows.shape[1], 2 if len(profiles) else 0
    in_use = state if cycles else state[: CYCLES[0]]
    tile = scratch((FIELDS + 3) * LANES)
    for start in range(0, nodes, LANES):
        stop = min(start + LANES, nodes)
        lanes = stop - start
        _exchange(in_use, tile, start, stop, True)
        last, level = levels[0, start:stop], levels[1, start:stop]
        for tick in range(len(rows)):
            row = rows[tick, start:stop]
            for lane in range(lanes):
                # Values near 1e12 need float64 until they are centred.
                value, before, mean = row[lane], last[lane], level[lane]
                seen = abs(value) < 1e30
                level[lane] = mean = value if seen & (mean != mean) else mean
                tile[CHANGE * LANES + lane] = value - before if seen else np.nan
                tile[OFFSET * LANES + lane] = value - mean
                tile[CYCLE * LANES + lane] = ZERO
                last[lane] = value if seen else before
            for cycle in range(cycles):
                _recall(tile, profiles[seasons[tick, cycle], start:stop], CYCLES[cycle], seasons[tick, 2 + cycle] > 0)
            usable, far = _advance(tile, local[tick, start:stop], steady[tick, start:stop])
            census[tick, 0] += usable
            census[tick, 1] += far
            for cycle in range(cycles):
                _memorise(tile, profiles[seasons[tick, cycle], start:stop], CYCLES[cycle], season_rates[cycle])
            for lane in range(lanes):
                level[lane] += tile[OFFSET * LANES + lane]
        _exchange(in_use, tile, start, stop, False)
