"""Faults that can be put into ports' rates, where to put them, and how to tell that an alarm diagnosed one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, cycle, pairwise
from typing import Literal, get_args

import networkx as nx
import numpy as np

from topowatch.alarm import Alarm
from topowatch.graph.cabling import Cabling
from topowatch.numerics.arrays import Floats
from topowatchd.errors import InputError
from topowatchd.stream.alarm_record import AlarmRecord

FaultKind = Literal["cut", "router loss", "flood", "member", "link loss", "router", "flap", "split", "errors"]
FAULT_KINDS: tuple[FaultKind, ...] = get_args(FaultKind)

_ALARM_KINDS = {
    "flap": ("down", "flapping"),
    "router loss": ("loss",),
    "link loss": ("loss",),
    "flood": ("surge",),
    "split": ("split",),
    "errors": ("errors",),
}
_STORIES = {
    "cut": "{link} is cut",
    "member": "one cable of {link} is cut",
    "flap": "{link} flaps",
    "router": "{link} fails",
    "router loss": "{link} silently loses {size:.0%} of its traffic",
    "link loss": "{route} silently loses {size:.0%} of its traffic",
    "flood": "a flood runs along {route}",
    "split": "{route} sends most of its traffic over one cable",
    "errors": "{route} starts to corrupt packets",
}
_SIZES = {"router loss": 0.02, "link loss": 0.05, "flood": 1.0, "split": 0.5, "errors": 50.0}
_FLOOD_ROUTERS = 4
_BUSY = 0.25
"""A fault is put on a link with at least this share of the median link's load."""


@dataclass(frozen=True, slots=True)
class Fault:
    """It lasts from row `start` up to row `stop`."""

    kind: FaultKind
    at: tuple[str, ...]
    """One router, the two ends of a link from its sender, or a flood's route."""
    start: int
    stop: int
    strength: float = 1.0

    @property
    def size(self) -> float:
        """The share that is lost or moved; for a flood, of its busiest link's load; or errors a second."""
        return self.strength * _SIZES.get(self.kind, 1.0)

    def describe(self) -> str:
        return _STORIES[self.kind].format(link="–".join(self.at), route="→".join(self.at), size=self.size)

    def is_found_by(self, alarm: Alarm | AlarmRecord) -> bool:
        """The right kind at the right place. A flood's route may be off by one router."""
        place = self.at[:1] if self.kind == "split" else self.at
        wrong = len(set(alarm.at) ^ set(place))
        return alarm.kind in _ALARM_KINDS.get(self.kind, ("down",)) and wrong <= (self.kind == "flood")


def router_graph(cabling: Cabling) -> "nx.Graph[str]":
    return nx.Graph(map(cabling.between, range(len(cabling.directions))))


def places(
    cabling: Cabling, kind: FaultKind, loads: Floats, rng: np.random.Generator, least: float = _BUSY
) -> list[tuple[str, ...]]:
    """Where such a fault would have something to disturb, in random order. `loads` are by direction."""
    busy = loads >= least * np.median(loads[loads > 0]) if (loads > 0).any() else loads > 0
    bundled = cabling.members > 1
    links = [
        cabling.between(node) for node in np.flatnonzero(busy & (bundled | (kind not in ("member", "split")))).tolist()
    ]
    graph = router_graph(cabling)
    found: list[tuple[str, ...]] = list(links)
    if kind in ("router", "router loss"):
        found = [(router,) for router in dict.fromkeys(sender for sender, _ in links) if graph.degree[router] > 1]
    elif kind in ("cut", "flap", "member"):
        found = list({frozenset(link): link for link in links}.values())
    elif kind == "flood":
        known = {cabling.between(node) for node in np.flatnonzero(loads == loads).tolist()}
        routes = (_route(graph, sender, rng) for sender in dict.fromkeys(sender for sender, _ in links))
        found = [route for route in routes if known.issuperset(pairwise(route))]
    return [found[number] for number in rng.permutation(len(found))]


def _route(graph: "nx.Graph[str]", ingress: str, rng: np.random.Generator) -> tuple[str, ...]:
    routes = list(nx.single_source_shortest_path(graph, ingress, _FLOOD_ROUTERS - 1).values())
    longest = [route for route in routes if len(route) == len(routes[-1])]
    return tuple(longest[rng.integers(len(longest))])


def random_faults(
    cabling: Cabling,
    loads: Floats,
    kinds: Sequence[FaultKind] = FAULT_KINDS,
    *,
    start: int,
    duration: int,
    pause: int,
    seed: int = 0,
) -> Iterator[Fault]:
    """Faults without end, one at a time, taking in turn those `kinds` for which the network has a place."""
    rng = np.random.default_rng(seed)
    if not (possible := [kind for kind in kinds if places(cabling, kind, loads, rng)]):
        raise InputError(f"the topology has no place for a fault such as '{kinds[0]}'")
    for kind, onset in zip(cycle(possible), count(start, duration + pause)):
        yield Fault(kind, places(cabling, kind, loads, rng)[0], onset, onset + duration)
