"""The default path test: sums of link correlation scores along paths, on sliding windows.

Under the null the correlations along a self-avoiding path are independent, so the scores of L links add up to
N(0, L). It needs tens of snapshots, and then sees correlations far too weak for any test on one snapshot.
"""

from functools import cache
from itertools import pairwise

import numpy as np
from scipy.special import log_ndtr

from topowatch.arrays import Bools, Floats, Ints
from topowatch.network import Network
from topowatch.options import PathScan
from topowatch.path.classes import AllPaths
from topowatch.path.search import Tail
from topowatch.scan import BLOCK, Cover, Errors, Finding, Scan, Test
from topowatch.state import Slots, prefixed
from topowatch.windows.block import Block
from topowatch.windows.correlations import Correlations
from topowatch.windows.sums import Pairs

_SIGNS = (1.0, -1.0)
_DRAWN_IN = 2.0
"""A link off a found path with this score or more belongs to the same incident."""


@cache
def normal_tail(longest: int) -> Tail:
    """For sums of standard normal scores, on paths of up to `longest` nodes."""
    sums, links = np.arange(2048) * 0.25, np.maximum(np.arange(longest), 1)[:, None]
    return Tail(-log_ndtr(-sums / np.sqrt(links)), 0.25)


class WindowedPathScan(Scan):
    name, rank = "windowed", 0

    def __init__(self, network: Network, options: PathScan, learned: bool) -> None:
        self._network, self._windows = network, sorted(options.windows)
        self._paths, self._tail = AllPaths(network, options.shortest, options.longest), normal_tail(options.longest)
        self._block = Block(network.size, BLOCK)
        links = Pairs("links", network.keys, network.first, network.second)
        self._links = Correlations(
            network.size, links, BLOCK, self._windows, learned, options.least_change, self._covering
        )
        self.tests = [
            Test(f"{window}{sign}", window, stride, 0.5 / len(self._windows), caution=2.0 * (sign == "-"))
            for window, stride in self._links.strides.items()
            for sign in "+-"
        ]

    def _covering(self, nodes: Ints, links: Ints) -> Bools:
        network = self._network
        covered = np.zeros(len(network.keys), bool)
        covered[network.slot_links[network.slots(nodes)]] = True
        covered[network.links(links)] = True
        return covered

    def measure(self, errors: Errors, cover: Cover) -> Floats | None:
        if not self._block.fill(errors.local, cover.tick):
            return None
        evidence = np.full(len(self.tests), np.nan)
        for window in self._links.add(self._block, cover):
            if found := self._paths.best(self._links.uncovered(window, cover), self._tail):
                test = 2 * self._windows.index(window)
                evidence[test], evidence[test + 1] = found[0].evidence, found[1].evidence
        return evidence

    def locate(self, test: int, cover: Cover) -> Finding | None:
        network, window, sign = self._network, self.tests[test].window, _SIGNS[test % 2]
        found = self._paths.best(self._links.uncovered(window, cover), self._tail)
        if not found or not len(path := found[test % 2].nodes):
            return None
        nodes, slots = tuple(path.tolist()), network.slots(path)
        links, scores = network.links(np.column_stack([path[:-1], path[1:]])), sign * self._links.scores[window]
        span, observed, usual = self._links.change(links, sign, window, cover.tick)
        moves = "move together" if sign > 0 else "move together less" if observed > -0.1 else "move against each other"
        if sign > 0 and observed < 0.1:
            moves = "move against each other less"
        return Finding(
            evidence=found[test % 2].evidence,
            score=float(scores[links].sum() / np.sqrt(len(links))),
            span=span,
            nodes=nodes,
            links=tuple(pairwise(nodes)),
            reach=tuple(network.neighbours[slots[scores[network.slot_links[slots]] > _DRAWN_IN]].tolist()),
            fall=sign < 0,
            observed=observed,
            usual=usual,
            summary=f"{network.names(nodes)} {moves}: correlation {observed:z.2f}, usually {usual:z.2f}",
        )

    def rescore(self, test: int, finding: Finding) -> float:
        scores = self._links.scores[self.tests[test].window][self._network.links(np.array(finding.links))]
        scores = scores[scores == scores]
        return _SIGNS[test % 2] * float(scores.sum() / np.sqrt(len(scores))) if len(scores) else np.nan

    def relearn(self, nodes: Ints) -> None:
        self._links.relearn(nodes)

    def slots(self) -> Slots:
        return prefixed("block", self._block.slots()) | self._links.slots()
