"""A topology as the rest of the program sees it."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import networkx as nx

from topowatch.graph.cabling import natural
from topowatch.graph.network import Network


@dataclass(frozen=True, slots=True)
class Circuit:
    """One direction of all the cables between two routers."""

    sender: str
    receiver: str
    interfaces: tuple[str, ...]
    """Those that count its traffic, each as `device:interface`. Empty if the file names none."""


@dataclass(frozen=True, eq=False)
class Topology:
    """A simple undirected graph with one signal on each node."""

    graph: "nx.Graph[str]"
    circuits: Mapping[str, Circuit] = field(default_factory=dict)
    """What each node stands for, with `signal_on: links`."""
    notes: tuple[str, ...] = ()
    """What was merged, dropped or renamed in reading the file."""
    cables: tuple[tuple[str, str, str, str], ...] = ()
    """With `signal_on: links`: router, interface, peer and the peer's interface."""
    counted_by: str = "sender"

    @cached_property
    def nodes(self) -> tuple[str, ...]:
        return tuple(self.graph)

    @cached_property
    def columns(self) -> dict[str, int]:
        return {node: column for column, node in enumerate(self.nodes)}

    @cached_property
    def network(self) -> Network:
        """Sorted, since the order of a file's lines must not decide ties between paths, and so which alarms come."""
        return Network(self.graph, sorted(self.graph, key=natural))

    @cached_property
    def order(self) -> str:
        """The fingerprint of the node list, which records that give values by position must carry."""
        return hashlib.sha256("\n".join(self.nodes).encode()).hexdigest()[:16]
