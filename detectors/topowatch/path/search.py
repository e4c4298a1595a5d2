"""The one search for high-scoring self-avoiding paths, shared by every path test.

A path's evidence is `tail(edges, sum of its edge scores) - sum of its inner nodes' costs`. Paths grow one edge
at a time from their best edge, first at the head and then at the tail, so that each is built exactly once.
"""

from typing import NamedTuple

import numpy as np

from topowatch.arrays import Floats, Ints
from topowatch.kernels import inline, kernel


class Terrain(NamedTuple):
    """The graph in CSR form, with the price of passing through each node."""

    offsets: Ints
    neighbours: Ints
    edges: Ints
    first: Ints
    second: Ints
    cost: Floats


class Tail(NamedTuple):
    """`table[edges, k]` is minus the log p-value of a score sum of `k * step`; linear between and beyond."""

    table: Floats
    step: float


class Effort(NamedTuple):
    """How hard to search. Leaving paths out can cost power, but never raises the false-alarm rate."""

    bar: float
    """Paths with less evidence are not reported and, unless `exact`, not extended."""
    width: int
    """The most paths kept of each length."""
    steps: int
    """The most edges looked at."""
    exact: bool


@inline
def tail_at(tail: Tail, edges: int, total: float) -> float:
    position = total / tail.step
    cell = min(max(int(position), 0), tail.table.shape[1] - 2)
    low = tail.table[edges, cell]
    return float(low + (position - cell) * (tail.table[edges, cell + 1] - low))


@inline
def _can_still_win(tail: Tail, best: Floats, edges: int, total: float, cost: float, top: float) -> bool:
    hopeful = False
    for longer in range(edges, len(best)):
        hopeful |= tail_at(tail, longer, total + (longer - edges) * top) - cost > best[longer]
    return hopeful


@kernel
def _keep_best(evidence: Floats, moves: Ints, count: int, width: int) -> tuple[int, float]:
    """Compact the candidates to at most `width`, in order. Returns their count and the least evidence kept."""
    cut = np.partition(evidence[:count], count - width)[count - width]
    ties = width
    for index in range(count):
        ties -= evidence[index] > cut
    kept = 0
    for index in range(count):
        tied = evidence[index] == cut and ties > 0
        if evidence[index] > cut or tied:
            ties -= tied
            evidence[kept] = evidence[index]
            for column in range(3):
                moves[kept, column] = moves[index, column]
            kept += 1
    return kept, cut


@kernel
def search(
    terrain: Terrain,
    scores: Floats,
    sign: float,
    seeds: Ints,
    rooted: bool,
    tail: Tail,
    effort: Effort,
    best: Floats,
    paths: Ints,
) -> bool:
    """Find the best path of each length, and return whether a limit of `effort` left any candidate out.

    `best[edges]` receives its evidence, or `effort.bar` if none is above that, and `paths[edges, :edges + 1]` its
    nodes. An edge whose score is NaN is never used. `seeds` are the edges that may be a path's best one. If `rooted`
    they are instead the edges that a path may start with, written `~edge` to start from the second node.
    """
    longest, width = len(best) - 1, effort.width
    best[:] = effort.bar
    evidence = np.empty(2 * width)
    moves = np.empty((2 * width, 3), np.int32)  # parent, CSR slot, whether at the tail
    nodes = np.empty((2, width, longest + 1), np.int32)
    sums = np.empty((2, width, 2))  # score, cost
    origins = np.empty((2, width, 2), np.int32)  # best edge, whether the head is final
    ceiling = 0.0
    if rooted and effort.exact:
        for score in scores:
            if sign * score > ceiling:
                ceiling = sign * score
    steps, capped, size = 0, False, 0

    for edges in range(1, longest + 1):
        now, before = edges % 2, 1 - edges % 2
        bar, count = -np.inf if effort.exact else effort.bar, 0
        for parent in range(len(seeds) if edges == 1 else size):
            if edges == 1:
                total = sign * scores[max(seeds[parent], ~seeds[parent])]
                value = tail_at(tail, 1, total) if total == total else -np.inf
                if value > bar:
                    evidence[count], moves[count, 0] = value, seeds[parent]
                    count += 1
                    if count == 2 * width:
                        (count, bar), capped = _keep_best(evidence, moves, count, width), True
                continue
            origin = origins[before, parent, 0]
            top = sign * scores[origin]
            for at_tail in range(origins[before, parent, 1], 1 if rooted else 2):
                end = nodes[before, parent, 0 if at_tail else edges - 1]
                start, stop = terrain.offsets[end], terrain.offsets[end + 1]
                cost = sums[before, parent, 1] + terrain.cost[end]
                if not rooted and tail_at(tail, edges, sums[before, parent, 0] + top) - cost <= bar:
                    continue
                if steps + stop - start > effort.steps:
                    capped = True
                    continue
                steps += stop - start
                for slot in range(start, stop):
                    edge = terrain.edges[slot]
                    score = sign * scores[edge]
                    if not (score < top or (score == top and edge > origin) or (rooted and score == score)):
                        continue
                    total = sums[before, parent, 0] + score
                    value = tail_at(tail, edges, total) - cost
                    if value <= bar:
                        continue
                    visited = False
                    for place in range(edges):
                        visited |= nodes[before, parent, place] == terrain.neighbours[slot]
                    if visited or (
                        effort.exact and not _can_still_win(tail, best, edges, total, cost, ceiling if rooted else top)
                    ):
                        continue
                    evidence[count] = value
                    moves[count, 0], moves[count, 1], moves[count, 2] = parent, slot, at_tail
                    count += 1
                    if count == 2 * width:
                        (count, bar), capped = _keep_best(evidence, moves, count, width), True
        if count > width:
            (count, bar), capped = _keep_best(evidence, moves, count, width), True

        for index in range(count):
            if edges == 1:
                seed = moves[index, 0]
                edge = max(seed, ~seed)
                nodes[now, index, int(seed < 0)] = terrain.first[edge]
                nodes[now, index, int(seed >= 0)] = terrain.second[edge]
                sums[now, index, 0], sums[now, index, 1] = sign * scores[edge], 0.0
                origins[now, index, 0], origins[now, index, 1] = edge, 0
            else:
                parent, slot, at_tail = moves[index, 0], moves[index, 1], moves[index, 2]
                for place in range(edges):
                    nodes[now, index, place + at_tail] = nodes[before, parent, place]
                nodes[now, index, 0 if at_tail else edges] = terrain.neighbours[slot]
                passed = nodes[before, parent, 0 if at_tail else edges - 1]
                sums[now, index, 0] = sums[before, parent, 0] + sign * scores[terrain.edges[slot]]
                sums[now, index, 1] = sums[before, parent, 1] + terrain.cost[passed]
                origins[now, index, 0], origins[now, index, 1] = origins[before, parent, 0], at_tail
            if evidence[index] > best[edges]:
                best[edges] = evidence[index]
                for place in range(edges + 1):
                    paths[edges, place] = nodes[now, index, place]
        size = count
        if size == 0:
            break
    return capped
