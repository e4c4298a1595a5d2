"""The one search for high-scoring self-avoiding paths, shared by every path test.

A path's evidence is `tail(links, sum of its link scores) - sum of its inner nodes' costs`. All paths grow together,
one link at a time, and only the most promising of each length are kept. Leaving paths out can cost power, but never
raises the false-alarm rate.

- Without roots, a path grows from its best link, first at the head and then at the tail, so it is built only once.
- With roots, it grows forward from one of them.
- With a lookahead as well, promise is an upper bound, so the result is exact unless the search says it was capped.
"""

from typing import NamedTuple

import numpy as np

from topowatch.numerics.arrays import Floats, Ints
from topowatch.numerics.kernels import kernel
from topowatch.search.heap import displace, strongest, u
from topowatch.search.lookahead import potential
from topowatch.search.tails import tail_at

HUB = 24
"""A pruned search leaves a node with more links than this by its `SHORTLIST` best ones only."""
SHORTLIST = 16
_ROUNDING = 1e-7


class Terrain(NamedTuple):
    """The graph in CSR form."""

    nodes: Ints
    """Rows of a node's first slot, and its number among the hubs or -1. A last row holds the counts of both."""
    slots: Ints
    """Two rows: the neighbour and the link in each slot."""
    ends: Ints
    """Two rows: each link's nodes."""
    costs: Floats
    """The price of passing through each node."""


class Effort(NamedTuple):
    """How hard to search."""

    bar: float
    """Paths with less evidence are neither reported nor, without a lookahead, extended."""
    rise: float
    """What each link after the first adds to the bar."""
    width: int
    """The most paths kept of each length."""
    steps: int
    """The most extensions tried."""


@kernel
def _shortlist(links: Ints, scores: Floats, sign: float, slots: Ints) -> None:
    """Write the places of a hub's best links above 0, and -1 for any that it lacks."""
    around = np.empty(len(links), np.float32)
    for place in range(len(links)):
        around[place] = scores[u(links[place])]
    for place in range(len(slots)):
        slots[place] = -1
    strongest(around, sign, 0.0, np.empty(len(slots)), slots)


@kernel
def search(
    nodes: Ints,
    slots: Ints,
    ends: Ints,
    costs: Floats,
    scores: Floats,
    sign: float,
    table: Floats,
    step: float,
    roots: Ints,
    ahead: Floats,
    fewest: int,
    bar: float,
    rise: float,
    width: int,
    steps: int,
    path: Ints,
) -> tuple[float, int, bool]:
    """Find the best path of at least `fewest` links that fits into `path`, and write its nodes there.

    The first four arguments are a `Terrain`, `table` and `step` a `Tail`, and `bar` to `steps` an `Effort`; numba
    takes them faster apart. A link whose score is NaN is never used. Returns the evidence, the number of nodes (0 if
    no path is above the bar), and whether the search was capped.
    """
    longest, rooted, exact = len(path) - 1, len(roots) > 0, len(ahead) > 0
    keys, moves = np.empty(width), np.empty(width, np.int64)  # a move is a parent, a slot, and whether at the tail
    members = np.empty((2, width, longest + 3), np.int32)  # the nodes, then the best link and whether the head is final
    origin_at, turned_at = longest + 1, longest + 2
    sums = np.empty((2, width, 2))  # score, cost
    shortlists, listed = np.empty((nodes[-1, 1], SHORTLIST), np.int64), np.zeros(nodes[-1, 1], np.bool_)
    best, best_size, capped, best_dropped, size = bar, 0, False, -np.inf, len(roots)
    top, origin, spent = 0.0, 0, 0
    if rooted:
        top = keys[0] if strongest(scores, sign, -np.inf, keys[:1], moves[:1]) else 0.0

    for length in range(1, longest + 1):
        now, before = u(length % 2), u(1 - length % 2)
        least, offered = best + _ROUNDING if exact else bar + rise * (length - 1), len(keys[:0])
        if length == 1 and not rooted:
            weakest = 0.0
            while tail_at(table, step, 1, weakest + step / 4) <= bar:
                weakest += step / 4
            offered = strongest(scores, sign, weakest, keys, moves)
        for parent in range(size):
            so_far, paid, turned = 0.0, 0.0, 0
            if length > 1:
                so_far, paid = sums[before, parent, 0], sums[before, parent, 1]
                origin, turned = members[before, parent, origin_at], members[before, parent, turned_at]
                top = top if rooted else sign * scores[u(origin)]
            reachable = tail_at(table, step, length, so_far + top)
            for at_tail in range(turned, 1 if rooted else 2):
                end = u(members[before, parent, u(0 if at_tail else length - 1)] if length > 1 else roots[parent])
                cost = paid + costs[end] if length > 1 else 0.0
                if reachable - cost <= least and not exact:
                    continue
                start, hub = nodes[end, 0], -1 if exact or length == 1 else nodes[end, 1]
                count = nodes[end + u(1), 0] - start if hub < 0 else SHORTLIST
                if spent + count > steps:
                    capped = True
                    continue
                spent += count
                if hub >= 0 and not listed[hub]:
                    _shortlist(slots[1, start : nodes[end + u(1), 0]], scores, sign, shortlists[hub])
                    listed[hub] = True
                for choice in range(count):
                    slot = start + (choice if hub < 0 else shortlists[hub, choice])
                    if slot < start:
                        break
                    link, node = slots[1, u(slot)], slots[0, u(slot)]
                    score = sign * scores[u(link)]
                    if not (score < top or (score == top and (rooted or link > origin))):
                        continue
                    if exact:
                        key = potential(ahead, table, step, fewest, length, so_far + score, node, link) - cost
                    else:
                        key = tail_at(table, step, length, so_far + score) - cost
                    if key <= least:
                        continue
                    for place in range(length if length > 1 else 0):
                        if members[before, parent, place] == node:
                            break
                    else:
                        move = parent << 32 | slot << 1 | at_tail
                        if offered < len(keys):
                            keys[offered], moves[offered] = key, move
                        else:
                            least = displace(keys, moves, offered, key, move)
                        offered += 1
        if offered > len(keys):
            best_dropped = max(best_dropped, keys[0])
            # Thinning the variants of a strong path is part of pruning. Leaving out places to start from is not.
            capped |= length == 1 and not exact

        size = min(offered, len(keys))
        for index in range(size):
            move = moves[index]
            if length == 1 and not rooted:
                members[now, index, 0], members[now, index, 1] = ends[0, move], ends[1, move]
                link, origin, at_tail, total, cost = move, move, 0, 0.0, 0.0
            else:
                parent, slot, at_tail = move >> 32, u(move) >> 1, move & 1
                link, origin, total, cost = slots[1, slot], 0, 0.0, 0.0
                if length == 1:
                    members[now, index, 0] = roots[parent]
                else:
                    for place in range(length):
                        members[now, index, u(place + at_tail)] = members[before, u(parent), place]
                    passed = members[before, parent, 0 if at_tail else length - 1]
                    total, cost = sums[before, parent, 0], sums[before, parent, 1] + costs[u(passed)]
                    origin = members[before, parent, origin_at]
                members[now, index, 0 if at_tail else length] = slots[0, slot]
            total += sign * scores[u(link)]
            sums[now, index, 0], sums[now, index, 1] = total, cost
            members[now, index, origin_at], members[now, index, turned_at] = origin, at_tail
            evidence = tail_at(table, step, length, total) - cost
            if length >= fewest and evidence > best:
                best, best_size = evidence, length + 1
                for place in range(best_size):
                    path[place] = members[now, index, place]
        if size == 0:
            break
        if length == 1 and capped and not exact:
            # With trouble everywhere any start will do, and a wide search would only cost time.
            keys, moves = keys[: max(width // 16, 64)], moves[: max(width // 16, 64)]
    return best, best_size, capped or (exact and best_dropped > best + _ROUNDING)
