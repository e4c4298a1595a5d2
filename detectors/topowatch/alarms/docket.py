"""The incidents that are open or have just ended, and the places that they cover.

An incident covers its place, so that it is neither learned nor reported twice, and cannot hide another one elsewhere.
"""

from collections.abc import Mapping, Sequence
from math import inf

import numpy as np

from topowatch.alarms.case import Case
from topowatch.alarms.mutes import Mutes
from topowatch.budget.shares import Watch
from topowatch.contract.cover import Cover, Region
from topowatch.contract.finding import Claim
from topowatch.correlation.pairs import LAG
from topowatch.graph.network import NO_NODES, Network
from topowatch.numerics.arrays import Array, Ints
from topowatch.numerics.packing import pack, unpack

SETTLING = 12
"""The ticks for which levels may still move after a fault of a circuit has come or gone."""


class Docket:
    def __init__(self, network: Network, watches: Sequence[Watch], mutes: Mutes) -> None:
        self.network, self.mutes, self.watches = network, mutes, {watch.name: watch for watch in watches}
        self.reach_back = 2 * max(LAG, *(test.window for watch in watches for test in watch.scan.tests))
        """No window, and nothing that waits to be learned, is older than this many ticks."""
        self.cases: list[Case] = []
        self._regions: dict[str, list[Region]] = {}

    @property
    def open(self) -> list[Case]:
        return [case for case in self.cases if case.ended == inf]

    @property
    def announced(self) -> list[Case]:
        return [case for case in self.open if not case.excuse]

    def add(self, case: Case) -> None:
        self.cases.append(case)
        self.changed()

    def changed(self) -> None:
        """Call when a case has spread or ended."""
        self._regions.clear()

    def drop_old(self, tick: int) -> None:
        if any(case.ended <= tick - self.reach_back for case in self.cases):
            self.cases = [case for case in self.cases if case.ended > tick - self.reach_back]
            self.changed()

    def held(self, since: int) -> Ints:
        """The nodes that have been in an incident since this tick."""
        nodes = [case.nodes for case in self.cases if case.ended > since]
        return np.concatenate(nodes).astype(np.int32) if nodes else NO_NODES

    def cover(self, watch: Watch, tick: int) -> Cover:
        """The places that a scan must leave alone."""
        if (regions := self._regions.get(watch.name)) is None:
            regions = self._regions[watch.name] = [self._region(case, watch) for case in self.cases]
        return Cover(self.mutes.regions(tick) + regions if self.mutes else regions, tick)

    def _region(self, case: Case, watch: Watch) -> Region:
        if case.first.claim == Claim.MISFIT and case.watch == watch.name:
            return Region(np.arange(self.network.size, dtype=np.int32), case.ended)
        if case.first.site and not watch.scan.reads_errors:
            # Once the traffic has settled on its detour, a further change there is news.
            return Region(np.array(case.nodes if case.first.amount else (), np.int32), case.stirred + SETTLING)
        # An ended case lingers in windows of errors, but no longer in raw values.
        vague = case.claim > watch.scan.claim and (case.ended == inf or not watch.scan.reads_errors)
        return Region(np.array(case.nodes, np.int32), case.ended, vague=vague)

    def export(self) -> dict[str, Array]:
        return {"cases": pack(self.cases), "links": self.network.keys.copy()}

    def restore(self, state: Mapping[str, Array], moved: Ints) -> None:
        self.cases = unpack(state["cases"], list[Case])
        for case in self.cases:
            case.renumber(moved, self.network, state["links"])
            witnesses = case.witnesses if self._exists(case.watch, case.test) else []
            case.witnesses = [witness for witness in witnesses if self._exists(witness.watch, witness.test)]
        self.changed()

    def _exists(self, watch: str, test: str) -> bool:
        return watch in self.watches and test in self.watches[watch].test_numbers
