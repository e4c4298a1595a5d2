"""All that is remembered about one incident, by node numbers."""

from collections.abc import Iterable, Sequence
from math import inf

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from topowatch.alarm import Effect
from topowatch.contract.finding import Change, Claim, Finding
from topowatch.graph.network import Network, positions
from topowatch.numerics.arrays import Ints

MOST_NAMED = 100
"""The most nodes, and links, that an alarm lists."""
MOST_EFFECTS = 8
_MOST_WITNESSES = 6
_ORDER = ("loss", "errors", "discards", "level", "swing")


class Witness(Struct):
    """A finding that keeps an alarm open for as long as its test still sees it."""

    watch: str
    test: str
    finding: Finding
    seen: int
    """The last tick at which it did."""


class Excuse(Struct, frozen=True):
    """Why an incident is no news, as long as it stays within these bounds."""

    ticks: float = inf
    size: float = inf
    settles: float | None = None
    """The ticks after which it is the new normal, if not the usual number."""
    muted: bool = False
    """It holds for as long as the mute does."""


class Case(Struct, kw_only=True):
    id: str = ""
    """Empty until somebody is told."""
    detector: str
    watch: str
    test: str
    """The test that fired, with `threshold`."""
    threshold: float
    claim: Claim
    """The most specific among its findings."""
    first: Finding
    onset: int
    stirred: int
    """The last tick at which its cause came or went."""
    fired: int
    score: float
    """The score at the last look."""
    peak: float
    nodes: list[int]
    links: list[tuple[int, int]]
    effects: list[Effect]
    witnesses: list[Witness]
    places: list[int] = []
    """For trouble all over the network, a node from each separate place in it."""
    excuse: Excuse | None = None
    """With one, the case covers its place as any other does, but is no alarm."""
    ended: float = inf
    """The first tick after the incident. A case is kept until no window reaches back to it."""

    @property
    def size(self) -> float:
        """The largest change of level that is being followed."""
        findings = (self.first, *(witness.finding for witness in self.witnesses))
        return max((change.size for finding in findings for change in finding.changes), default=0.0)

    def spread_to(self, finding: Finding) -> None:
        self.nodes = list(dict.fromkeys([*self.nodes, *finding.nodes]))
        known = {frozenset(link) for link in self.links}
        self.links = [*self.links, *(link for link in finding.links if frozenset(link) not in known)][:MOST_NAMED]

    def extend(self, witness: Witness, effects: Sequence[Effect], together: bool) -> None:
        """Take in another finding, which began `together` with the case or later. It may keep the case open."""
        finding, peers = witness.finding, [it for it in self.witnesses if it.watch == witness.watch]
        self.spread_to(finding)
        if self.first.site or finding.site:
            # An effect does not keep its cause open, unless traffic is being lost there.
            self.note(effects)
            if finding.site and finding.claim <= Claim.LOSS and not finding.undoing and self.first.kind == finding.kind:
                self.witnesses = [*self.witnesses, witness]
            return
        if not finding.clear and finding.claim < self.claim:
            return
        self.note(effects)
        if peers and finding.changes and not (together and finding.sharpness > peers[0].finding.sharpness):
            # A lesser change of level may as well be the recovery of an unnoticed one, so it is only watched.
            nodes = tuple(dict.fromkeys(peers[0].finding.nodes + finding.nodes))
            peers[0].finding = replace(peers[0].finding, nodes=nodes)
        elif peers or finding.claim < self.claim:
            self.witnesses = [*self.witnesses[: _MOST_WITNESSES - 1], witness]
        self.claim = min(self.claim, finding.claim)

    def note(self, effects: Iterable[Effect]) -> None:
        """Keep each node's largest effect, and of those the largest. What is lost comes first."""
        ordered = sorted([*self.effects, *effects], key=lambda it: (_ORDER.index(it.measure), -abs(it.now - it.before)))
        largest: dict[tuple[str, bool], Effect] = {}
        for effect in ordered:
            largest.setdefault((effect.name, effect.measure in ("level", "swing")), effect)
        self.effects = list(largest.values())[:MOST_EFFECTS]

    def renumber(self, moved: Ints, network: Network, old_links: Ints) -> None:
        """Carry over to another topology. A witness that has lost what it rests on is dropped."""

        def intact(finding: Finding) -> bool:
            if finding.site:
                return len(carry_nodes(finding.site, moved)) == len(finding.site)
            if finding.changes:
                return bool(carry_changes(finding.changes, moved))
            if len(carry_nodes(finding.nodes, moved)) < len(finding.nodes):
                return False
            a, b = np.sort(np.array(finding.links, np.int64).reshape(-1, 2)).T
            was_link = positions(old_links, a * len(moved) + b) >= 0
            return bool((was_link == (positions(network.keys, network.key(moved[a], moved[b])) >= 0)).all())

        self.witnesses = [replace(it, finding=_carry(it.finding, moved)) for it in self.witnesses if intact(it.finding)]
        self.first, self.links = _carry(self.first, moved), list(_carry_links(self.links, moved))
        self.nodes, self.places = list(carry_nodes(self.nodes, moved)), list(carry_nodes(self.places, moved))


def carry_nodes(nodes: Iterable[int], moved: Ints) -> tuple[int, ...]:
    return tuple(int(moved[node]) for node in nodes if moved[node] >= 0)


def carry_changes(changes: Iterable[Change], moved: Ints) -> tuple[Change, ...]:
    return tuple(replace(change, node=int(moved[change.node])) for change in changes if moved[change.node] >= 0)


def _carry_links(links: Iterable[tuple[int, int]], moved: Ints) -> tuple[tuple[int, int], ...]:
    return tuple((int(moved[a]), int(moved[b])) for a, b in links if min(moved[a], moved[b]) >= 0)


def _carry(finding: Finding, moved: Ints) -> Finding:
    return replace(
        finding,
        nodes=carry_nodes(finding.nodes, moved),
        links=_carry_links(finding.links, moved),
        site=carry_nodes(finding.site, moved),
        reach=carry_nodes(finding.reach, moved),
        changes=carry_changes(finding.changes, moved),
        controls=carry_changes(finding.controls, moved),
    )
