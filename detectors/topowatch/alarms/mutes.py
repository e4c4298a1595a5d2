"""Nodes and links that an operator has taken out of the watch, for good or for a while."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

import numpy as np

from topowatch.contract.scan import NO_NODES, Finding, Region
from topowatch.graph.network import Network
from topowatch.numerics.arrays import Floats, Ints
from topowatch.options import Mute


class _Span(NamedTuple):
    nodes: Ints
    links: Ints
    start: float
    stop: float


class Mutes:
    def __init__(self, network: Network, mutes: Sequence[Mute]) -> None:
        self._spans = []
        for mute in mutes:
            links = network.pairs(mute.links)
            network.links(links)
            start, stop = -inf if mute.start is None else mute.start, inf if mute.stop is None else mute.stop
            self._spans.append(_Span(network.numbers(mute.nodes), links, start, stop))

    def blank(self, rows: Floats, tick: int) -> None:
        """Make muted nodes missing in the rows that end before `tick`."""
        first = tick - len(rows)
        for span in self._spans:
            if span.start < tick and span.stop > first:
                rows[int(max(span.start - first, 0)) : int(min(span.stop - first, len(rows))), span.nodes] = np.nan

    def regions(self, tick: int) -> list[Region]:
        """Muted links. Muted nodes need no cover, as they have no data."""
        return [
            Region(NO_NODES, span.links, span.stop) for span in self._spans if span.start < tick and len(span.links)
        ]

    def silence(self, finding: Finding, tick: int) -> bool:
        """Whether all of a finding is muted just before `tick`."""
        active = [span for span in self._spans if span.start < tick <= span.stop]
        if not active:
            return False
        nodes = {node for span in active for node in span.nodes.tolist()}
        links = {frozenset(link) for span in active for link in span.links.tolist()}
        if not finding.links:
            return nodes.issuperset(finding.nodes)
        return all(frozenset(link) in links or not nodes.isdisjoint(link) for link in finding.links)
