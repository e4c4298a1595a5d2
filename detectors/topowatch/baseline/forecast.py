"""The learned baseline's loop: forecast each node, and scale the error.

A node without memory is forecast by its mean level, and one with memory by its last value and drift. A node
with normal tails is scaled by its long-run error; one with heavy tails by its last few errors, and clipped hard.
Both choices slide, so clean data loses next to no power. Every update is bounded, so no glitch spoils an estimate.
"""

import numpy as np

from topowatch.numerics.arrays import Floats, Ints
from topowatch.numerics.extremes import larger, smaller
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

# Each estimate is a running mean over about this many ticks.
MEMORY = f(1024)
"""The long-run scale, tails and memory of a node, which must not follow an incident."""
LEVEL_TICKS = f(128)
"""Long enough to cost white noise under 1% of its variance."""
DRIFT_TICKS = f(96)
"""Bursts would otherwise leave a drift behind that all nodes on their route share."""
FAST_WANDER_TICKS = f(16)
FAST_TICKS = f(8)
"""The scale of a node with heavy tails, whose bursts last a few ticks."""
PROFILE_FIT_TICKS = f(4096)

# A value is on a straight line, and so stuck or filled in, if its change differs from the last by less than both:
STRAIGHT_OF_CHANGE, STRAIGHT_OF_SCALE = f(0.1), f(0.002)
NO_MEMORY = f(1.76)
"""(Step size / wander) squared is 2 (1 - autocorrelation); this is an autocorrelation of 0.12, which may be chance."""
SHIFTED = f(0.6)
"""Recent wander, times this, overrules the long-run one; noise alone seldom makes it 1.7 times as large."""
DIFFERENCED = f(0.414)
"""White noise that is forecast by its last value has errors that are larger by sqrt(2) - 1."""
LIGHT_TAILS, TO_HEAVY = f(1.06), f(7)
"""A mean squared error of up to 1.06 is normal within its own error; one of 1.2 is wholly heavy."""
HEAVY_BY_MEMORY = f(0.8)
"""Nodes with memory are loads, whose variance comes and goes even if their tails look light."""
LOCAL_SHARE = f(0.9)
"""Of the fast scale, in a heavy node's own. The rest keeps it from reaching 0."""
LIGHT_CLIP, HEAVY_CLIP, LEAST_CLIP = f(3), f(1), f(0.5)
"""Local errors are clipped at these many scales: for normal tails, for heavy ones, and at least."""
VERY_HEAVY = f(1.2)
STEADY_CLIP = f(5)
OUT_OF_SCALE = f(10)
"""An error of this many times the usual would swamp a correlation. Levels are the shift detector's to test."""
FAR = f(2)
"""A steady error beyond this counts toward a network-wide shock."""
UNMOORED = f(16)
"""When the fast scale is this many times the slow one, or the reverse, the long memory only holds it back."""

# No update takes in more than this many times the estimate's own size, so that no glitch spoils it.
MOST_SIZE, MOST_DRIFT, MOST_PROFILE, MOST_SCORE = f(5), f(1), f(3), f(4)
MOST_BURST, LEAST_FAST = f(2.5), f(0.2)
"""The same for the fast scale, so that a burst does not drown the ticks after it. That scale counts as at least this
share of the slow one, so that it can grow from next to nothing."""
CHANCE_FIT, PRIOR_POWER = f(2), f(4)
"""A profile is trusted beyond two standard errors of fit, and as if a few more values had not fitted at all."""


@inline
def _clip(value: np.float32, limit: np.float32) -> np.float32:
    value = value if value < limit else limit
    return value if value > -limit else -limit


@inline
def _memory(step_size: np.float32, wander: np.float32) -> np.float32:
    """From 0 to 1 as the lag-one autocorrelation, read off the size of steps, goes from 0.12 to 0.62."""
    ratio = smaller(step_size / (wander + TINY), NO_MEMORY)
    return smaller(larger(NO_MEMORY - ratio * ratio, ZERO), ONE)


@inline
def _track(size: np.float32, value: np.float32, limit: np.float32, rate: np.float32) -> np.float32:
    """A running mean, of values cut off at `limit` unless that is 0."""
    return size + rate * ((smaller(value, limit) if limit > ZERO else value) - size)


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

        # A flat stretch or a straight line is in no correlation, and would drive the scale to zero.
        usable = abs(change - step) > smaller(STRAIGHT_OF_CHANGE * abs(change), STRAIGHT_OF_SCALE * slow)
        step = change if change == change else step
        change, offset = (change, offset) if usable else (ZERO, ZERO)
        rate = ONE / (count + ONE) if usable else ZERO

        # After a shift in level every node is forecast by its last value, until the level has caught up.
        memory = _memory(step_size, larger(wander, SHIFTED * wander_fast))
        shifted = memory - _memory(step_size, wander)
        error = offset + memory * (change - drift - offset) - tile[CYCLE * LANES + lane]
        size = abs(error)

        heavy = larger(smaller((tails - LIGHT_TAILS) * TO_HEAVY, ONE), HEAVY_BY_MEMORY * memory)
        steady = error / (SIGMA * slow * (ONE + DIFFERENCED * shifted * shifted) + TINY)
        local = error / (SIGMA * (slow + LOCAL_SHARE * heavy * (fast - slow)) + TINY)
        settled = usable & (count >= SETTLE)
        plausible = settled & (size < OUT_OF_SCALE * larger(fast, slow))
        tighter = smaller(larger(tails - VERY_HEAVY, ZERO), HEAVY_CLIP - LEAST_CLIP)
        limit = LIGHT_CLIP - (LIGHT_CLIP - HEAVY_CLIP) * heavy - tighter
        locals_out[lane] = _clip(local, limit) if plausible else MISSING
        steady_out[lane] = _clip(steady, STEADY_CLIP) if plausible else MISSING
        usable_nodes = np.int32(usable_nodes + np.int32(settled))
        far_nodes = np.int32(far_nodes + np.int32(settled & (abs(steady) > FAR)))

        quick, long_rate = ONE if usable else ZERO, rate * free
        wide = larger(wander, wander_fast)
        tile[CYCLE * LANES + lane] = error if settled & (free > ZERO) else MISSING
        tile[OFFSET * LANES + lane] = _clip(offset, MOST_SIZE * wide) * larger(rate, quick / LEVEL_TICKS)
        tile[DRIFT * LANES + lane] = drift + quick / DRIFT_TICKS * _clip(change - drift, MOST_DRIFT * fast)
        tile[WANDER_FAST * LANES + lane] = _track(
            wander_fast, abs(offset), MOST_SIZE * wide, larger(rate, quick / FAST_WANDER_TICKS)
        )
        tile[WANDER * LANES + lane] = _track(wander, abs(offset), MOST_SIZE * wander, long_rate)
        tile[STEP_SIZE * LANES + lane] = _track(step_size, abs(change), MOST_SIZE * step_size, long_rate)
        square = smaller(steady * steady, MOST_SCORE * MOST_SCORE) if settled else ONE
        tile[TAILS * LANES + lane] = tails + long_rate * (square - tails)
        most = MOST_BURST * larger(fast, LEAST_FAST * slow)
        fast = _track(fast, size, most, larger(rate, quick / FAST_TICKS))
        slow = _track(slow, size, MOST_SIZE * slow if count >= SETTLE else ZERO, long_rate)
        tile[FAST * LANES + lane], tile[SLOW * LANES + lane], tile[STEP * LANES + lane] = fast, slow, step

        unmoored = (fast > UNMOORED * slow) | (slow > UNMOORED * fast)
        tile[COUNT * LANES + lane] = smaller(count + quick * free, SETTLE if unmoored & (free > ZERO) else MEMORY)
    return int(usable_nodes), int(far_nodes)


@inline
def _gain(fit: np.float32, power: np.float32) -> np.float32:
    """How far to trust a profile: its regression coefficient, less what chance would give."""
    return smaller(larger((fit - CHANCE_FIT * np.sqrt(power)) / (power + PRIOR_POWER), ZERO), ONE)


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
        target = _clip(error, MOST_PROFILE * slow[lane]) + _gain(fit[lane], power[lane]) * recalled[lane]
        unit = ONE / (SIGMA * slow[lane] + TINY)
        scaled = _clip(recalled[lane] * unit, MOST_SCORE)
        fit[lane] += weight * (scaled * _clip(target * unit, MOST_SCORE) - fit[lane] / PROFILE_FIT_TICKS)
        power[lane] += weight * (scaled * scaled - power[lane] / PROFILE_FIT_TICKS)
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
                seen = value == value
                mean = value if seen & (mean != mean) else mean
                tile[CHANGE * LANES + lane] = value - before if seen else np.nan
                tile[OFFSET * LANES + lane] = value - mean
                tile[CYCLE * LANES + lane] = ZERO
                last[lane], level[lane] = value if seen else before, mean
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
