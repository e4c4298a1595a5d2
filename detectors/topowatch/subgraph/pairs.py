"""The nodes and pairs that options name, and which pairs are scanned for a link that appeared or vanished."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from topowatch.arrays import Ints
from topowatch.network import Network

ALL_PAIRS_UP_TO = 400
"""Nodes. On larger graphs only links and near pairs are scanned, so that work stays linear."""
_NEAR_PER_LINK = 3


def find_nodes(network: Network, names: Iterable[Hashable], distinct: bool = False) -> Ints:
    """Node numbers. A config's 7 and "7" both name whichever of the two the graph has."""
    numbers, by_text = [], None
    for name in names:
        if not isinstance(name, Hashable):
            raise ValueError(f"{name!r} is not the name of a node")
        if type(name) in (str, int) and name not in network.index:
            by_text = by_text or {str(node): node for node in network.nodes}
            name = by_text.get(str(name), name)
        elif not isinstance(name, tuple) and name not in network.index:
            raise ValueError(f"the graph has no node {name!r}; in YAML, put a name such as no or 1.10 in quotes")
        numbers.append(network.number(name))
    if distinct and len(set(numbers)) < len(numbers):
        raise ValueError(f"node {network.nodes[max(numbers, key=numbers.count)]!r} is listed twice")
    return np.array(numbers, np.int32)


def find_pairs(network: Network, links: Sequence[Sequence[Hashable]]) -> Ints:
    """Rows of two node numbers."""
    pairs = find_nodes(network, (end for link in links for end in link[:2])).reshape(-1, 2)
    if len(loops := pairs[pairs[:, 0] == pairs[:, 1]]):
        raise ValueError(f"a link needs two nodes, not {network.nodes[loops[0, 0]]!r} twice")
    return pairs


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
