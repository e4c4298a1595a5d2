"""The loops that turn window correlations into standard normal scores, and learn what is usual for each pair."""

import numpy as np

from topowatch.numerics.arrays import Bools, Floats
from topowatch.numerics.kernels import inline, kernel

f = np.float32
ZERO, ONE, MISSING = f(0), f(1), f(np.nan)
LEAST_HISTORY = f(64)
"""Ticks that a pair must have been learned for, before it is scored."""
MEMORY = f(2048)
PATH_LINKS = 8
"""This many pairs may be disturbed without counting as a network-wide effect."""


@inline
def normal_score(correlation: np.float32, samples: np.float32) -> np.float32:
    """sign(r) sqrt(-samples log(1 - r^2)), from a series that errs on the low side and that vectorises."""
    square = correlation * correlation
    half = ONE / (f(2) - square)
    term = square * half * square * half
    series = ONE + term * (f(1 / 3) + term * (f(0.2) + term * f(1 / 7)))
    return f(correlation * np.sqrt(samples * f(2) * half * series))


@kernel
def score_pairs(sums: Floats, usual: Floats, window: int, lag: int, scores: Floats) -> None:
    """Score each correlation against `usual[0]`, which was learned from `usual[1]` ticks up to `lag` ago."""
    least_ticks, learned_too, per_tick = f(max(window // 3, 12)), f(max(window - lag, 0)), f(1 / window)
    correlations, together, either, expected, history = sums[0], sums[1], sums[2], usual[0], usual[1]
    for pair in range(len(scores)):
        kept = together[pair] / either[pair]
        seen, mean = correlations[pair], kept * expected[pair]
        # With 1 for 0.6 this is Fisher's difference, which is too sharp near 1 for real telemetry.
        change = (seen - mean) / (ONE - f(0.6) * seen * mean)
        change = ONE if change > ONE else -ONE if change < -ONE else change
        # The window is worth either / kept - 1.5 samples, and the usual value's own error takes some away.
        samples = either[pair] - f(1.5) * kept
        # The part of a long window that the usual value has already learned makes the two more alike.
        shared = (learned_too if learned_too < history[pair] else history[pair]) * per_tick
        doubt = kept * samples * (ONE - f(2) * shared)
        # Where each node has values that the other lacks, the sum has the heavier tails of a product of normals:
        # its excess kurtosis grows by 6 (1 - kept)^2 / together, and this is the Cornish-Fisher term for that.
        staggered = ONE + f(0.5) * ((ONE - kept) * change) ** 2 * samples / (kept * together[pair])
        score = normal_score(change, samples * history[pair] / (kept * (history[pair] + doubt) * staggered))
        scores[pair] = score if (together[pair] >= least_ticks) & (history[pair] >= LEAST_HISTORY) else MISSING


@kernel
def drop_small(sums: Floats, usual: Floats, least_change: np.float32, scores: Floats) -> None:
    """Small changes score 0. As missing they would leave a quiet stream without a history, and never ready."""
    for pair in range(len(scores)):
        if abs(sums[0, pair] * sums[2, pair] / sums[1, pair] - usual[0, pair]) < least_change:
            scores[pair] *= ZERO


@kernel
def standardise(scores: Floats, factors: Floats, covered: Bools) -> None:
    """Divide by each pair's usual spread, then take out what the whole network has in common at this look."""
    count, total, squares = ZERO, ZERO, ZERO
    for pair in range(len(scores)):
        score = scores[pair] = scores[pair] * factors[pair]
        counted = (score == score) & (not covered[pair])
        score = score if counted else ZERO
        score = f(3) if score > f(3) else f(-3) if score < f(-3) else score
        count, total, squares = count + f(counted), total + score, squares + score * score
    if count > 0:
        centre = f(np.sign(total) * max(abs(total) - 3 * PATH_LINKS - 2 * np.sqrt(count), 0) / count)
        shrink = f(1 / np.sqrt(max(float((squares - 9 * PATH_LINKS) / count - centre * centre), 1.0)))
        if centre != 0 or shrink != 1:
            for pair in range(len(scores)):
                scores[pair] = (scores[pair] - centre) * shrink


@kernel
def learn_usual(sums: Floats, covered: Bools, usual: Floats) -> None:
    correlations, together, either, expected, history = sums[0], sums[1], sums[2], usual[0], usual[1]
    for pair in range(len(covered)):
        seen = correlations[pair] * either[pair] / together[pair]
        usable = (abs(seen) < f(4)) & (not covered[pair])
        ticks = together[pair] if usable else ZERO
        total = history[pair] + ticks
        mean = expected[pair] + (ticks / total * (seen - expected[pair]) if usable else ZERO)
        expected[pair] = ONE if mean > ONE else -ONE if mean < -ONE else mean
        history[pair] = total if total < MEMORY else MEMORY


@kernel
def learn_spread(scores: Floats, covered: Bools, worth: float, most_windows: float, spread: Floats) -> None:
    """Learn each pair's mean squared score, and shrink it to the common one by as much as the pairs look alike.

    The rows of `spread` are that mean; the independent windows behind it; the score held back since the last
    call, so that an incident is covered before it is learned; and the resulting factor.
    """
    means, windows, held_back, factors = spread[0], spread[1], spread[2], spread[3]
    weight, memory = f(worth), f(most_windows)
    for pair in range(len(scores)):
        square, limit = held_back[pair] * held_back[pair], f(16) / (factors[pair] * factors[pair])
        added = weight if (square == square) & (not covered[pair]) else ZERO
        count, mean = windows[pair] + added, means[pair]
        means[pair] = mean + added / (count + f(1e-30)) * ((square if square < limit else limit) - mean)
        windows[pair] = count if count < memory else memory
    for pair in range(len(scores)):
        score = scores[pair]
        held_back[pair] = MISSING if covered[pair] else score
    pairs, all_windows, total, squares = ZERO, ZERO, ZERO, ZERO
    for pair in range(len(scores)):
        count, mean = windows[pair], means[pair]
        pairs, all_windows = pairs + (ONE if count > ZERO else ZERO), all_windows + count
        total, squares = total + count * mean, squares + count * mean * mean
    if total == 0:
        return
    common = total / all_windows
    unlike = (squares / all_windows / common**2 - 1) - 2 * pairs / all_windows * (1 + 3 / np.sqrt(pairs))
    prior = f(max(2 / max(unlike, 1e-3), 2))
    doubt = 2 * np.sqrt(2 / all_windows)
    pooled = f(max(common, min(common + doubt, 1)))
    for pair in range(len(scores)):
        variance = (windows[pair] * means[pair] + prior * pooled) / (windows[pair] + prior)
        factors[pair] = ONE / np.sqrt(variance if variance > f(0.5) else f(0.5))
