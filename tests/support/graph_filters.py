"""The subgraph paper's formulas with dense matrices and brute force, as a reference for the detectors."""

from itertools import combinations

import networkx as nx
import numpy as np

from topowatch.subgraph import GraphFilter, Suspect, choose_sensors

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


def divergences(graph, suspect, taps, sets):
    """The paper's D(z), less K, for each row of `sets`."""
    filters = dense_filter(graph, taps), dense_filter(changed(graph, suspect), taps)
    null, other = ((it @ it)[sets[:, :, None], sets[:, None, :]] for it in filters)
    traces = np.trace(np.linalg.solve(null, other) + np.linalg.solve(other, null), axis1=1, axis2=2)
    return traces / 2 - sets.shape[1]


def sensor_cases(count, seed):
    """Small graphs, each with a suspect and taps."""
    rng = np.random.default_rng(seed)
    for case in range(count):
        size, rewired = int(rng.integers(8, 17)), rng.uniform(0.1, 0.9)
        graph = nx.connected_watts_strogatz_graph(size, 4, rewired, seed=int(rng.integers(2**31)))
        added = rng.permutation(list(nx.non_edges(graph)))[: rng.integers(1, 4)].tolist()
        suspect = Suspect("s", added=added, removed=list(graph.edges)[: case % 2])
        yield graph, suspect, low_pass(graph) if case % 3 else (1, 0.5, 0.25, 0.125)


def shares_of_optimum(graph, suspect, taps, most):
    """For each number of sensors, the divergence of the chosen set over that of the best of all sets."""
    for choice in choose_sensors(GraphFilter(graph, taps), suspect, most)[0]:
        every = np.array(list(combinations(graph, len(choice.nodes))))
        yield (
            divergences(graph, suspect, taps, np.array([choice.nodes]))[0]
            / divergences(graph, suspect, taps, every).max()
        )
