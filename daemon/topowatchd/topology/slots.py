"""Where a named value belongs."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from topowatchd.topology.model import Topology


class Slots:
    """The names under which values may come: each node and, with signals on links, each counting interface."""

    def __init__(self, topology: Topology) -> None:
        bundles = {node: circuit.interfaces for node, circuit in topology.circuits.items() if circuit.interfaces}
        self.names = (*topology.nodes, *(interface for members in bundles.values() for interface in members))
        self.index = {name: slot for slot, name in enumerate(self.names)} if bundles else topology.columns
        self._nodes = len(topology.nodes)
        self._bundle_columns = np.array([topology.columns[node] for node in bundles], dtype=np.intp)
        self._bundle_starts = np.cumsum([0, *map(len, bundles.values())])[:-1]

    def __len__(self) -> int:
        return len(self.names)

    def locate(self, names: Iterable[str]) -> NDArray[np.intp]:
        """The slot of each name, or -1."""
        return np.array([self.index.get(name, -1) for name in names], dtype=np.intp)

    def to_nodes(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Sum each bundle's members along the last axis. One missing member makes the bundle missing."""
        if not len(self._bundle_columns):
            return values
        nodes = values[..., : self._nodes].copy()
        sums = np.add.reduceat(values[..., self._nodes :], self._bundle_starts, axis=-1)
        given = nodes[..., self._bundle_columns]
        nodes[..., self._bundle_columns] = np.where(np.isnan(given), sums, given)
        return nodes
