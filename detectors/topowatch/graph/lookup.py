"""Finds the nodes that options name, as a config file spells them."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from topowatch.graph.network import Network
from topowatch.numerics.arrays import Ints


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
