"""The subgraph paper's formulas with dense matrices, as a reference that shares no code with the detectors."""

import networkx as nx
import numpy as np

SHIFTS = {
    "laplacian": nx.laplacian_matrix,
    "normalised-laplacian": nx.normalized_laplacian_matrix,
    "adjacency": nx.adjacency_matrix,
}


def small_world(size, seed=0):
    return nx.connected_watts_strogatz_graph(size, 4, 0.2, seed=seed)


def low_pass(graph):
    """Taps of (1 - 0.9 L / c)^3, with c above the largest eigenvalue even after a few links are added."""
    bound = 2 + max(graph.degree[a] + graph.degree[b] for a, b in graph.edges)
    return tuple(np.polynomial.polynomial.polypow([1, -0.9 / bound], 3).tolist())


def changed(graph, suspect):
    graph = graph.copy()
    graph.remove_edges_from(suspect.removed)
    for a, b, *weight in (*suspect.added, *suspect.reweighted):
        graph.add_edge(a, b, weight=weight[0] if weight else 1)
    return graph


def dense_filter(graph, taps, shift="laplacian"):
    matrix, result = SHIFTS[shift](graph), np.zeros((len(graph), len(graph)))
    for tap in reversed(taps):
        result = matrix @ result + tap * np.eye(len(graph))
    return result


def draw(graph, taps, ticks, rng, shift="laplacian"):
    return rng.standard_normal((ticks, len(graph))) @ dense_filter(graph, taps, shift)


def dense_forms(usual, other, nodes=slice(None)):
    """The matrices of equations (5), (8) and (9), and the null covariance."""

    def seen(matrix):
        return matrix[nodes][:, nodes]

    null, difference = seen(usual @ usual), other - usual
    precision = np.linalg.inv(null)
    return (
        precision - np.linalg.inv(seen(other @ other)),
        precision @ seen(usual @ difference + difference @ usual) @ precision / 2,
        precision @ precision / 2,
        null,
    )
