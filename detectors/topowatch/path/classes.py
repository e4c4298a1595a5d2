"""The class of paths that a test searches, and the Bonferroni price of each."""

from typing import NamedTuple

import numpy as np

from topowatch.arrays import Floats, Ints
from topowatch.kernels import kernel
from topowatch.network import Network
from topowatch.path.search import Effort, Tail, Terrain, search, tail_at


class Best(NamedTuple):
    """The best path of a class. With no path above the search's bar, `nodes` is empty and `evidence` is the bar."""

    evidence: float
    nodes: Ints
    capped: bool


@kernel
def _best_of_each_sign(
    terrain: Terrain, scores: Floats, tail: Tail, effort: Effort, shortest: int, best: Floats, paths: Ints
) -> tuple[bool, bool]:
    """Search both signs. Returns whether any edge had a score, and whether the search was capped."""
    least = 0.0
    while tail_at(tail, 1, least + tail.step) <= effort.bar:
        least += tail.step
    seeds, count, scored = np.empty(len(scores) + 1, np.int32), 0, False
    for edge in range(len(scores)):
        scored |= scores[edge] == scores[edge]
    for edge in range(len(scores)):
        if abs(scores[edge]) > np.float32(least):
            seeds[count] = edge
            count += 1
    capped = False
    for side in range(2):
        capped |= search(terrain, scores, 1.0 - 2 * side, seeds[:count], False, tail, effort, best[side], paths[side])
        best[side, :shortest] = effort.bar
    return scored, capped


class AllPaths:
    """Every self-avoiding path of `shortest` to `longest` nodes.

    A path weighs 1 / (links x the product of (degree - 1) over its inner nodes). With a path and its reverse
    counted once, those weights add up to at most 1 for each length, and a hub raises the price of its own paths only.
    """

    def __init__(self, network: Network, shortest: int, longest: int) -> None:
        links = max(len(network.keys), 1)
        cost = np.log(np.maximum(network.degree - 1.0, 1))
        self._terrain = Terrain(
            network.offsets, network.neighbours, network.slot_links, network.first, network.second, cost
        )
        self._price = float(np.log(links * (longest - shortest + 1)))
        self._shortest = shortest - 1
        # Under the null, at most this many paths of each length are expected above the bar.
        survivors = max(32, links // 400)
        self._effort = Effort(max(float(np.log(links / survivors)), 1.0), survivors, 400 * survivors, False)
        self._best, self._paths = np.empty((2, longest)), np.empty((2, longest, longest), np.int32)

    def best(self, scores: Floats, tail: Tail) -> tuple[Best, Best] | None:
        """The best paths for positive and for negative scores, or None if no link has a score."""
        best, paths = self._best, self._paths
        scored, capped = _best_of_each_sign(self._terrain, scores, tail, self._effort, self._shortest, best, paths)
        if not scored:
            return None
        up, down = best.argmax(axis=1).tolist()
        return (
            Best(best.item(0, up) - self._price, paths[0, up, : up and up + 1].copy(), capped),
            Best(best.item(1, down) - self._price, paths[1, down, : down and down + 1].copy(), capped),
        )
