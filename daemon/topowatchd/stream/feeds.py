"""Hands a stream's slots to a monitor: in its order of nodes or, with signals on links, as ports by role."""

from typing import Any

import numpy as np

from topowatch.graph.cabling import ROLES
from topowatch.numerics.arrays import Doubles, Floats
from topowatch.wording import BITS_IN
from topowatchd.topology.slots import Slots

_MEGABIT = 1e6
"""A speed under this is in Mbit/s, as IF-MIB and OpenConfig give it."""


class NodeFeed:
    outgrown = False

    def __init__(self, slots: Slots) -> None:
        topology = slots.topology
        self.network = network = topology.network
        self._columns = None if tuple(network.nodes) == topology.nodes else np.argsort(network.numbers(topology.nodes))

    def readings(self, values: Doubles) -> Doubles:
        return values if self._columns is None else values.take(self._columns, 1)

    def signals(self, values: Doubles, readings: Any) -> Doubles:
        """In the topology's order of nodes."""
        return values


class PortFeed:
    def __init__(self, slots: Slots, unit: str) -> None:
        self._slots, self._bits, topology = slots, BITS_IN.get(unit), slots.topology
        self.network = cabling = slots.cabling()
        self._others, self._known = len(slots.other_ports), -1
        self._directions = np.array([topology.columns[node] for node in cabling.directions])
        self._nodes = np.argsort(self._directions)

    @property
    def outgrown(self) -> bool:
        """Whether a port has turned up that the cabling lacks."""
        return len(self._slots.other_ports) > self._others

    def _index(self) -> None:
        """For each role that has come, the slot of each port. -1 where there is none."""
        slots, self._known = self._slots, len(self._slots)
        columns = {role: np.full(len(self.network.ports), -1) for role in ROLES}
        for number, slot in enumerate(slots.ports, slots.nodes):
            columns[slot.role][self.network.index[slot.port]] = number
        self._columns = {role: it for role, it in columns.items() if it.max() >= 0 and (role != "speed" or self._bits)}

    def readings(self, values: Doubles) -> dict[str, Doubles]:
        if self._known != len(self._slots):
            self._index()
        readings: dict[str, Doubles] = {}
        for role, columns in self._columns.items():
            readings[role] = rows = values.take(columns, 1)
            rows[:, columns < 0] = np.nan
        if (speed := readings.get("speed")) is not None and self._bits:
            readings["speed"] = np.where(speed < _MEGABIT, speed * _MEGABIT, speed) / self._bits
        if not self._slots.cabled or not np.isnan(values[:, : self._slots.nodes]).all():
            readings["directions"] = values.take(self._directions, 1)
        return readings

    def put_back(self, values: Doubles, readings: dict[str, Floats]) -> None:
        """Write changed readings of traffic into the rows that they came from."""
        if not (roles := self._columns.keys() & readings.keys() & {"out", "in"}):
            values[:, self._directions] = self.network.loads(readings["out"], None)
        for role in roles:
            columns, values[:, : self._slots.nodes] = self._columns[role], np.nan
            values[:, columns[columns >= 0]] = readings[role][:, columns >= 0]

    def signals(self, values: Doubles, readings: Any) -> Doubles:
        given = values[:, : self._slots.nodes]
        if not readings.keys() & {"out", "in"}:
            return given
        loads = self.network.loads(readings.get("out"), readings.get("in"))
        return np.where(given == given, given, loads.take(self._nodes, 1))
