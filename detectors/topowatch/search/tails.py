"""The null laws of a sum of link scores, as tables for the search."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc, log_ndtr

from topowatch.numerics.arrays import Floats
from topowatch.numerics.kernels import inline


class Tail(NamedTuple):
    """`table[links, k]` is minus the log p-value of a score sum of `k * step`; linear between and beyond."""

    table: Floats
    step: float


@inline
def tail_at(table: Floats, step: float, links: int, total: float) -> float:
    position = total / step
    cell = int(min(max(position, 0.0), table.shape[1] - 2))
    low = table[np.uint32(links), np.uint32(cell)]
    return float(low + (position - cell) * (table[np.uint32(links), np.uint32(cell + 1)] - low))


def least_sums(tail: Tail, links: int, evidence: Floats | Sequence[float]) -> Floats:
    """The score sums at which paths of this many links reach a positive `evidence`."""
    row = tail.table[links]
    beyond = np.maximum(np.asarray(evidence) - row[-1], 0) / (row[-1] - row[-2])
    sums: Floats = (np.interp(evidence, row, np.arange(len(row))) + beyond) * tail.step
    return sums


@cache
def normal_tail(longest: int, overlap: float = 0.0) -> Tail:
    """For normal scores whose sum over L links has variance L - `overlap`, on paths of up to `longest` nodes."""
    step = 0.25
    sums, variances = np.arange(2048) * step, np.maximum(np.arange(longest), 1)[:, None] - overlap
    # The curve is convex, so it is lowered by the most that a chord can lie above it.
    return Tail(-log_ndtr(-sums / np.sqrt(variances)) - step**2 / (8 * variances), step)


def binomial_tail(longest: int, chance: float) -> Tail:
    """For scores that are 1 with at most this chance, whatever came before on the path, and otherwise 0."""
    counts, links = np.arange(longest + 1), np.arange(longest)[:, None]
    possible = np.minimum(counts, links)
    exact = -np.log(np.maximum(bdtrc(possible - 1, links, chance), 1e-300))
    return Tail(np.add(exact, counts - possible, dtype=float), 1.0)


@cache
def markov_tail(longest: int) -> Tail:
    """For log likelihood ratios: a ratio has mean 1 under the null, so it exceeds e^x with chance at most e^-x."""
    return Tail(np.tile([0.0, 1.0], (longest, 1)), 1.0)
