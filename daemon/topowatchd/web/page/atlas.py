"""A topology as a person knows it: routers and cables if the signals are on links, and otherwise its nodes."""

import hashlib
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import islice
from typing import Literal, NamedTuple

import networkx as nx
import numpy as np

from topowatch.graph.cabling import Cabling
from topowatch.options import Mute
from topowatchd.config.stream import MuteConfig
from topowatchd.stream.mutes import resolve_mutes
from topowatchd.stream.view import StreamView
from topowatchd.topology.model import Topology
from topowatchd.topology.slots import Slots
from topowatchd.web.page.labels import short_names
from topowatchd.web.page.layout import lay_out

PlaceKind = Literal["router", "node", "link", "port"]

SMALL = 50
"""A network of up to this many is always drawn whole."""
MAX_MAPPED_NODES, MAX_MAPPED_LINKS = 20_000, 100_000
NEIGHBOURHOOD, MAX_NEIGHBOURS = 24, 6
_WORD = re.compile(r"[\w.-]*\w")


class Layout(NamedTuple):
    names: Sequence[str]
    labels: Sequence[str]
    points: Sequence[Sequence[float]]
    links: Sequence[Sequence[int]]


class Atlas:
    """Works each thing out when it is first wanted, and keeps it."""

    def __init__(self, topology: Topology) -> None:
        self.topology = topology
        self.noun: PlaceKind = "router" if topology.circuits else "node"
        self.layout: Callable[[tuple[str, ...]], Layout] = lru_cache(maxsize=32)(self._layout)
        self.mutes: Callable[[tuple[MuteConfig, ...], float], list[Mute]] = lru_cache(maxsize=8)(self._mutes)

    @cached_property
    def graph(self) -> "nx.Graph[str]":
        circuits = self.topology.circuits.values()
        return nx.Graph((it.sender, it.receiver) for it in circuits) if circuits else self.topology.graph

    @cached_property
    def slots(self) -> Slots:
        """For other spellings of a name."""
        return Slots(self.topology)

    def _mutes(self, entries: tuple[MuteConfig, ...], period: float) -> list[Mute]:
        return resolve_mutes(entries, self.slots, period) if entries else []

    def cabling(self, stream: StreamView) -> Cabling | None:
        """The stream's own also has the ports that lead out of the network."""
        return stream.recent.cabling or (self.slots.cabling() if self.topology.cables else None)

    def kind_of(self, name: str, stream: StreamView) -> PlaceKind | None:
        if name in self.graph:
            return self.noun
        if name in self.topology.circuits:
            return "link"
        return "port" if (cabling := self.cabling(stream)) and name in cabling.index else None

    def ends(self, node: str) -> tuple[str, ...]:
        """Where a signal is on the map."""
        return (it.sender, it.receiver) if (it := self.topology.circuits.get(node)) else (node,)

    @cached_property
    def _labels(self) -> dict[str, str]:
        return short_names(self.graph) if len(self.graph) <= MAX_MAPPED_NODES else {}

    def label(self, name: str) -> str:
        """A short name for a router, a node, a direction or a port."""
        if name in self._labels or not self.topology.circuits:
            return self._labels.get(name, name)
        if name in self.topology.circuits:
            return " → ".join(map(self.label, self.ends(name)))
        router, colon, interface = name.partition(":")
        return self._labels.get(router, router) + colon + interface

    def shorten(self, text: str) -> str:
        """With the map's names in it, and room around the arrows between them."""
        if self.topology.circuits:
            text = re.sub("(?<=\\S)([→–])(?=\\S)", r" \1 ", text.replace("->", "→"))
        return _WORD.sub(lambda word: self._labels.get(word[0], word[0]), text)

    @cached_property
    def version(self) -> str | None:
        """Changes with the whole map. None if the network is too large to have one."""
        if len(self.graph) > MAX_MAPPED_NODES or self.graph.number_of_edges() > MAX_MAPPED_LINKS:
            return None
        return hashlib.sha256(repr((list(self.graph), list(self.graph.edges))).encode()).hexdigest()[:12]

    @cached_property
    def whole(self) -> Layout:
        return self._layout(tuple(self.graph))

    def around(self, centre: Iterable[str]) -> Layout | None:
        """Breadth first, with only a few neighbours of each node, so that a hub does not fill the picture."""
        found = list(islice(dict.fromkeys(node for node in centre if node in self.graph), SMALL))
        for node in found:
            if (room := min(MAX_NEIGHBOURS, NEIGHBOURHOOD - len(found))) > 0:
                found += list(islice((other for other in self.graph[node] if other not in found), room))
        return self.layout(tuple(found)) if found else None

    def _layout(self, names: tuple[str, ...]) -> Layout:
        number = {name: position for position, name in enumerate(names)}
        links = [sorted((number[a], number[b])) for a, b in self.graph.subgraph(names).edges]
        points = lay_out(len(names), np.array(sorted(links), np.intp).reshape(-1, 2))
        labels = self._labels or short_names(names)
        return Layout(names, [labels[name] for name in names], points.round(5).tolist(), sorted(links))


class Atlases:
    """One for each stream, until its topology is replaced."""

    def __init__(self) -> None:
        self._by_stream: dict[str, Atlas] = {}

    def of(self, stream: StreamView) -> Atlas:
        if (atlas := self._by_stream.get(stream.name)) is None or atlas.topology is not stream.topology:
            atlas = self._by_stream[stream.name] = Atlas(stream.topology)
        return atlas

    def keep(self, names: Collection[str]) -> None:
        for name in self._by_stream.keys() - names:
            del self._by_stream[name]
