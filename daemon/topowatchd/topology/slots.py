"""Where a named value belongs: the columns of a stream's ticks."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from topowatch.graph.cabling import Cabling, Role, is_logical
from topowatch.numerics.arrays import Doubles, Ints
from topowatchd.topology.model import Topology
from topowatchd.topology.spelling import Hosts, port_key

MOST_OTHER_PORTS = 200_000
"""Beyond this many, ports that are not in the cabling are left out."""
_COLON = re.compile(r"(:\d{3,5})?:(?=.)")
"""With an exporter's port number, which belongs to the router."""


class PortSlot(NamedTuple):
    role: Role
    router: str
    interface: str

    @property
    def port(self) -> str:
        return f"{self.router}:{self.interface}"


class Slots:
    """First each node. With signals on links there follow the ports that count them, and then each further role and
    port as it turns up. A slot keeps its number, so an earlier row is merely shorter."""

    def __init__(self, topology: Topology) -> None:
        self.topology, self.nodes = topology, len(topology.nodes)
        self.main: Role = "out" if topology.counted_by == "sender" else "in"
        """The role of a port's value that comes without one."""
        self.unit = ""
        """Of traffic, if the data says."""
        self.ports: list[PortSlot] = []
        self.other_ports: list[tuple[str, str]] = []
        self._cabling: tuple[int, Cabling] | None = None
        self._numbers: dict[PortSlot, int] = {}
        self._spellings: dict[tuple[str, str], list[str]] = defaultdict(list)
        bundles = {node: circuit for node, circuit in topology.circuits.items() if circuit.interfaces}
        for circuit in bundles.values():
            router = circuit.sender if self.main == "out" else circuit.receiver
            for name in circuit.interfaces:
                self._spellings[router, port_key(interface := name[len(router) + 1 :])].append(interface)
                self._add(PortSlot(self.main, router, interface))
        self.cabled = len(self.ports)
        self._bundle_columns = np.array([topology.columns[node] for node in bundles], dtype=np.intp)
        self._bundle_starts = np.cumsum([0, *(len(circuit.interfaces) for circuit in bundles.values())])[:-1]

    def __len__(self) -> int:
        return self.nodes + len(self.ports)

    def _add(self, slot: PortSlot) -> int:
        self._numbers[slot] = len(self)
        self.ports.append(slot)
        return len(self) - 1

    def name(self, slot: int) -> str:
        return self.topology.nodes[slot] if slot < self.nodes else self.ports[slot - self.nodes].port

    def cabling(self) -> Cabling:
        """With all the ports that have turned up so far."""
        if self._cabling is None or self._cabling[0] < len(self.other_ports):
            self._cabling = len(self.other_ports), Cabling(self.topology.cables, self.other_ports)
        return self._cabling[1]

    @cached_property
    def cabled_names(self) -> list[str]:
        return [self.name(slot) for slot in range(self.nodes + self.cabled)]

    @cached_property
    def hosts(self) -> Hosts:
        """Of routers with signals on links, and otherwise of nodes."""
        circuits = self.topology.circuits
        return Hosts((circuit.sender for circuit in circuits.values()) if circuits else self.topology.nodes)

    def node(self, name: str) -> int:
        """The slot of a node in any spelling, or -1."""
        if name in self.topology.columns:
            return self.topology.columns[name]
        if not self.topology.circuits:
            return self.topology.columns.get(self.hosts.find(name) or "", -1)
        ends = [self.hosts.find(end) or "" for end in name.split("->", 2)]
        return self.topology.columns.get("->".join(ends), -1)

    def split(self, name: str) -> tuple[str, str] | None:
        """The router and interface in `router:interface`. Either may hold colons itself."""
        for colon in _COLON.finditer(name[:300] if self.topology.circuits else ""):
            if router := self.hosts.find(name[: colon.start()]):
                return router, name[colon.end() :]
        return None

    def is_cabled(self, router: str, interface: str) -> bool:
        spelled = self._spelled(router, interface)
        return self._numbers.get(PortSlot(self.main, router, spelled or ""), len(self)) < self.nodes + self.cabled

    def _spelled(self, router: str, interface: str) -> str | None:
        known = self._spellings.get((router, port_key(interface)), [])
        return interface if interface in known else known[0] if len(known) == 1 else None

    def port(self, router: str, interface: str, role: Role | None = None) -> int:
        """The slot for a port of a known router, which is added if need be. -1 if it would count traffic twice."""
        if (spelled := self._spelled(router, interface)) is None:
            # Where the cabling names none of a router's ports, any of them may be a cable.
            unwanted = is_logical(interface) or router in self._unnamed or len(self.other_ports) >= MOST_OTHER_PORTS
            if unwanted or not interface:
                return -1
            self._spellings[router, port_key(interface)].append(spelled := interface)
            self.other_ports.append((router, interface))
        slot = PortSlot(role or self.main, router, spelled)
        return self._numbers[slot] if slot in self._numbers else self._add(slot)

    @cached_property
    def _unnamed(self) -> set[str]:
        bare = (circuit for circuit in self.topology.circuits.values() if not circuit.interfaces)
        return {circuit.sender if self.main == "out" else circuit.receiver for circuit in bare}

    def knows(self, name: str) -> bool:
        """Whether it names a node or a cabled port. Adds no slot."""
        return self.node(name) >= 0 or bool((parts := self.split(name)) and self.is_cabled(*parts))

    def find(self, name: str, role: Role | None = None) -> int:
        """The slot of a node or of `router:interface`, or -1."""
        if role in (None, self.main) and (slot := self.node(name)) >= 0:
            return slot
        return self.port(*parts, role) if (parts := self.split(name)) else -1

    def export(self) -> list[str | PortSlot]:
        return [*self.topology.nodes, *self.ports]

    def locate(self, exported: Iterable[str | Sequence[str]]) -> Ints:
        """The present slot of each exported one, or -1."""
        return np.array([self.find(it) if isinstance(it, str) else self._relocate(*it) for it in exported], np.intp)

    def _relocate(self, role: str, router: str, interface: str) -> int:
        found = self.hosts.find(router) if self.topology.circuits else None
        return self.port(found, interface, role) if found else -1  # type: ignore[arg-type]

    def widen(self, values: Doubles) -> Doubles:
        """With the slots that have been added since, as missing."""
        lacking = len(self) - values.shape[-1]
        return np.append(values, np.full((*values.shape[:-1], lacking), np.nan), axis=-1) if lacking else values

    def to_nodes(self, values: Doubles) -> Doubles:
        """Sum each bundle's members along the last axis. One missing member makes the bundle missing."""
        if not self.cabled:
            return values[..., : self.nodes]
        nodes = values[..., : self.nodes].copy()
        sums = np.add.reduceat(values[..., self.nodes : self.nodes + self.cabled], self._bundle_starts, axis=-1)
        given = nodes[..., self._bundle_columns]
        nodes[..., self._bundle_columns] = np.where(np.isnan(given), sums, given)
        return nodes
