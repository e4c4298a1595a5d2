"""The paper's tests on a stream: each snapshot is tested by itself. They see only near copies, but at once."""

from math import log

import numpy as np
from scipy.special import ndtri_exp

from topowatch.baseline.frame import Frame
from topowatch.contract.cover import Cover
from topowatch.contract.finding import Finding, Sighting, sighting_of
from topowatch.contract.scan import Test
from topowatch.graph.network import Network
from topowatch.numerics.arrays import Floats, Ints
from topowatch.numerics.saved import SavedArrays
from topowatch.path.options import SnapshotOptions
from topowatch.path.scan import PathSearchScan
from topowatch.path.statistics import Statistic, close_pairs, statistics
from topowatch.search.growth import HUB
from topowatch.search.tails import tail_at

_HABIT_T, _HABIT_LIMIT, _HABIT_MEMORY = 0.1, 0.28, 256
"""Independent neighbours are close in size at this t in 15% of snapshots, and those correlated by 0.9 in 29%."""
_LOOKS = 32
"""An alarm stays open if it is seen again once in about this many snapshots, so a score pays for as many looks."""


class SnapshotScan(PathSearchScan):
    """With a learned baseline, links whose ends are close as a rule, such as two idle counters, are left out."""

    name, cadence = "snapshot", 1

    def __init__(self, network: Network, options: SnapshotOptions, learned: bool) -> None:
        super().__init__(network, options)
        self._learned, self.statistics = learned, statistics(options, self.paths)
        self.tests = [Test(f"{it.sign * it.parameter:+}", 1, 1, 1 / len(self.statistics)) for it in self.statistics]
        self._ends = np.full((2, len(network.keys)), np.nan, np.float32)
        # How often each link's ends are close, and the snapshots behind that.
        self._habits = np.zeros((2, len(network.keys)), np.float32)
        self._habitual = np.zeros(len(network.keys), bool)

    def _uncovered(self, cover: Cover) -> Floats:
        """The value at each link's first node, or NaN if the link is covered."""
        first: Floats = self._ends[0].copy()
        if covered := cover.within(1):
            first[self._touching(covered[0])] = first[self._network.links(covered[1])] = np.nan
        return first

    def _learn_habits(self, first: Floats) -> None:
        """Either sign counts: copies that happen to be near zero also mirror each other."""
        habit, seen = self._habits
        self._habitual = habit > _HABIT_LIMIT
        change = close_pairs(np.abs(first), np.abs(self._ends[1]), _HABIT_T, 1.0) - habit
        present = change == change
        np.minimum(seen + present, _HABIT_MEMORY, out=seen)
        np.add(habit, change / np.maximum(seen, 1), out=habit, where=present)

    def measure(self, frame: Frame, cover: Cover) -> Floats | None:
        errors = frame.errors(1).steady[0]
        self._ends[:] = errors[self._network.first], errors[self._network.second]
        first = self._uncovered(cover)
        if self._learned:
            self._learn_habits(first)
        first[self._habitual] = np.nan
        evidence, self.capped = np.empty(len(self.tests)), False
        for test, statistic in enumerate(self.statistics):
            evidence[test] = self.paths.evidence(statistic.scores(first, self._ends[1]), 1.0, statistic.tail)
            self.capped |= self.paths.capped
        return evidence

    def locate(self, test: int, frame: Frame, cover: Cover) -> Finding | None:
        network, statistic = self._network, self.statistics[test]
        first = np.where(self._habitual, np.nan, self._uncovered(cover))
        found = self.paths.best(statistic.scores(first, self._ends[1]), 1.0, statistic.tail)
        if not (nodes := found.nodes):
            return None
        links, members = network.links(found.hops), np.array(nodes)
        a, b = self._ends[:, links].astype(float)
        observed = float(2 * (a @ b) / (a @ a + b @ b)) if a.any() or b.any() else statistic.sign
        alike = f"{'copy' if statistic.sign > 0 else 'mirror'} each other"
        return Finding(
            claim=self.claim,
            kind="correlation",
            evidence=found.evidence,
            score=self._score(statistic, links),
            span=1,
            nodes=nodes,
            links=found.links,
            # One snapshot may cut a path short at any link, so what is found next door is the same incident.
            reach=tuple(network.around(members[network.degree[members] <= HUB]).tolist()),
            observed=observed,
            usual=0.0,
            summary=f"{network.names(nodes)} {alike}: correlation {observed:z.3f}.",
            detail=f"Likeness of forecast errors along a path, in one snapshot{found.caveat}.",
        )

    def _score(self, statistic: Statistic, links: Ints) -> float:
        scores = statistic.scores(*self._ends[:, links])
        scores = scores[scores == scores]
        if not len(scores):
            return np.nan
        # The best stretch counts, since one stray link at an end must not hide the rest.
        sums, (table, step) = np.cumsum([0, *scores], dtype=float), statistic.tail
        evidence = max(
            tail_at(table, step, length, float((sums[length:] - sums[:-length]).max()))
            for length in range(1, len(sums))
        )
        return float(-ndtri_exp(min(log(_LOOKS * len(scores)) - evidence, log(0.5))))

    def follow(self, test: int, frame: Frame, finding: Finding, age: int) -> Sighting:
        return sighting_of(finding, self._score(self.statistics[test], self._network.links(np.array(finding.links))))

    def relearn(self, nodes: Ints) -> None:
        self._habits[:, self._touching(nodes)] = [[1], [8]]

    def state(self) -> SavedArrays:
        return super().state() | {"habits": self._pairs.saved(self._habits)}
