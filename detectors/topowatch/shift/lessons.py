"""What is learned of each node, a few steps at a time: the size of its steps, and its largest excursions."""

import numpy as np

from topowatch.numerics.arrays import Floats
from topowatch.numerics.kernels import kernel
from topowatch.shift.layout import FLOORS, GAINS, KNEE, LESSON, LONG, SLACK, STRAIGHT, UNIT

# Rows of what is learned.
COUNT, MOVES, STEP, LOAD = range(4)
"""Pairs of successive values seen; those that differed; the mean size of such a difference; and the mean level at
which it was seen."""
LEARNED = 4

f = np.float32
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
RARE = 8.0
"""A node that moves once in n steps scores n / RARE for holding a new value. Chance does that once in n ** 4."""
NEVER = 0.05
"""In mean steps. A node whose largest excursion is smaller has not had one."""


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
        weight = f(1) if moved < 1 else moved if moved < STEP_MEMORY else f(STEP_MEMORY)
        sizes[node] += (total[node] - moves[node] * sizes[node]) / weight
        load = f(abs(slows[node])) if slows[node] == slows[node] else f(0)
        loads[node] += moves[node] / weight * (load - loads[node])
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
