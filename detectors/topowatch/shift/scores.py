"""From excursions to scores, and to the best of them at nodes, triples and links."""

import numpy as np

from topowatch.numerics.arrays import Floats, Ints
from topowatch.numerics.extremes import larger, smaller
from topowatch.numerics.kernels import inline, kernel
from topowatch.numerics.sieve import places_above
from topowatch.shift.layout import FLOORS, GAINS, KNEE, WINDOWS

f = np.float32


@kernel
def score(held: Floats, settings: Floats, hidden: Floats, extremes: Floats, scores: Floats) -> None:
    """Turn excursions into signed scores, NaN where `hidden` is, and keep each node's extremes for the next lesson."""
    for window in range(len(WINDOWS)):
        sizes, into, rises, falls = held[window], scores[window], extremes[2 * window], extremes[2 * window + 1]
        up, down = settings[GAINS + 2 * window], settings[GAINS + 2 * window + 1]
        for node in range(len(sizes)):
            # Every value is read whether or not it is needed, or else the loop would not vectorise.
            size, rise, fall = sizes[node], rises[node], falls[node]
            positive = larger(size, f(0))
            into[node] = positive * up[node] + (size - positive) * down[node] + hidden[node]
            rises[node], falls[node] = larger(size, rise), larger(-size, fall)
    sizes, into, up, down = held[1], scores[1], settings[FLOORS], settings[FLOORS + 1]
    for node in range(len(sizes)):
        size, value, least, most = sizes[node], into[node], up[node], -down[node]
        value = least if (size > f(0)) & (value < least) else value
        into[node] = most if (size < f(0)) & (value > most) else value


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


@inline
def soften(value: float) -> float:
    """Beyond the knee nothing is known of a node's tail, so it is taken to be a power law from there on."""
    size = abs(value)
    return float(np.copysign(KNEE * np.sqrt(1 + 2 * np.log(min(size, 1e30) / KNEE)), value)) if size > KNEE else value


@kernel
def softened(scores: Floats) -> Floats:
    out = scores.copy()
    # Given an `if` instead, a processor with masked stores would take the logarithm of every score.
    for sign in (1.0, -1.0):
        for node in places_above(scores, sign, KNEE):
            out[node] = soften(scores[node])
    return out


@kernel
def link_scores(scores: Floats, first: Ints, second: Ints, out: Floats) -> None:
    """Along a path these add up to its nodes' scores, with half of those at its ends."""
    soft = softened(scores)
    for link in range(len(out)):
        out[link] = f(0.5) * (soft[np.uint32(first[link])] + soft[np.uint32(second[link])])


@kernel
def best_triple(scores: Floats, sign: float, least: float, offsets: Ints, neighbours: Ints) -> tuple[float, int]:
    """The highest score that three nodes in a row all have, and the middle one; or a positive `least`, and -1."""
    best, middle = f(least), -1
    for node in places_above(scores, sign, least):
        first, second = f(0), f(0)
        for slot in range(offsets[node], offsets[node + 1]):
            other = larger(f(sign) * scores[np.uint32(neighbours[np.uint32(slot)])], f(0))
            first, second = larger(other, first), larger(smaller(other, first), second)
        shared = smaller(f(sign) * scores[node], second)
        if shared > best:
            best, middle = shared, int(node)
    return float(best), middle
