"""Plain references for the path tests: every path by enumeration, and autoregressive signals."""

from itertools import pairwise

import networkx as nx
import numpy as np


def all_paths(graph, shortest, longest, starts=()):
    """Each path once, or once for each start that it may begin at."""
    growing = [(node,) for node in starts or graph]
    for nodes in range(2, longest + 1):
        growing = [(*path, node) for path in growing for node in graph[path[-1]] if node not in path]
        if nodes >= shortest:
            yield from (path for path in growing if starts or path[0] < path[-1])


def random_path(graph, nodes, rng, start=None):
    while True:
        path = [int(rng.integers(len(graph))) if start is None else start]
        while len(path) < nodes and (free := [node for node in graph[path[-1]] if node not in path]):
            path.append(free[rng.integers(len(free))])
        if len(path) == nodes:
            return path


def correlate(values, path, psi):
    """Make the last axis autoregressive along `path`, in place."""
    for a, b in pairwise(path):
        values[..., b] = psi * values[..., a] + np.sqrt(1 - psi**2) * values[..., b]
    return values


def numbered(graph):
    """The same graph, with node i in column i."""
    return nx.convert_node_labels_to_integers(graph)


def fat_tree(ports):
    half, graph = range(ports // 2), nx.Graph()
    for pod in range(ports):
        graph.add_edges_from((("agg", pod, a), ("edge", pod, b)) for a in half for b in half)
        graph.add_edges_from((("agg", pod, a), ("core", a, b)) for a in half for b in half)
    return numbered(graph)


def is_path(graph, nodes):
    return len(nodes) >= 2 and nx.is_simple_path(graph, list(nodes))
