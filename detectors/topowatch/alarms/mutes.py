"""Nodes and links that an operator has taken out of the watch: for good, for a while, or again and again."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

import numpy as np

from topowatch.contract.cover import Region
from topowatch.contract.finding import Finding
from topowatch.graph.network import NO_NODES, Network
from topowatch.numerics.arrays import Bools, Ints
from topowatch.options import Mute


class _Span(NamedTuple):
    nodes: Ints
    links: Ints
    ports: frozenset[str]
    start: float
    stop: float
    every: float | None
    reason: str

    def end(self, row: int) -> float:
        """Where the latest occurrence that has begun by this row stops."""
        if row < self.start:
            return -inf
        return self.stop + ((row - self.start) // self.every * self.every if self.every else 0)

    def holds(self, row: int) -> bool:
        return row < self.end(row)


class Mutes:
    def __init__(self, network: Network, mutes: Sequence[Mute]) -> None:
        self._size, self._spans = network.size, []
        for mute in mutes:
            links = network.pairs(mute.links)
            network.links(links)
            start, stop = -inf if mute.start is None else mute.start, inf if mute.stop is None else mute.stop
            self._spans.append(
                _Span(network.numbers(mute.nodes), links, frozenset(mute.ports), start, stop, mute.every, mute.reason)
            )

    def __bool__(self) -> bool:
        return bool(self._spans)

    def nodes(self, row: int) -> Ints:
        """The nodes that are muted in a row."""
        return np.concatenate([NO_NODES, *(span.nodes for span in self._spans if span.holds(row))])

    def muted(self, start: int, stop: int) -> Bools:
        """The nodes that are muted in any of these rows."""
        muted = np.zeros(self._size, bool)
        for span in self._spans:
            muted[span.nodes] |= span.end(stop - 1) > start
        return muted

    def ends(self, tick: int) -> bool:
        """Whether every mute that is in force has an end."""
        return all(span.stop < inf for span in self._spans if span.holds(tick - 1))

    def regions(self, tick: int) -> list[Region]:
        """Muted links. Muted nodes need no cover, as they have no data."""
        return [Region(NO_NODES, span.end(tick - 1), span.links) for span in self._spans if len(span.links)]

    def reason(self, finding: Finding, tick: int) -> str | None:
        """Why all of a finding is muted just before `tick`, which may be empty; None if it is not."""
        active = [span for span in self._spans if span.holds(tick - 1)]
        nodes = {node for span in active for node in span.nodes.tolist()}
        links = {frozenset(link) for span in active for link in span.links.tolist()}
        if finding.site:
            # Either direction stands for a cable, but a router needs all of its own.
            silent = (any if len(finding.at) == 2 else all)(node in nodes for node in finding.site)
            silent |= bool(finding.ports) and any(span.ports.issuperset(finding.ports) for span in active)
        elif finding.changes or not finding.links:
            silent = nodes.issuperset(finding.nodes)
        else:
            silent = all(frozenset(link) in links or not nodes.isdisjoint(link) for link in finding.links)
        if not silent:
            return None
        here = (span for span in active if np.isin(finding.nodes, np.append(span.nodes, span.links)).any())
        return next((span.reason for span in here if span.reason), "")
