"""Places a graph's nodes so that distances on the page follow hop counts.

This is stress majorization from classical scaling. A large graph is measured against a few pivots and each node's
neighbours only, so the cost grows with its size and not with the square.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

Points = NDArray[np.float64]

_EXACT_UP_TO, _PIVOTS = 200, 48
_WORK = 8_000_000
"""Pairs of nodes visited over all rounds, within the bounds on rounds below."""
_FEWEST_ROUNDS, _MOST_ROUNDS = 12, 160
_DAMPING = 0.8
"""All nodes move at once, which overshoots unless each goes only part of the way."""
_ELBOW_ROOM, _NUDGES = 0.65, 24
"""The share of an even grid's spacing that each node is given, and the rounds in which it gets it."""


def lay_out(size: int, links: NDArray[np.intp]) -> Points:
    """A row for each node, within the unit square and widest from left to right."""
    if size == 1:
        return np.full((1, 2), 0.5)
    ends = np.vstack([links, links[:, ::-1]]).astype(np.int32)
    pivots, hops = _pivot_hops(sparse.csr_array((np.ones(len(ends)), (ends[:, 0], ends[:, 1])), (size, size)))
    rng = np.random.default_rng(0)
    # As complex numbers. Twins would never separate without the noise.
    points = (_scaling(pivots, hops) + rng.normal(0, 0.1, (size, 2))) @ [1, 1j]
    weights = size / len(pivots) / np.where(hops > 0, hops, np.inf) ** 2
    near, far = ends.T if len(pivots) < size else np.empty((2, 0), np.int32)
    totals = weights.sum(axis=1) + np.bincount(near, minlength=size)
    for _ in range(min(max(_WORK // hops.size, _FEWEST_ROUNDS), _MOST_ROUNDS)):
        pull = (weights * _correction(points[:, None] - points[pivots], hops)).sum(axis=1)
        np.add.at(pull, near, _correction(points[near] - points[far], 1.0))
        points += _DAMPING * pull / totals
    return _spread(_squared(np.column_stack([points.real, points.imag])))


def _correction(apart: Any, wanted: Any) -> Any:
    return apart * (wanted / np.maximum(np.abs(apart), 1e-9) - 1)


def _pivot_hops(graph: Any) -> tuple[list[int], Points]:
    """Pivots that are far from each other, and a column of hop counts for each."""
    size = graph.shape[0]
    if size <= _EXACT_UP_TO:
        pivots, hops = list(range(size)), dijkstra(graph)
    else:
        pivots, columns, nearest = [], [], np.full(size, np.inf)
        for _ in range(_PIVOTS):
            pivots.append(int(nearest.argmax()))
            columns.append(dijkstra(graph, indices=pivots[-1:])[0])
            nearest = np.minimum(nearest, columns[-1])
        hops = np.column_stack(columns)
    hops[np.isinf(hops)] = hops[np.isfinite(hops)].max() + 1  # Separate components sit side by side.
    return pivots, hops


def _scaling(pivots: list[int], hops: Points) -> Points:
    squares = hops**2 - (hops**2).mean(axis=0)
    axes, spreads, _ = np.linalg.svd(squares - squares.mean(axis=1, keepdims=True), full_matrices=False)
    points: Points = axes[:, :2] * np.sqrt(spreads[:2])
    reach = np.linalg.norm(points - points[pivots[0]], axis=1).mean()
    return points * float(hops[:, 0].mean() / max(reach, 1e-9))


def _squared(points: Points) -> Points:
    """A chain stays a line: a direction with less than a hop of spread is not stretched."""
    centred: Points = points - (points.min(axis=0) + points.max(axis=0)) / 2
    extent = np.ptp(points, axis=0)
    return np.asarray(centred / np.maximum(extent, max(1, extent.max() / 4)) + 0.5)


def _spread(points: Points) -> Points:
    """Push apart nodes that would hide each other, as the leaves of one hub do."""
    room = _ELBOW_ROOM / np.sqrt(len(points))
    for _ in range(_NUDGES):
        gaps, others = KDTree(points).query(points, k=[2, 3, 4][: len(points) - 1])
        if np.min(gaps) > 0.9 * room:
            break
        away = (points[:, None] - points[others]) / np.maximum(gaps, 1e-12)[..., None]
        points = points + (away * np.maximum(room - gaps, 0)[..., None]).sum(axis=1) / 2
    low, high = np.minimum(points.min(axis=0), 0), np.maximum(points.max(axis=0), 1)
    return np.asarray((points - low) / (high - low))
