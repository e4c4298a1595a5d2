"""The default path test: sums of link correlation scores along paths, on sliding windows.

Under the null the correlations along a self-avoiding path are independent, so the scores of L links add up to
N(0, L). It needs tens of snapshots, and then sees correlations far too weak for any test on one snapshot.
"""

import numpy as np

from topowatch.baseline.frame import Frame
from topowatch.baseline.timing import BLOCK
from topowatch.contract.cover import Cover
from topowatch.contract.finding import Claim, Finding, Sighting, sighting_of
from topowatch.contract.scan import Test
from topowatch.correlation.pairs import Correlations
from topowatch.graph.network import Network
from topowatch.numerics.arrays import Bools, Floats, Ints
from topowatch.numerics.saved import SavedArrays, prefixed
from topowatch.numerics.windows.block import Block
from topowatch.path.options import PathScan
from topowatch.path.scan import PathSearchScan
from topowatch.search.classes import Best
from topowatch.search.tails import markov_tail, normal_tail

_DRAWN_IN = 2.0
"""A link off a found path with this score or more belongs to the same incident."""
_GOES_ON = 0.3
"""The log of the prior odds that a path has another link."""
_CLEAR_PATH = 4
"""Fewer nodes than this are as well explained by one changed link."""


class WindowedPathScan(PathSearchScan):
    name = "windowed"

    def __init__(self, network: Network, options: PathScan, learned: bool) -> None:
        super().__init__(network, options)
        self._windows, self._tail = sorted(options.windows), normal_tail(self.paths.longest)
        self._block = Block(network.size, BLOCK)
        self._links = Correlations(
            network.size, self._pairs, BLOCK, self._windows, learned, options.least_change, self._covering
        )
        share = 1 / len(self._windows) / len(self._signs)
        self.tests = [
            Test(f"{window}{'+' if sign > 0 else '-'}", window, stride, share, caution=2.0 * (sign < 0))
            for window, stride in self._links.strides.items()
            for sign in self._signs
        ]

    def _covering(self, nodes: Ints, links: Ints) -> Bools:
        network = self._network
        covered = np.zeros(len(network.keys), bool)
        covered[self._touching(nodes)] = True
        covered[network.links(links)] = True
        return covered

    def measure(self, frame: Frame, cover: Cover) -> Floats | None:
        if not self._block.fill(frame.errors(BLOCK).local, cover.tick):
            return None
        evidence, paths, capped = np.full(len(self.tests), np.nan), self.paths, False
        for window in self._links.add(self._block, cover):
            scores = self._links.uncovered(window, cover, vague_falls=True)
            for test, sign in enumerate(self._signs, len(self._signs) * self._windows.index(window)):
                evidence[test] = paths.evidence(scores, sign, self._tail)
                capped |= paths.capped
        self.capped = capped
        return evidence

    def locate(self, test: int, frame: Frame, cover: Cover) -> Finding | None:
        network, window, sign = self._network, self.tests[test].window, self._signs[test % len(self._signs)]
        uncovered = self._links.uncovered(window, cover, vague_falls=True)
        found = self.paths.best(uncovered, sign, self._tail)
        if not found.nodes:
            return None
        found = self._completed(found, sign * uncovered)
        nodes = found.nodes
        links, slots = network.links(found.hops), network.slots(np.array(nodes))
        scores = sign * self._links.scores[window]
        span, observed, usual, premature = self._links.departure(links, sign, window, cover.tick)
        moves = "move together" if sign > 0 else "move together less" if observed > -0.1 else "move against each other"
        if sign > 0 and observed < 0.1:
            moves = "move against each other less"
        return Finding(
            claim=Claim.CORRELATION if sign > 0 else Claim.LESS_CORRELATION,
            kind="correlation",
            evidence=found.evidence,
            score=float(scores[links].sum() / np.sqrt(len(links))),
            span=span,
            nodes=nodes,
            links=found.links,
            reach=tuple(network.neighbours[slots[scores[network.slot_links[slots]] > _DRAWN_IN]].tolist()),
            undoing=premature,
            observed=observed,
            usual=usual,
            summary=f"{network.names(nodes)} {moves}: correlation {observed:z.2f}, usually {usual:z.2f}.",
            detail=f"Correlation of forecast errors along a path, over {window} ticks{found.caveat}.",
        )

    def suggest(self, test: int, frame: Frame, cover: Cover) -> Finding | None:
        """A strong flow disturbs the graph's filter too, and is better told as a path."""
        finding = self.locate(test, frame, cover)
        return finding if finding and finding.claim == self.claim and len(finding.nodes) >= _CLEAR_PATH else None

    def _completed(self, found: Best, scores: Floats) -> Best:
        """The likeliest path that contains the significant one, which tends to be only its strongest part."""
        links = self._network.links(found.hops)
        # The found links were picked for their scores, so the others are expected to have less.
        expected = float(np.clip(0.9 * scores[links].mean(), 1, 3))
        gains = expected * scores - expected**2 / 2 + _GOES_ON
        gains[links] = 1000
        longer = self.paths.best(gains, 1.0, markov_tail(self.paths.longest))
        return found._replace(hops=longer.hops) if set(longer.nodes) > set(found.nodes) else found

    def follow(self, test: int, frame: Frame, finding: Finding, age: int) -> Sighting:
        scores = self._links.scores[self.tests[test].window][self._network.links(np.array(finding.links))]
        scores, sign = scores[scores == scores], self._signs[test % len(self._signs)]
        return sighting_of(finding, sign * float(scores.sum() / np.sqrt(len(scores))) if len(scores) else np.nan)

    def relearn(self, nodes: Ints) -> None:
        self._links.relearn(nodes)

    def state(self) -> SavedArrays:
        return super().state() | prefixed("block", self._block.state()) | self._links.state()
