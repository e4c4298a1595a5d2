"""The shift detector's loops. They work on steps, which are ticks or means of a few ticks.

A node's usual level is the interval between a quick and a slow running mean, so that neither drift nor the return
from a burst looks like a change. Both means stop short of the window under test. What is tested is the level that
the window has *held*: its mean, but no further out than its least extreme value allows.
"""

import numpy as np

from topowatch.numerics.arrays import Floats, Ints
from topowatch.numerics.kernels import inline, kernel

WINDOWS = (2, 4)
"""In steps."""
LONG = WINDOWS[1]
LESSON = 8
"""Steps that are learned at once."""

# Rows of what is learned.
COUNT, MOVES, STEP, LOAD = range(4)
"""Pairs of successive values seen; those that differed; the mean size of such a difference; and the mean level at
which it was seen."""
LEARNED = 4
# Rows of the settings that a lesson leaves for the tests. Gains are by window, then rise and fall.
GAINS, FLOORS, SLACK, STRAIGHT, UNIT = 0, 4, 6, 7, 8
SETTINGS = 9

f = np.float32
QUICK_RATE, SLOW_RATE = 1 / 2, 1 / 16
TREND = 1 / 4
"""On a steady slope, the middle of the long window is this share of the means' distance beyond the quick one."""
SLACKS = (0.65, 1.3)
"""How far a window's mean may lie beyond its least extreme value, in mean steps. Normal noise seldom needs more."""
FADING_SLACK = 2.0
"""In mean steps. Noise alone makes a window's ends differ by less, nine times in ten."""
FOLLOWING = 2.0
"""The means follow a value by up to this many slacks, and further only if the window after it has held."""
DOUBT_WANDERS, DOUBT_STEPS, DOUBT_FADE = 4.0, 16, 0.75
"""Unobserved, a level may stray this many wanders within so many steps. The allowance fades once values are back."""
KNEE = 4.0
"""In standard deviations. Normal noise reaches it once in 30,000 values, so a history seldom goes beyond it."""
NORMAL_SCALES = (0.655, 0.476)
"""The standard deviation of a window's mean less the slow mean, in mean steps, for normal noise."""
STEP_MEMORY, COUNT_MEMORY = 64.0, 4096.0
"""The size of steps follows a daily cycle. How often a node moves at all is remembered for longer."""
MOST_STEP = 4.0
"""A step teaches at most this many times the mean step, so that no glitch spoils it."""
LEAST_COUNT, YOUTH = 10.0, 100.0
"""A node is tested from this many values on. Its tails are unknown at first, so beside older nodes its scale is
widened by 1 + (YOUTH / values) ** 1.5."""
LOADED, MOST_GROWTH = 4.0, 2.0
"""A level of this many mean steps is a load, whose noise follows it, by up to the second factor."""
MOST_RECORD = 32.0
"""In standard deviations: the most that a node's largest excursion may score, however wild the other nodes are."""
SPARSE, SMOOTH = 0.5, 0.95
"""Shares of steps that move. Below the first a node is mostly flat; above the second it never is."""
STRAIGHT_SHARE = 0.002
"""Of the mean step. Values that bend less than this are stuck or filled in."""
LEAST_TRIPLE = 1.0
"""Three nodes in a row that score less are no evidence on any graph."""
RARE = 8.0
"""A node that moves once in n steps scores n / RARE for holding a new value. Chance does that once in n ** 4."""
NEVER = 0.05
"""In mean steps. A node whose largest excursion is smaller has not had one."""


@inline
def _low(a: float, b: float) -> float:
    """The smaller, ignoring NaN."""
    return b if (b < a) | (a != a) else a


@inline
def _high(a: float, b: float) -> float:
    return b if (b > a) | (a != a) else a


@inline
def _or_zero(value: float) -> float:
    return value if value == value else 0.0


@inline
def _beyond(above: float, below: float, fading: float, slack: float, ahead: float, bottom: float, top: float) -> float:
    """How far a window has held `above` the `top`, or, as a negative number, `below` the `bottom`.

    `fading` is its oldest value less its newest. A burst that is dying away is judged by where it is heading.
    """
    rise = above - top - ahead * _high(fading - FADING_SLACK * slack, 0.0)
    fall = below - bottom + ahead * _high(-fading - FADING_SLACK * slack, 0.0)
    return rise if rise > 0 else fall if fall < 0 else 0.0 * rise


@inline
def _follow(level: float, value: float, low: float, high: float, slack: float, rate: float) -> float:
    start = level if level == level else _low(_high(value, low), high)
    move = _low(_high(value - start, _low(high - start, 0.0) - slack), _high(low - start, 0.0) + slack)
    return start + rate * move if value == value else level


@kernel
def excursions(
    steps: Floats, stop: int, levels: Floats, settings: Floats, wander: Floats, least: float, learn: bool, out: Floats
) -> None:
    """Write how far each node has held beyond its usual level, in its own units, for each window before `stop`.

    `steps` is a ring. The rows of `levels` are the quick mean, the slow mean, and the doubt about both. With
    `learn`, they take in the value that has just left the long window.
    """
    depth = len(steps)
    newest, second, third = steps[(stop - 1) % depth], steps[(stop - 2) % depth], steps[(stop - 3) % depth]
    fourth, leaving = steps[(stop - 4) % depth], steps[(stop - 5) % depth]
    quicks, slows, doubts, slacks, straights = levels[0], levels[1], levels[2], settings[SLACK], settings[STRAIGHT]
    short, long = out[0], out[1]
    quick_rate, slow_rate, most_doubt = QUICK_RATE * learn, SLOW_RATE * learn, DOUBT_WANDERS * learn
    for node in range(len(newest)):
        a, b, c, d, old, slack = newest[node], second[node], third[node], fourth[node], leaving[node], slacks[node]
        present = np.float64(a == a) + np.float64(b == b) + np.float64(c == c) + np.float64(d == d)
        mean = (_or_zero(a) + _or_zero(b) + _or_zero(c) + _or_zero(d)) / present
        pair_low, pair_high = _low(a, b), _high(a, b)
        low, high = _low(pair_low, _low(c, d)), _high(pair_high, _high(c, d))

        reach = FOLLOWING * SLACKS[1] * slack
        quicks[node] = quick = _follow(quicks[node], old, low, high, reach, quick_rate)
        slows[node] = slow = _follow(slows[node], old, low, high, reach, slow_rate)
        doubt, most = doubts[node], most_doubt * wander[node]
        unseen = (old != old) & (d != d)
        doubt = _low(doubt + most / DOUBT_STEPS, most) if unseen else DOUBT_FADE * doubt
        stuck = (abs(a - 2 * b + c) + abs(b - 2 * c + d) < straights[node]) & (a != 0)
        # A doubt that has all but faded is dropped, before it becomes a denormal number and slows the loop.
        doubts[node] = doubt = most if stuck else doubt if doubt > 1e-3 * most else 0.0

        margin = doubt + least * abs(quick)
        ahead = quick + TREND * (quick - slow)
        bottom, top = _low(ahead, slow) - margin, _high(ahead, slow) + margin
        pair, near, far = (a + b) / 2, SLACKS[0] * slack, SLACKS[1] * slack
        above, below = _low(pair, pair_low + near), _high(pair, pair_high - near)
        short[node] = _beyond(above, below, b - a, slack, LONG - 1, bottom, top) + 0 * pair
        above, below = _low(mean, low + far), _high(mean, high - far)
        # A mean of three values is noisier than one of four.
        worth = 1.0 if present == LONG else 0.866 if present == LONG - 1 else np.nan
        fading = (d if d == d else c) - (a if a == a else b)
        long[node] = worth * _beyond(above, below, fading, slack, 1, bottom, top)


@kernel
def score(held: Floats, settings: Floats, hidden: Floats, extremes: Floats, scores: Floats) -> None:
    """Turn excursions into signed scores, NaN where `hidden` is, and keep each node's extremes for the next lesson."""
    for window in range(len(WINDOWS)):
        sizes, into, rises, falls = held[window], scores[window], extremes[2 * window], extremes[2 * window + 1]
        up, down = settings[GAINS + 2 * window], settings[GAINS + 2 * window + 1]
        for node in range(len(sizes)):
            size = sizes[node]
            rises[node] = size if size > rises[node] else rises[node]
            falls[node] = -size if -size > falls[node] else falls[node]
            into[node] = size * (up[node] if size > 0 else down[node]) + hidden[node]
    sizes, into, up, down = held[1], scores[1], settings[FLOORS], settings[FLOORS + 1]
    for node in range(len(sizes)):
        size, value = sizes[node], into[node]
        value = up[node] if (size > 0) & (value < up[node]) else value
        into[node] = -down[node] if (size < 0) & (-value < down[node]) else value


@kernel
def largest_bits(scores: Ints, out: Ints) -> None:
    """Each window's largest rise and fall, or -1. Floats are ordered as their bits, whose maximum vectorises."""
    none, infinity, size_bits = np.int32(-1), np.int32(0x7F800000), np.int32(0x7FFFFFFF)
    for window in range(len(scores)):
        rise, fall, row = none, none, scores[window]
        for node in range(len(row)):
            size = np.int32(row[node] & size_bits)
            size, zero = (size, np.int32(0)) if size <= infinity else (none, none)
            rise, fall = max(rise, size if row[node] >= 0 else zero), max(fall, zero if row[node] >= 0 else size)
        out[2 * window], out[2 * window + 1] = rise, fall


@kernel
def learn_steps(
    steps: Floats, stop: int, levels: Floats, learned: Floats, settings: Floats, hidden: Floats, sums: Floats
) -> int:
    """Learn the size of the steps that have left the long window. Returns how many nodes moved for the first time."""
    depth, (pairs, moves, total) = len(steps), (sums[0], sums[1], sums[2])
    counts, all_moves, sizes, straights = learned[COUNT], learned[MOVES], learned[STEP], settings[STRAIGHT]
    sums[:] = 0
    for step in range(stop - LONG - LESSON, stop - LONG):
        now, before, earlier = steps[step % depth], steps[(step - 1) % depth], steps[(step - 2) % depth]
        for node in range(len(now)):
            change = f(now[node] - before[node]) + hidden[node]
            stuck = abs(change - f(before[node] - earlier[node])) < straights[node]
            counted = (change == change) & (not stuck)
            size, limit = abs(change) if counted else f(0), f(MOST_STEP) * sizes[node]
            pairs[node] += f(counted)
            moves[node] += f(size > 0)
            total[node] += size if size < limit else limit
    first, slows, loads = 0, levels[1], learned[LOAD]
    for node in range(len(counts)):
        count, moved = counts[node] + pairs[node], all_moves[node] + moves[node]
        weight = f(_low(_high(moved, 1.0), STEP_MEMORY))
        sizes[node] += (total[node] - moves[node] * sizes[node]) / weight
        load = f(_or_zero(abs(slows[node])))
        loads[node] += _low(moves[node] / weight, 1.0) * (load - loads[node])
        kept = f(COUNT_MEMORY) / count if count > f(COUNT_MEMORY) else f(1)
        counts[node], all_moves[node] = kept * count, kept * moved
        first += (sizes[node] == 0) & (moves[node] > 0)
    return first


@kernel
def learn_peaks(settings: Floats, pairs: Floats, hidden: Floats, fade: float, peaks: Floats) -> None:
    """`peaks` holds each node's largest excursions, in mean steps; those of the last lesson; and, in its own units,
    those since. They wait for a lesson so that an alarm can come first."""
    sizes = settings[UNIT]
    for row in range(peaks.shape[1]):
        known, waiting, newest = peaks[0, row], peaks[1, row], peaks[2, row]
        for node in range(len(sizes)):
            free = hidden[node] == 0
            faded, last = known[node] * (f(fade) if pairs[node] > 0 else f(1)), waiting[node] if free else f(0)
            known[node] = last if last > faded else faded if faded > f(1e-6) else f(0)
            waiting[node] = newest[node] / sizes[node] if free & (sizes[node] > 0) else f(0)
            newest[node] = 0


@kernel
def settle(learned: Floats, levels: Floats, peaks: Floats, settings: Floats) -> None:
    """Work out, from what was learned, the settings with which the tests run until the next lesson."""
    counts, moves, sizes, loads, units = learned[COUNT], learned[MOVES], learned[STEP], learned[LOAD], settings[UNIT]
    quicks, slows, youths = levels[0], levels[1], settings[SLACK]
    oldest = f(1 / (1 + (YOUTH / counts.max()) ** 1.5))
    for node in range(len(counts)):
        growth = f(abs(quicks[node] + slows[node]) / 2) / loads[node]
        growth = f(MOST_GROWTH) if growth > MOST_GROWTH else growth if growth > 1 / MOST_GROWTH else f(1 / MOST_GROWTH)
        units[node] = sizes[node] * (growth if loads[node] > f(LOADED) * sizes[node] else f(1))
        youth = f(YOUTH) / counts[node]
        youths[node] = oldest * (f(1) + youth * np.sqrt(youth)) if counts[node] >= f(LEAST_COUNT) else f(np.nan)
    for row in range(len(peaks)):
        gains, known, normal = settings[GAINS + row], peaks[row], f(NORMAL_SCALES[row // 2])
        # Tails that all nodes have are the threshold's business. A node is only scaled down for being wilder still.
        tameness = f(0)
        for node in range(len(counts)):
            tameness += f(1) / (known[node] if known[node] > f(KNEE) * normal else f(KNEE) * normal)
        allowed = f(1 / min(float(2 * len(counts) / tameness / normal) - KNEE, MOST_RECORD))
        for node in range(len(counts)):
            scale = units[node] * (allowed * known[node] if allowed * known[node] > normal else normal)
            gains[node] = (f(1) / scale if scale > f(1e-30) else f(0)) / youths[node]
    # A node that is mostly flat has no scale to speak of. There it is holding any other value that is rare.
    for sign in range(2):
        floors, known = settings[FLOORS + sign], peaks[2 + sign]
        for node in range(len(counts)):
            rarity = (counts[node] - moves[node]) / (moves[node] + f(1))
            flat = (moves[node] < f(SPARSE) * counts[node]) & (known[node] < NEVER) & (quicks[node] == slows[node])
            floors[node] = rarity / f(RARE) if flat else f(0)
    slacks, straights = settings[SLACK], settings[STRAIGHT]
    for node in range(len(counts)):
        slacks[node] = units[node] if moves[node] >= f(SPARSE) * counts[node] else f(0)
        straights[node] = f(STRAIGHT_SHARE) * sizes[node] if moves[node] > f(SMOOTH) * counts[node] else f(0)


@inline
def soften(value: float) -> float:
    """Beyond the knee nothing is known of a node's tail, so it is taken to be a power law from there on."""
    size = abs(value)
    return float(np.copysign(KNEE * np.sqrt(1 + 2 * np.log(min(size, 1e30) / KNEE)), value)) if size > KNEE else value


@kernel
def softened(scores: Floats) -> Floats:
    out = scores.copy()
    for node in range(len(scores)):
        if abs(scores[node]) > KNEE:
            out[node] = soften(scores[node])
    return out


@kernel
def link_scores(scores: Floats, first: Ints, second: Ints, out: Floats) -> None:
    """Along a path these add up to its nodes' scores, with half of those at its ends."""
    soft = softened(scores)
    for link in range(len(out)):
        out[link] = f(0.5) * (soft[np.uint32(first[link])] + soft[np.uint32(second[link])])


@kernel
def best_triple(scores: Floats, sign: float, offsets: Ints, neighbours: Ints, triple: Ints) -> float:
    """The highest score that three nodes in a row all have, if above `LEAST_TRIPLE`. Writes them into `triple`."""
    best = f(LEAST_TRIPLE)
    for node in range(len(scores)):
        own = f(sign) * scores[node]
        if own > best:
            first, second, first_at, second_at = best, best, -1, -1
            for slot in range(offsets[node], offsets[node + 1]):
                other = f(sign) * scores[np.uint32(neighbours[slot])]
                if other > first:
                    first, second, first_at, second_at = other, first, slot, first_at
                elif other > second:
                    second, second_at = other, slot
            if second_at >= 0:
                best = min(own, second)
                triple[0], triple[1], triple[2] = neighbours[first_at], node, neighbours[second_at]
    return float(best)


@kernel
def mean_step(values: Floats, stop: int, ticks: int, least: int, out: Floats) -> None:
    """Each node's mean over the last `ticks` rows of a ring, if it has `least` values there."""
    counts = np.zeros(len(out))
    out[:] = 0
    for tick in range(stop - ticks, stop):
        row = values[tick % len(values)]
        for node in range(len(out)):
            out[node] += _or_zero(row[node])
            counts[node] += row[node] == row[node]
    for node in range(len(out)):
        out[node] = out[node] / counts[node] if counts[node] >= least else np.nan
