"""Names a link that appeared or vanished, with no suspect given.

Whitening by the usual graph leaves all nodes uncorrelated. To first order, a changed link correlates just its
two ends, so the pair whose whitened correlation has moved most is the link.
"""

import numpy as np
from scipy.special import log_ndtr

from topowatch.baseline.frame import Frame
from topowatch.contract.cover import Cover
from topowatch.contract.finding import Claim, Finding, Sighting, sighting_of
from topowatch.contract.scan import Scan, Test
from topowatch.correlation.pairs import Correlations
from topowatch.graph.network import Network, positions
from topowatch.numerics.arrays import Bools, Floats, Ints
from topowatch.numerics.kernels import kernel
from topowatch.numerics.saved import SavedArrays
from topowatch.numerics.windows.sums import Pairs
from topowatch.subgraph.limits import SUBGRAPH_BLOCK
from topowatch.subgraph.options import SubgraphScan
from topowatch.subgraph.pairs import scanned_pairs
from topowatch.subgraph.whitening.blocks import Whitening

_RIVAL = 0.85
"""A pair that shares a node with the best one, and has this share of its score, is named too."""
_NONE = int(np.float32(-1).view(np.int32))


@kernel
def _largest_bits(scores: Ints, is_link: Bools) -> tuple[int, int]:
    """Sizes of floats are in the same order as their bits, and a maximum of integers vectorises."""
    link, other, none = np.int32(_NONE), np.int32(_NONE), np.int32(_NONE)
    for pair in range(len(scores)):
        size = np.int32(scores[pair] & 0x7FFFFFFF)
        size = size if size <= np.int32(0x7F800000) else none
        link, other = max(link, size if is_link[pair] else none), max(other, none if is_link[pair] else size)
    return int(link), int(other)


def _largest(scores: Floats, is_link: Bools) -> list[float]:
    """The largest absolute score among links, and among other pairs; -1 where there is none."""
    return list(np.array(_largest_bits(scores.view(np.int32), is_link), np.int32).view(np.float32).tolist())


class LinkScan(Scan):
    """Each window has two tests, for existing links and for other pairs, so that the few do not pay for the many."""

    name, claim, share = "links", Claim.COUPLING, 2.0

    def __init__(self, network: Network, whitening: Whitening, options: SubgraphScan, learned: bool) -> None:
        self._network, self._whitening, self._windows = network, whitening, sorted(options.windows)
        keys = scanned_pairs(network, options.watch)
        self._pairs = Pairs("scanned", keys, *(end.astype(np.int32) for end in np.divmod(keys, network.size)))
        self._is_link = positions(network.keys, keys) >= 0
        self._prices = [np.log(2 * max(count, 1)) for count in (len(network.keys), len(keys) - len(network.keys))]
        self._correlations = Correlations(
            network.size, self._pairs, SUBGRAPH_BLOCK, self._windows, learned, options.least_change, self._covering
        )
        self.tests = [
            Test(f"{window} {kind}", window, stride, 0.5 / len(self._windows), caution=1.5)
            for window, stride in self._correlations.strides.items()
            for kind in ("links", "others")
        ]

    def _covering(self, nodes: Ints, links: Ints) -> Bools:
        # The filter spreads whatever happens at a node to its neighbours.
        covered = self._network.mask(self._network.around(np.concatenate([nodes, links.ravel()])))
        return covered[self._pairs.first] | covered[self._pairs.second]

    def _evidence(self, test: int, size: float) -> float:
        return -float(log_ndtr(-size)) - self._prices[test % 2] if size >= 0 else np.nan

    def measure(self, frame: Frame, cover: Cover) -> Floats | None:
        if not self._whitening.add(frame, cover):
            return None
        if len(self._whitening.unsettled):
            self.relearn(self._whitening.unsettled)
        evidence = np.full(len(self.tests), np.nan)
        for window in self._correlations.add(self._whitening.white, cover):
            sizes = _largest(self._correlations.uncovered(window, cover), self._is_link)
            for test, size in enumerate(sizes, 2 * self._windows.index(window)):
                evidence[test] = self._evidence(test, size)
        return evidence

    def locate(self, test: int, frame: Frame, cover: Cover) -> Finding | None:
        window, first, second = self.tests[test].window, self._pairs.first, self._pairs.second
        scores = self._correlations.uncovered(window, cover)
        sizes = np.fmax(np.abs(scores), -1)
        size = _largest(scores, self._is_link)[test % 2]
        if size < 0:
            return None
        found = np.flatnonzero(sizes == size)[0]
        rivals = np.flatnonzero(sizes >= _RIVAL * size)
        ends = [first[found], second[found]]
        rivals = rivals[np.isin(first[rivals], ends) | np.isin(second[rivals], ends)]
        named = rivals[np.argsort(-sizes[rivals], kind="stable")[:3]]
        links = tuple(zip(first[named].tolist(), second[named].tolist(), strict=True))
        best = named[0]
        departure = self._correlations.departure(named[:1], np.sign(scores[best]), window, cover.tick)
        span, observed, usual, premature = departure
        return Finding(
            claim=self.claim,
            kind="coupling",
            evidence=self._evidence(test, size),
            score=float(sizes[best]),
            span=span,
            nodes=tuple(dict.fromkeys(node for link in links for node in link)),
            links=links,
            undoing=premature,
            observed=observed,
            usual=usual,
            summary=f"{self._story(best, observed, usual).format(self._network.names(links[0]))}.",
            detail=f"Whitened correlation {observed:z.2f}, usually {usual:z.2f}, over {window} ticks.",
        )

    def _story(self, pair: int, observed: float, usual: float) -> str:
        # A pair that the filter never did whiten has a dependence of its own, which may fade or grow.
        if abs(usual) > 0.2:
            return f"The dependence between {{}} has {'grown' if observed / usual > 1 else 'fallen'}"
        if not self._is_link[pair]:
            return "A link between {} has appeared"
        stronger = (observed > usual) == self._whitening.smooths()
        return f"A link between {{}} has {'grown stronger' if stronger else 'weakened or vanished'}"

    def follow(self, test: int, frame: Frame, finding: Finding, age: int) -> Sighting:
        pair = positions(self._pairs.keys, self._network.key(*np.array(finding.links[:1]).T))[0]
        score = self._correlations.scores[self.tests[test].window][pair] if pair >= 0 else np.nan
        return sighting_of(finding, float(score) * (1 if finding.observed > finding.usual else -1))

    def relearn(self, nodes: Ints) -> None:
        self._correlations.relearn(nodes)

    def state(self) -> SavedArrays:
        return self._whitening.with_state(self._correlations.state())
