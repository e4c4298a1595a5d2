"""Which pairs are scanned for a link that appeared or vanished."""

from collections.abc import Hashable, Sequence

import numpy as np

from topowatch.graph.lookup import find_pairs
from topowatch.graph.network import Network
from topowatch.numerics.arrays import Ints

ALL_PAIRS_UP_TO = 400
"""Nodes. On larger graphs only links and near pairs are scanned, so that work stays linear."""
_NEAR_PER_LINK = 3


def _near_pairs(network: Network) -> Ints:
    """Pairs with a common neighbour. The neighbours of hubs are left out, as many as keeps the count linear."""
    degree = network.degree
    degrees, nodes = np.unique(degree, return_counts=True)
    affordable = np.cumsum(nodes * degrees * (degrees - 1) // 2) <= _NEAR_PER_LINK * len(network.keys)
    keys: list[Ints] = [np.empty(0, np.int64)]
    for count in degrees[affordable & (degrees > 1)]:
        around = network.neighbours[network.offsets[:-1][degree == count, None] + np.arange(count)]
        a, b = np.triu_indices(count, 1)
        keys.append(network.key(around[:, a], around[:, b]).ravel())
    return np.concatenate(keys)


def scanned_pairs(network: Network, watch: Sequence[Sequence[Hashable]]) -> Ints:
    """Sorted keys; they include every link."""
    if network.size <= ALL_PAIRS_UP_TO:
        return network.key(*np.triu_indices(network.size, 1))
    watched = network.key(*find_pairs(network, watch).T)
    return np.unique(np.concatenate([network.keys, _near_pairs(network), watched]))


def describe_pairs(network: Network, watch: Sequence[Sequence[Hashable]]) -> str:
    count = len(scanned_pairs(network, ()))
    if network.size <= ALL_PAIRS_UP_TO:
        return f"all {count:,} pairs"
    near = f"{len(network.keys):,} existing links and {count - len(network.keys):,} pairs two hops apart"
    return near + (f", and {len(watch):,} on the watch list" if watch else "")
