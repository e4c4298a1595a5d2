"""Upper bounds on what a path can still gain, which make the search exact.

A self-avoiding path is a walk that never turns straight back, and the best such walks follow from a dynamic programme.
"""

import numpy as np

from topowatch.numerics.arrays import Floats, Ints
from topowatch.numerics.kernels import inline, kernel
from topowatch.search.tails import tail_at

_BEST, _RUNNER_UP, _VIA, _COST = range(4)
_NONE = -1e30
NO_LOOKAHEAD: Floats = np.empty((0, 0, 4))


@kernel
def look_ahead(
    offsets: Ints, neighbours: Ints, links: Ints, cost: Floats, scores: Floats, sign: float, longest: int
) -> Floats:
    """For each node and length of walk: its best score sum, the best by another first link, and its least cost."""
    ahead = np.zeros((len(cost), longest, 4))
    for length in range(1, longest):
        for node in range(len(cost)):
            best, runner_up, via, cheapest = _NONE, _NONE, -1, -_NONE
            for slot in range(offsets[node], offsets[node + 1]):
                link, other = links[slot], neighbours[slot]
                total = sign * scores[link]
                total += ahead[other, length - 1, _RUNNER_UP if ahead[other, length - 1, _VIA] == link else _BEST]
                if total > best:
                    best, runner_up, via = total, best, link
                elif total > runner_up:
                    runner_up = total
                cheapest = min(cheapest, ahead[other, length - 1, _COST])
            ahead[node, length, _BEST], ahead[node, length, _RUNNER_UP] = best, runner_up
            ahead[node, length, _VIA], ahead[node, length, _COST] = via, cheapest + cost[node]
    return ahead


@inline
def potential(
    ahead: Floats, table: Floats, step: float, fewest: int, length: int, total: float, node: int, link: int
) -> float:
    """The most evidence, before costs so far, of a path that has reached `node` by `link` and may go on."""
    most = _NONE
    for more in range(max(fewest - length, 0), ahead.shape[1] - length):
        gain = ahead[node, more, _RUNNER_UP if ahead[node, more, _VIA] == link else _BEST]
        if gain > _NONE / 2:
            most = max(most, tail_at(table, step, length + more, total + gain) - ahead[node, more, _COST])
    return most
