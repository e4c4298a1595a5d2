"""The faults of a drill: what each is, where it can be put, and how soon it must be diagnosed."""

from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

import numpy as np

from topowatch.numerics.arrays import Doubles, Floats
from topowatch.numerics.gaps import median_of
from topowatchd.errors import InputError
from topowatchd.simulation.damage import Damage
from topowatchd.simulation.disturbances import Disturbance
from topowatchd.simulation.faults import Fault, FaultKind, places
from topowatchd.simulation.incidents import random_incidents
from topowatchd.stream import AlarmRecord
from topowatchd.stream.feeds import PortFeed
from topowatchd.topology.slots import Slots

Place = tuple[str, ...]
Verdict = Callable[[AlarmRecord], bool]

_SOON, _FLOW_TICKS, _FLOWS = 12, 150, 40
_LOAD_TICKS = 12


class Exercise(NamedTuple):
    title: str
    joint: str
    """What stands between the names of a place."""
    ticks: int
    places: list[Place]
    disturb: Callable[[Place, Doubles, Doubles], Verdict]
    """Takes a place, the rows before the fault and those to change."""
    lacks: str = ""
    """Why it cannot be tried."""


def exercises(slots: Slots, typical: Doubles, rng: np.random.Generator) -> list[Exercise]:
    """`typical` are some rows from all over the history."""
    return _OnLinks(slots).exercises(typical, rng) if slots.topology.circuits else _on_nodes(slots, rng)


def _on_nodes(slots: Slots, rng: np.random.Generator) -> list[Exercise]:
    topology = slots.topology

    def disturb(place: Place, before: Doubles, rows: Doubles) -> Verdict:
        disturbance = Disturbance("flow" if len(place) > 1 else "step", place)
        columns = [topology.columns[node] for node in place]
        rows[:, columns] = disturbance.apply(rows[:, columns], before[:, columns], rng)
        return disturbance.is_found_by

    try:
        paths = [
            it.nodes for it in islice(random_incidents(topology.graph, ["path"], start=0, duration=1, pause=0), _FLOWS)
        ]
    except InputError:
        paths = []
    nodes: list[Place] = [(topology.nodes[at],) for at in rng.permutation(len(topology.nodes))]
    return [
        Exercise("Step that doubles a node", "", _SOON, nodes, disturb),
        Exercise("Faint flow on five nodes", "–", _FLOW_TICKS, paths, disturb, "" if paths else "a path that long"),
    ]


class _OnLinks:
    def __init__(self, slots: Slots) -> None:
        self._feed = PortFeed(slots, "")
        self._cabling, self._damage = self._feed.network, Damage(self._feed.network)

    def exercises(self, typical: Doubles, rng: np.random.Generator) -> list[Exercise]:
        loads, both = np.nan_to_num(self._loads(typical)), self._rates(typical).keys() >= {"in", "out"}
        titles: dict[FaultKind, tuple[str, str]] = {
            "cut": ("Cut link", "–"),
            "router loss": ("2% lost in a router", ""),
            "link loss": ("5% lost on a link", "→"),
            "flood": ("Flood that doubles a route", "→"),
        }
        return [
            Exercise(
                title,
                joint,
                _SOON,
                places(self._cabling, kind, loads, rng, least=0),
                self._disturber(kind),
                "both in and out" if "loss" in kind and not both else "",
            )
            for kind, (title, joint) in titles.items()
        ]

    def _rates(self, rows: Doubles) -> dict[str, Floats]:
        """A direction's own value stands for its ports."""
        readings, cabling = self._feed.readings(rows), self._cabling
        rates: dict[str, Floats] = {role: readings[role] for role in ("out", "in") if role in readings}
        return rates or {"out": (readings["directions"] / cabling.members)[:, cabling.direction]}

    def _loads(self, rows: Doubles) -> Floats:
        rates = self._rates(rows)
        return median_of(self._cabling.loads(rates.get("out"), rates.get("in")))

    def _disturber(self, kind: FaultKind) -> Callable[[Place, Doubles, Doubles], Verdict]:
        def disturb(place: Place, before: Doubles, rows: Doubles) -> Verdict:
            fault, rates = Fault(kind, place, 0, len(rows)), self._rates(rows)
            self._damage.apply(fault, rates, 0, np.nan_to_num(self._loads(before[-_LOAD_TICKS:])))
            self._feed.put_back(rows, rates)
            return fault.is_found_by

        return disturb
