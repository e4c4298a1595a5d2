"""All that is remembered about one incident, by node numbers."""

from math import inf

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from topowatch.alarm import Alarm, Ending
from topowatch.contract.scan import Finding
from topowatch.graph.network import Network, positions
from topowatch.numerics.arrays import Ints

MOST_NAMED = 100
"""The most nodes, and links, that an alarm lists."""
_MOST_WITNESSES = 6


class Witness(Struct):
    """A finding that keeps an alarm open for as long as its test still sees it."""

    test: str
    finding: Finding
    seen: int
    """The last tick at which it did."""


class Case(Struct, kw_only=True):
    id: str
    detector: str
    watch: str
    rank: float
    fired: int
    test: str
    first: Finding
    threshold: float
    score: float
    """The score at the last look."""
    peak: float
    nodes: list[int]
    links: list[tuple[int, int]]
    witnesses: list[Witness]
    ended: float = inf
    """The first tick after the alarm. A case is kept until no window reaches back to it."""

    def extend(self, finding: Finding, witness: Witness | None) -> None:
        self.nodes = list(dict.fromkeys([*self.nodes, *finding.nodes]))
        known = {frozenset(link) for link in self.links}
        self.links = [*self.links, *(link for link in finding.links if frozenset(link) not in known)][:MOST_NAMED]
        if witness:
            self.witnesses = [*self.witnesses[: _MOST_WITNESSES - 1], witness]

    def alarm(self, network: Network, tick: int, ending: Ending | None = None) -> Alarm:
        first, nodes = self.first, network.nodes
        return Alarm(
            id=self.id,
            state="resolved" if ending else "firing",
            detector=self.detector,
            tick=tick,
            since=max(self.fired + 1 - first.span, 0),
            nodes=tuple(nodes[node] for node in self.nodes[:MOST_NAMED]),
            links=tuple((nodes[a], nodes[b]) for a, b in self.links),
            evidence=float(first.evidence),
            threshold=self.threshold,
            observed=float(first.observed),
            usual=float(first.usual),
            summary=f"{_ENDINGS[ending]}: {first.summary}" if ending else first.summary,
            ending=ending,
        )

    def renumber(self, moved: Ints, network: Network, old_links: Ints) -> None:
        """Carry over to another topology. A witness that lost a node, or whose links came or went, is dropped."""

        def nodes(numbers: list[int] | tuple[int, ...]) -> tuple[int, ...]:
            return tuple(int(moved[node]) for node in numbers if moved[node] >= 0)

        def links(pairs: list[tuple[int, int]] | tuple[tuple[int, int], ...]) -> tuple[tuple[int, int], ...]:
            return tuple((int(moved[a]), int(moved[b])) for a, b in pairs if min(moved[a], moved[b]) >= 0)

        def intact(finding: Finding) -> bool:
            if len(nodes(finding.nodes)) < len(finding.nodes):
                return False
            a, b = np.sort(np.array(finding.links, np.int64).reshape(-1, 2)).T
            was_link = positions(old_links, a * len(moved) + b) >= 0
            return bool((was_link == (positions(network.keys, network.key(moved[a], moved[b])) >= 0)).all())

        def carried(finding: Finding) -> Finding:
            return replace(finding, nodes=nodes(finding.nodes), links=links(finding.links), reach=nodes(finding.reach))

        self.witnesses = [replace(w, finding=carried(w.finding)) for w in self.witnesses if intact(w.finding)]
        self.first, self.nodes, self.links = carried(self.first), list(nodes(self.nodes)), list(links(self.links))


_ENDINGS: dict[Ending, str] = {
    "recovered": "Back to usual",
    "new normal": "Lasted, and is now the new normal",
    "muted": "Muted",
    "no data": "No data left to tell",
    "reconfigured": "No longer watched, after a change of topology or config",
}
