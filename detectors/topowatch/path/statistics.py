"""The paper's statistics for one snapshot. Each is a sum of link scores along a path, with a bound on its tail."""

from collections.abc import Callable
from functools import partial
from math import erf, exp, log, log1p, sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import erfinv, lambertw

from topowatch.graph.network import Network
from topowatch.numerics.arrays import Floats
from topowatch.path.options import LikelihoodRatio, LongestRun, PairCount, PathScan, SnapshotOptions
from topowatch.search.classes import PathClass
from topowatch.search.options import PathOptions
from topowatch.search.routes import Routes
from topowatch.search.tails import Tail, binomial_tail, markov_tail
from topowatch.search.walks import Walks

_BROKEN = -1e6
"""A score that no other link of the path can make up for."""


class Statistic(NamedTuple):
    """One sign and one value of t or psi. `scores` takes the values at both ends of each link; NaN stays NaN."""

    parameter: float
    sign: float
    scores: Callable[[Floats, Floats], Floats]
    tail: Tail


def chance_of_close(t: float) -> float:
    """P(|X| <= sqrt(2) t), the most that a step of a path can be close with, wherever the last node lies."""
    return erf(t)


def proposition_1_t(log_size: float, nodes: int) -> float:
    """The largest t with h(2 p) >= max(8 log|C| / k, 1), where h(x) = x - log x - 1 and p = 2 N(t) - 1."""
    twice_p = -lambertw(-exp(-1 - max(8 * log_size / nodes, 1))).real
    return float(sqrt(2) * erfinv(twice_p / 2))


def close_pairs(a: Floats, b: Floats, t: float, sign: float, close: float = 1.0, apart: float = 0.0) -> Floats:
    gap = np.abs(a - b if sign > 0 else a + b)
    scores = np.array([apart, close], np.float32).take((gap <= sqrt(2) * t).view(np.uint8))
    scores[np.isnan(gap)] = np.nan
    return scores


def log_likelihood_ratios(a: Floats, b: Floats, psi: float) -> Floats:
    """Along a path S these add up to x_S'(I - inverse(Gamma_S)) x_S / 2 - log det(Gamma_S) / 2.

    By Lemma 1 the inverse is tridiagonal, and an inner node's diagonal entry is what its two links give it.
    """
    size, b = abs(psi), b if psi > 0 else -b
    # Written with the difference, since psi may be so near 1 that the products would cancel.
    ratios = size / (1 + size) * a * b - size**2 / (2 * (1 - size**2)) * np.square(a - b) - log1p(-(size**2)) / 2
    return np.maximum(ratios, _BROKEN).astype(np.float32)


def path_class(network: Network, options: PathOptions) -> PathClass:
    if routes := options.route_numbers(network):
        return Routes(network, routes, parts=isinstance(options, LongestRun))
    reference = isinstance(options, PairCount) and options.reference
    return Walks(network, options, graded=isinstance(options, PathScan), equal=reference)


def statistics(options: SnapshotOptions, paths: PathClass) -> list[Statistic]:
    """All that a test tries. They share its level equally."""
    longest, found = paths.longest, []
    for sign in options.signs:
        match options:
            case PairCount():
                for t in [proposition_1_t(paths.log_size(), longest)] if options.reference else options.t:
                    tail = binomial_tail(longest, chance_of_close(t))
                    found.append(Statistic(t, sign, partial(close_pairs, t=t, sign=sign), tail))
            case LongestRun():
                for t in options.t:
                    scores = partial(close_pairs, t=t, sign=sign, close=-log(chance_of_close(t)), apart=_BROKEN)
                    found.append(Statistic(t, sign, scores, markov_tail(longest)))
            case LikelihoodRatio():
                for psi in options.psi:
                    scores = partial(log_likelihood_ratios, psi=sign * psi)
                    found.append(Statistic(psi, sign, scores, markov_tail(longest)))
    return found
