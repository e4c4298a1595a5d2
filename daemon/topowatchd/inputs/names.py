"""Finds the signal that a name stands for, and suggests one where it stands for none."""

import difflib
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from topowatchd.inputs.topology.model import Topology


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


def near_match(name: str, known: Iterable[str]) -> str:
    """The name in quotes, with the most similar known name if there is one."""
    folded = {candidate.casefold(): candidate for candidate in known}
    wanted = name[:200].casefold()
    if wanted not in folded:
        # The comparison is slow, so on a large graph only names that begin or end alike take part.
        alike = [key for key in folded if len(folded) < 2000 or key[:3] == wanted[:3] or key[-3:] == wanted[-3:]]
        close = difflib.get_close_matches(wanted, alike[:5000], n=1, cutoff=0.66)
        wanted = next(iter(close), "") or next((key for key in alike if wanted.startswith(f"{key}.")), "")
    return f"{name[:200]!r} (did you mean {folded[wanted]!r}?)" if wanted in folded else repr(name[:200])


def list_names(names: Sequence[str], known: Sequence[str] = (), limit: int = 5) -> str:
    """The first few names, each with its near match among `known`."""
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(near_match(name, known) for name in names[:limit]) + more


class UnknownNames:
    """Counts values that came under names the topology lacks, and remembers the first few names."""

    KEPT = 50

    def __init__(self) -> None:
        self.values = 0
        self.names: dict[str, None] = {}

    def add(self, names: Sequence[str]) -> None:
        self.values += len(names)
        for name in names[: self.KEPT]:
            if len(self.names) < self.KEPT:
                self.names[name[:200]] = None
