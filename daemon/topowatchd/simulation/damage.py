"""What a fault does to every port's rates. It needs no demands, so it works on recorded rates too."""

from itertools import pairwise
from typing import Any

import networkx as nx
import numpy as np
from scipy import sparse

from topowatch.graph.cabling import Cabling
from topowatch.numerics.arrays import Floats, Ints
from topowatchd.simulation.faults import Fault, router_graph

Rates = dict[str, Floats]
"""By role, ticks by ports. NaN is missing, and stays so."""

_FLAP_CYCLE, _FLAP_DOWN = 7, 3
_HOPS = 12
"""Traffic that is gone is followed this far."""


class Damage:
    """Traffic is conserved at every router but the one that loses it, as far as the rates show it."""

    def __init__(self, cabling: Cabling) -> None:
        self._cabling, self._graph = cabling, router_graph(cabling)
        self._nodes = {cabling.between(node): node for node in range(len(cabling.directions))}
        self._routers = {name: number for number, name in enumerate(cabling.routers)}
        ports = len(cabling.ports)
        self._by_router: Any = sparse.csr_array((np.ones(ports), (np.arange(ports), cabling.router)))
        self._far = np.where(cabling.direction >= 0, cabling.receiver[cabling.direction], -1)

    def apply(self, fault: Fault, rates: Rates, first: int, loads: Floats) -> None:
        """Change `rates`, whose row 0 is row `first`, in place. `loads` are the directions' usual ones."""
        rows = np.arange(max(fault.start, first), min(fault.stop, first + len(next(iter(rates.values())))))
        rows = rows[(rows - fault.start) % _FLAP_CYCLE < _FLAP_DOWN] if fault.kind == "flap" else rows
        if not len(rows):
            return
        nothing = np.full((len(rows), len(self._cabling.ports)), np.nan)
        now = {role: rates[role][rows - first] if role in rates else nothing.copy() for role in ("out", "in", "errors")}
        self._disturb(fault, now, loads)
        for role in now.keys() & rates.keys():
            rates[role][rows - first] = now[role]

    def _disturb(self, fault: Fault, rates: Rates, loads: Floats) -> None:
        at = fault.at
        match fault.kind:
            case "cut" | "flap":
                self._cut(rates, at[0], at[1])
            case "member":
                self._shift(rates, at[0], at[1], 1.0)
                self._shift(rates, at[1], at[0], 1.0, self._cabling.peer[self._ports(at[0], at[1])[0]])
            case "split":
                self._shift(rates, at[0], at[1], fault.size)
            case "router":
                self._fail(rates, at[0])
            case "router loss":
                arriving = np.nan_to_num(rates["in"]) @ self._by_router
                self._withdraw(rates, "out", "in", fault.size * arriving * self._only(at[0]))
            case "link loss":
                receiving = self._ports(at[1], at[0])
                lost = fault.size * np.nansum(rates["in"][:, receiving], axis=1, keepdims=True)
                self._withdraw(rates, "out", "in", lost * self._only(at[1]))
                rates["in"][:, receiving] *= 1 - fault.size
            case "flood":
                size = fault.size * max(loads[self._nodes[link]] for link in pairwise(at))
                self._carry(rates, list(at), np.full((len(rates["out"]), 1), size))
                rates["in"][:, self._edge_port(rates["in"], at[0])] += size
                rates["out"][:, self._edge_port(rates["out"], at[-1])] += size
            case "errors":
                rates["errors"][:, self._ports(at[1], at[0])[0]] += fault.size

    def _ports(self, sender: str, receiver: str) -> Ints:
        return self._cabling.ports_of(self._nodes[sender, receiver])

    def _only(self, router: str) -> Floats:
        return np.asarray(np.arange(len(self._routers)) == self._routers[router], float)

    def _edge_port(self, rates: Floats, router: str) -> Ints:
        """The router's busiest port out of the network, if it has one."""
        ports = np.flatnonzero((self._cabling.router == self._routers[router]) & (self._far < 0))
        return ports[np.argsort(-np.nansum(rates[:, ports], axis=0))[:1]]

    def _carry(self, rates: Rates, route: list[str], amount: Floats) -> None:
        for sender, receiver in pairwise(route):
            sending, receiving = self._ports(sender, receiver), self._ports(receiver, sender)
            rates["out"][:, sending] += amount * _shares(rates["out"][:, sending])
            rates["in"][:, receiving] += amount * _shares(rates["in"][:, receiving])

    def _cut(self, rates: Rates, a: str, b: str) -> None:
        """Its traffic takes the shortest way round, if there is one."""
        loads, rest = self._cabling.loads(rates["out"], rates["in"]), nx.restricted_view(self._graph, [], [(a, b)])
        for sender, receiver in ((a, b), (b, a)):
            amount = np.nan_to_num(loads[:, [self._nodes[sender, receiver]]])
            if nx.has_path(rest, sender, receiver):
                self._carry(rates, nx.shortest_path(rest, sender, receiver), amount)
            else:
                self._withdraw(rates, "out", "in", amount * self._only(receiver))
                self._withdraw(rates, "in", "out", amount * self._only(sender))
        self._darken(rates, np.concatenate([self._ports(a, b), self._ports(b, a)]))

    def _darken(self, rates: Rates, ports: Ints) -> None:
        for role in rates.values():
            role[:, ports] *= 0

    def _shift(self, rates: Rates, sender: str, receiver: str, share: float, port: int = -1) -> None:
        """A share of one member's traffic moves to the rest of its bundle."""
        sending, receiving = self._ports(sender, receiver), self._ports(receiver, sender)
        port = port if port >= 0 else int(sending[0])
        peer = self._cabling.peer[port] if self._cabling.peer[port] >= 0 else receiving[0]
        for role, member, members in ((rates["out"], port, sending), (rates["in"], peer, receiving)):
            others, moved = members[members != member], share * np.nan_to_num(role[:, [member]])
            role[:, others] += moved * _shares(role[:, others])
            role[:, [member]] -= moved

    def _fail(self, rates: Rates, router: str) -> None:
        """It falls silent, and what it carried is gone."""
        facing, own = self._far == self._routers[router], self._cabling.router == self._routers[router]
        arrived, left = (np.nan_to_num(rates[role] * facing) @ self._by_router for role in ("in", "out"))
        self._darken(rates, np.flatnonzero(facing | own))
        self._withdraw(rates, "out", "in", arrived)
        self._withdraw(rates, "in", "out", left)
        for role in rates.values():
            role[:, own] = np.nan

    def _withdraw(self, rates: Rates, onward: str, facing: str, amounts: Floats) -> None:
        """Take `amounts`, by router, off each router's `onward` rates in proportion, and so on at its neighbours."""
        cabling = self._cabling
        cabled = np.arange(cabling.cabled)
        to_neighbour: Any = sparse.csr_array((np.ones(len(cabled)), (cabled, self._far[cabled])), self._by_router.shape)
        for _ in range(_HOPS):
            totals = np.nan_to_num(rates[onward]) @ self._by_router
            shares = np.minimum(np.divide(amounts, totals, out=np.zeros_like(totals), where=totals > 0), 1)
            amounts = np.nan_to_num(rates[onward] * shares[:, cabling.router]) @ to_neighbour
            rates[onward] *= 1 - shares[:, cabling.router]
            rates[facing][:, cabled] *= 1 - shares[:, self._far[cabled]]


def _shares(members: Floats) -> Floats:
    """Each member's share of its bundle's traffic; even shares if there is none."""
    weights = np.nan_to_num(members) + 1e-30
    shares: Floats = weights / weights.sum(axis=1, keepdims=True)
    return shares
