"""Routers, their ports and the cables between them, as arrays. Imports no kernels."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from topowatch.graph.network import Network
from topowatch.numerics.arrays import Floats, Ints

if TYPE_CHECKING:
    import networkx as nx

Role = Literal["out", "in", "errors", "discards", "speed"]
ROLES: tuple[Role, ...] = get_args(Role)

_LOGICAL = re.compile(
    r"(bundle-?(ether|pos)|be|port-?channel|po|ae|reth|bond|team|lag|eth-trunk|trk|bridge-aggregation|vlan(if)?|vl|irb"
    r"|bdi|bvi|br|virbr|docker|cni|loopback|lo|null|nu|tunnel(-\w+)?|tu|tun|gre|wg|vxlan|nve|mgmteth|management|mgmt"
    r"|ma|fxp|system|virtual-access|virtual-template|ppp?|dialer)[ -]?(\d[\w/.:-]*)?|.*\.\d+|(veth|br-|cali|tap)\w+",
    re.IGNORECASE,
)


def is_logical(interface: str) -> bool:
    """Whether its traffic is also counted on a physical port, or is no transit: a bundle, a VLAN, a loopback."""
    return bool(_LOGICAL.fullmatch(interface))


def natural(name: str) -> tuple[str, str]:
    """A sort key by which r2 comes before r10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name), name


def line_graph(directions: Sequence[tuple[str, str]]) -> "nx.Graph[str]":
    """A node `a->b` for each direction, joined to each direction in which its traffic can go on."""
    import networkx as nx

    onward = defaultdict(list)
    for sender, receiver in directions:
        onward[sender].append(receiver)
    graph: nx.Graph[str] = nx.Graph()
    graph.add_nodes_from(map("->".join, directions))
    graph.add_edges_from((f"{a}->{b}", f"{b}->{c}") for a, b in directions for c in onward[b] if c != a)
    return graph


class Cabling:
    """A network whose signals are on its links.

    Each cable is `(router, interface, peer, peer's interface)`, listed from one end or both; an interface that is not
    known is "". `other_ports` are `(router, interface)` pairs that lead out of the network.

    >>> cabling = Cabling([("ams", "et1", "fra", "et1"), ("fra", "et2", "par", "et1")], [("ams", "et9")])
    >>> cabling.ports
    ('ams:et1', 'fra:et1', 'fra:et2', 'par:et1', 'ams:et9')
    >>> cabling.directions
    ('ams->fra', 'fra->ams', 'fra->par', 'par->fra')
    """

    def __init__(self, cables: Iterable[Sequence[str]], other_ports: Iterable[Sequence[str]] = ()) -> None:
        members, peers = _read(cables)
        ends = sorted(members, key=lambda pair: natural("->".join(pair)))
        self.directions = tuple(map("->".join, ends))
        self.routers = tuple(sorted({sender for sender, _ in ends}, key=natural))
        numbers, nodes = {name: n for n, name in enumerate(self.routers)}, {pair: n for n, pair in enumerate(ends)}
        self._ends = ends
        self.sender, self.receiver = np.array([(numbers[a], numbers[b]) for a, b in ends], np.int32).T.copy()
        self.reverse = np.array([nodes[b, a] for a, b in ends], np.int32)

        # A direction whose ports are not known has one that is named after it.
        cabled = [(a, port, nodes[a, b]) for a, b in ends for port in sorted(members[a, b], key=natural) or [""]]
        known = {(router, port) for router, port, _ in cabled}
        others = sorted({(router, port) for router, port in other_ports} - known, key=lambda it: natural(":".join(it)))
        if strangers := [router for router, _ in others if router not in numbers]:
            raise ValueError(f"a port is on {strangers[0]!r}, which no cable leads to")
        listed = [*cabled, *((router, port, -1) for router, port in others)]
        self.ports = tuple(f"{router}:{port}" if port else self.directions[node] for router, port, node in listed)
        """The cabled ones come first, by direction."""
        self.cabled = len(cabled)
        self.index = {name: number for number, name in enumerate(self.ports)}
        self.router = np.array([numbers[router] for router, _, _ in listed], np.int32)
        self.direction = np.array([node for _, _, node in listed], np.int32)
        """That in which each port sends, or -1."""
        self.logical = np.array([is_logical(port) for _, port, _ in listed])
        self.first_port = np.searchsorted(self.direction[: self.cabled], np.arange(len(ends) + 1))
        self.members = np.diff(self.first_port)

        self.peer = np.array([self.index.get(peers.get(name, ""), -1) for name in self.ports], np.int32)
        """The port at the other end of each port's cable, or -1."""
        single = np.flatnonzero((self.members == 1) & (self.members[self.reverse] == 1))
        self.peer[self.first_port[single]] = self.first_port[self.reverse[single]]
        firsts = [port for port in range(self.cabled) if not 0 <= self.peer[port] < port]
        self.cables = np.column_stack([firsts, self.peer[firsts]]).astype(np.int32)
        """Rows of two ports, the second of which may be -1."""

    @cached_property
    def network(self) -> Network:
        return Network(line_graph(self._ends))

    def loads(self, sent: Floats | None, received: Floats | None) -> Floats:
        """Each direction's traffic, from ports along the last axis: what is sent or, failing that, received.

        One missing member makes a bundle missing, so that a lost sample does not look like a drop.
        """
        sums = [
            None if rates is None else np.add.reduceat(rates[..., : self.cabled], self.first_port[:-1], axis=-1)
            for rates in (sent, received)
        ]
        near, far = sums[0], None if sums[1] is None else sums[1][..., self.reverse]
        loads = far if near is None else near if far is None else np.where(near == near, near, far)
        assert loads is not None
        return loads

    def ports_of(self, node: int) -> Ints:
        """Those that send in a direction."""
        return np.arange(self.first_port[node], self.first_port[node + 1])

    def touching(self, router: int) -> Ints:
        """The directions to and from a router."""
        return np.flatnonzero((self.sender == router) | (self.receiver == router))

    def between(self, node: int) -> tuple[str, str]:
        return self._ends[node]


def _read(cables: Iterable[Sequence[str]]) -> tuple[dict[tuple[str, str], set[str]], dict[str, str]]:
    """The interfaces that send in each direction, and each port's peer where that is beyond doubt."""
    members: dict[tuple[str, str], set[str]] = defaultdict(set)
    leads_to: dict[str, str] = {}
    peers: dict[str, str] = {}
    for router, interface, peer, peer_interface in cables:
        if router == peer:
            continue
        for near, port, far in ((router, interface, peer), (peer, peer_interface, router)):
            members[near, far].update([port] if port else [])
            if port and leads_to.setdefault(f"{near}:{port}", far) != far:
                raise ValueError(f"{near}:{port} leads to both {leads_to[f'{near}:{port}']!r} and {far!r}")
        a, b = f"{router}:{interface}", f"{peer}:{peer_interface}"
        if interface and peer_interface and a not in peers and b not in peers:
            peers[a], peers[b] = b, a
    if not members:
        raise ValueError("no cable joins two routers")
    return members, peers
