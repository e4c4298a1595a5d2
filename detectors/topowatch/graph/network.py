"""A networkx graph as arrays: undirected, without self-loops, parallel links merged."""

from collections.abc import Hashable, Iterable, Sequence
from difflib import get_close_matches
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from topowatch.numerics.arrays import Bools, Floats, Ints
from topowatch.wording import listed

if TYPE_CHECKING:
    import networkx as nx

MAX_NODES = 2_000_000
MAX_LINKS = 20_000_000
NO_NODES: Ints = np.empty(0, np.int32)
NO_LINKS: Ints = np.empty((0, 2), np.int32)


class Network:
    """Nodes are numbered as in `order`, or else as in `graph.nodes`. Link `k` joins `first[k] < second[k]`, sorted.

    It never changes, so any number of monitors can share one.
    """

    def __init__(self, graph: "nx.Graph[Any]", order: Iterable[Hashable] | None = None) -> None:
        self.nodes: list[Hashable] = list(graph.nodes if order is None else order)
        self.size = len(self.nodes)
        if not 0 < self.size <= MAX_NODES:
            raise ValueError(f"the graph has {self.size:,} nodes; it needs from 1 to {MAX_NODES:,}")
        self.index = index = {node: number for number, node in enumerate(self.nodes)}
        records = list(iter(graph.edges(data="weight", default=1.0)))  # the view's length would cost a pass
        if len(records) > MAX_LINKS:
            raise ValueError(f"the graph has {len(records):,} links; the limit is {MAX_LINKS:,}")
        ends = np.fromiter((index[end] for a, b, _ in records for end in (a, b)), np.int64).reshape(-1, 2)
        self._loop = ends[:, 0] == ends[:, 1]
        self._given_weights = [weight for _, _, weight in records]
        self.keys, self._merged = np.unique(self.key(*ends[~self._loop].T), return_inverse=True)
        self.first, self.second = (part.astype(np.int32) for part in np.divmod(self.keys, self.size))
        sources = np.concatenate([self.first, self.second])
        by_source = np.argsort(sources, kind="stable")
        self.degree = np.bincount(sources, minlength=self.size)
        self.offsets = np.concatenate([[0], np.cumsum(self.degree)]).astype(np.int32)
        self.neighbours = np.concatenate([self.second, self.first])[by_source]
        self.slot_links = (by_source % max(len(self.keys), 1)).astype(np.int32)

    @staticmethod
    def of(graph: "nx.Graph[Any] | Network") -> "Network":
        return graph if isinstance(graph, Network) else Network(graph)

    @cached_property
    def weights(self) -> Floats:
        """Each link's `weight` attribute, or 1; parallel links add up."""
        weights = np.array(self._given_weights, float)[~self._loop]
        if not (np.isfinite(weights) & (weights >= 0)).all():
            raise ValueError("link weights must be finite and not negative")
        return np.bincount(self._merged, weights, len(self.keys)).astype(float)

    def key(self, a: Ints, b: Ints) -> Ints:
        """One number for each unordered pair of nodes."""
        keys: Ints = np.minimum(a, b).astype(np.int64) * self.size + np.maximum(a, b)
        return keys

    def number(self, node: Hashable) -> int:
        if node not in self.index:
            near = get_close_matches(str(node), [str(known) for known in self.nodes[:10_000]])
            raise ValueError(f"the graph has no node {node!r}" + (f"; did you mean {near[0]!r}?" if near else ""))
        return self.index[node]

    def numbers(self, nodes: Iterable[Hashable]) -> Ints:
        return np.array([self.number(node) for node in nodes], np.int32)

    def pairs(self, links: Iterable[Sequence[Hashable]]) -> Ints:
        """Named pairs of nodes as rows of two numbers."""
        return self.numbers(end for a, b in links for end in (a, b)).reshape(-1, 2)

    def links(self, pairs: Ints) -> Ints:
        """The link numbers of rows of two node numbers."""
        found = positions(self.keys, self.key(pairs[:, 0], pairs[:, 1]))
        if (found < 0).any():
            a, b = pairs[found < 0][0]
            raise ValueError(f"the graph has no link between {self.nodes[a]!r} and {self.nodes[b]!r}")
        return found

    def slots(self, nodes: Ints) -> Ints:
        """Where these nodes' entries are in `neighbours` and `slot_links`."""
        counts = self.degree[nodes]
        slots: Ints = np.repeat(self.offsets[nodes] - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
        return slots

    def around(self, nodes: Ints) -> Ints:
        """These nodes and their neighbours, possibly repeated."""
        return np.concatenate([nodes, self.neighbours[self.slots(nodes)]])

    def mask(self, nodes: Ints) -> Bools:
        mask = np.zeros(self.size, bool)
        mask[nodes] = True
        return mask

    def names(self, nodes: Sequence[int], most: int = 12) -> str:
        """A list of nodes for a sentence: 'ams, fra and par'."""
        return listed([str(self.nodes[node]) for node in nodes], most)


def positions(keys: Ints, wanted: Ints) -> Ints:
    """Where each wanted key is among sorted `keys`, or -1."""
    if not len(keys):
        return np.full(len(wanted), -1)
    found = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return np.where(keys[found] == wanted, found, -1)
