"""Remembers which circuits stopped carrying traffic, since a flat line is in no correlation and so in no alarm."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from topowatch.numerics.packing import pack, unpack
from topowatchd.state import State, carry_columns
from topowatchd.topology.model import Topology

_BUSY_TICKS = 64
"""A circuit that was idle more recently than this has not dropped out; it is merely quiet."""
_TICKS_BEFORE_ONSET = 128


class Dropouts:
    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        self._touching: dict[str, list[str]] = defaultdict(list)
        for node, circuit in topology.circuits.items():
            self._touching[circuit.sender].append(node)
            self._touching[circuit.receiver].append(node)
        # For each circuit, the tick at which its present run of zeros, or of traffic, began; and how long the last
        # run of traffic lasted.
        self._ticks = np.full((3, len(topology.circuits)), np.nan)

    def advance(self, first: int, values: NDArray[np.float64]) -> None:
        if not self._topology.circuits:
            return
        zero_since, busy_since, _ = self._ticks
        changing = (np.isnan(zero_since) & (values == 0).any(axis=0)) | (
            np.isnan(busy_since) & (values > 0).any(axis=0)
        )
        if not changing.any():
            return
        zero_since, busy_since, busy_for = ticks = self._ticks[:, changing]
        for tick, row in enumerate(values[:, changing], first):
            stops, starts = (row == 0) & np.isnan(zero_since), (row > 0) & np.isnan(busy_since)
            busy_for[stops] = tick - busy_since[stops]
            zero_since[stops], busy_since[stops] = tick, np.nan
            zero_since[starts], busy_since[starts] = np.nan, tick
        self._ticks[:, changing] = ticks

    def near(self, nodes: Iterable[str], onset: int) -> list[str]:
        """The circuits, at most one hop from these, that dropped to zero around `onset` or since, and still are."""
        circuits = self._topology.circuits
        nearby = {node for node in nodes if node in circuits}
        for _ in range(2):
            routers = {router for node in nearby for router in (circuits[node].sender, circuits[node].receiver)}
            nearby = {node for router in routers for node in self._touching[router]}
        zero_since, _, busy_for = self._ticks
        dropped = np.flatnonzero((zero_since >= onset - _TICKS_BEFORE_ONSET) & (busy_for >= _BUSY_TICKS))
        return sorted(nearby.intersection(self._topology.nodes[column] for column in dropped))

    def export_state(self) -> State:
        return {"circuits": pack(list(self._topology.circuits)), "ticks": self._ticks.copy()}

    def restore_state(self, state: State) -> None:
        if self._topology.circuits and state:
            self._ticks = carry_columns(state["ticks"], unpack(state["circuits"]), self._topology.columns)
