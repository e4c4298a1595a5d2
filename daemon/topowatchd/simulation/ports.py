"""Interface counters of a backbone that routes flows on shortest paths, as a poller reads them."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import networkx as nx
import numpy as np
from scipy import sparse

from topowatch.graph.cabling import Cabling
from topowatch.numerics.arrays import Floats
from topowatchd.simulation.damage import Damage, Rates
from topowatchd.simulation.faults import Fault, router_graph
from topowatchd.simulation.signals import DAILY_SWING, DAY, MEMORY, NOISE_SHARE

EDGE_PORT = "Ethernet0"
IF_MIB = {"in": "ifHCInOctets", "out": "ifHCOutOctets", "errors": "ifInErrors", "speed": "ifHighSpeed"}
MOST_ROUTERS = 10_000

_BUNDLE_EVERY = 4
_FLOWS_FROM_EACH, _MOST_HOPS = 12, 5
_FLOW, _FLOW_SPREAD = 8e8, 0.6
"""The median flow in bit/s, and the standard deviation of the flows' logarithms."""
_READING_ERROR = 0.0005
_SPEEDS = np.array([10e3, 40e3, 100e3, 400e3, 800e3])
"""In Mbit/s. A port has the first that is well above its load."""


def cables_for(graph: "nx.Graph[str]") -> list[tuple[str, str, str, str]]:
    """Names each link's ports. Every fourth link is a bundle of two cables."""
    used, cables = dict.fromkeys(graph, 0), []
    for number, (a, b) in enumerate(graph.edges):
        for _ in range(1 if number % _BUNDLE_EVERY else 2):
            used[a], used[b] = used[a] + 1, used[b] + 1
            cables.append((a, f"Ethernet{used[a]}", b, f"Ethernet{used[b]}"))
    return cables


class PortSimulator:
    """Endless rates for `cabling.ports`. Each router also has one port out of the network.

    Set `faults` before their rows are taken; they come in order of their start, and may go on for ever. How the rows
    are cut into calls changes no value.
    """

    def __init__(
        self, cables: Iterable[tuple[str, str, str, str]], faults: Iterable[Fault] = (), *, period: float, seed: int = 0
    ) -> None:
        self.cables = list(cables)
        routers = dict.fromkeys(router for cable in self.cables for router in cable[::2])
        self.cabling = cabling = Cabling(self.cables, [(router, EDGE_PORT) for router in routers])
        self.tick, self._period, self._damage = 0, period, Damage(cabling)
        self.faults: Iterator[Fault] = iter(faults)
        self._drawn: list[Fault] = []
        self._rng, self._reading_rng = np.random.default_rng(seed).spawn(2)
        self._routing = self._route()
        flows = self._routing["out"].shape[0]
        self._sizes = _FLOW * np.exp(_FLOW_SPREAD * self._rng.standard_normal(flows))
        self._phases, self._memory = self._rng.uniform(0, 0.5, flows), np.zeros(flows)
        sent, received = (self._sizes @ self._routing[role] for role in ("out", "in"))
        self.loads: Floats = cabling.loads(sent, received)
        """Each direction's usual one, in bit/s."""
        self._speeds = _SPEEDS[np.searchsorted(_SPEEDS[:-1], 3e-6 * np.maximum(sent, received))]
        self._totals = {role: np.zeros(len(cabling.ports)) for role in ("in", "out", "errors")}

    def _routes(self) -> Iterator[list[str]]:
        """One flow over each link, so that none is idle, and some that go further."""
        graph = router_graph(self.cabling)
        for source in graph:
            routes = list(nx.single_source_shortest_path(graph, source, _MOST_HOPS).values())[1:]
            yield from routes[: graph.degree[source]]
            further = routes[graph.degree[source] :]
            yield from (further[number] for number in self._rng.permutation(len(further))[:_FLOWS_FROM_EACH])

    def _route(self) -> dict[str, Any]:
        """For each way, a sparse matrix of flows by ports."""
        cabling, nodes = self.cabling, {name: node for node, name in enumerate(self.cabling.directions)}
        entries: dict[str, list[tuple[float, int, int]]] = {"out": [], "in": []}
        routes = list(self._routes())
        for flow, route in enumerate(routes):
            entries["in"].append((1.0, flow, cabling.index[f"{route[0]}:{EDGE_PORT}"]))
            entries["out"].append((1.0, flow, cabling.index[f"{route[-1]}:{EDGE_PORT}"]))
            for node in (nodes["->".join(link)] for link in pairwise(route)):
                for role, ports in (("out", cabling.ports_of(node)), ("in", cabling.ports_of(cabling.reverse[node]))):
                    entries[role] += [(1 / len(ports), flow, port) for port in ports.tolist()]
        columns = {role: np.array(listed).T for role, listed in entries.items()}
        shape = (len(routes), len(cabling.ports))
        return {role: sparse.csr_array((it[0], tuple(it[1:].astype(int))), shape) for role, it in columns.items()}

    def take(self, ticks: int) -> Rates:
        """The next rows: `in` and `out` in bit/s, `errors` a second, and `speed` in Mbit/s."""
        first, self.tick = self.tick, self.tick + ticks
        noise = self._rng.standard_normal((ticks, len(self._sizes)))
        for row in noise:
            row[:] = self._memory = MEMORY * self._memory + row
        days = np.arange(first, self.tick)[:, None] * self._period / DAY
        demands = self._sizes * np.exp(DAILY_SWING * np.sin(2 * np.pi * days + self._phases) + NOISE_SHARE * noise)
        rates = {role: demands @ routing for role, routing in self._routing.items()}
        rates["errors"] = np.zeros_like(rates["out"])
        while (not self._drawn or self._drawn[-1].start < self.tick) and (fault := next(self.faults, None)):
            self._drawn.append(fault)
        self._drawn = [fault for fault in self._drawn if fault.stop > first]
        for fault in self._drawn:
            self._damage.apply(fault, rates, first, self.loads)
        misreadings = 1 + _READING_ERROR * self._reading_rng.standard_normal((ticks, 2, len(self.cabling.ports)))
        rates["out"], rates["in"] = rates["out"] * misreadings[:, 0], rates["in"] * misreadings[:, 1]
        return rates | {"speed": self._speeds + 0 * rates["errors"]}

    def polls(self, ticks: int) -> Iterator[tuple[int, str, str, dict[str, int]]]:
        """The same as counters: the row, router, interface and each role's reading. A router that fails restarts."""
        first, rates = self.tick, self.take(ticks)
        names = [(router, port[len(router) + 1 :]) for router, port in self._named_ports()]
        for row in range(ticks):
            for role, totals in self._totals.items():
                totals[:] = np.nan_to_num(totals + rates[role][row] * self._period / (1 if role == "errors" else 8))
            readings = np.column_stack([*self._totals.values(), self._speeds]).astype(np.int64).tolist()
            for port in np.flatnonzero(~np.isnan(rates["out"][row])).tolist():
                yield first + row, *names[port], dict(zip(IF_MIB, readings[port], strict=True))

    def _named_ports(self) -> Iterator[tuple[str, str]]:
        return zip((self.cabling.routers[it] for it in self.cabling.router.tolist()), self.cabling.ports, strict=True)
