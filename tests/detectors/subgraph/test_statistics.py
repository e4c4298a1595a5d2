import networkx as nx
import numpy as np
import pytest
from scipy.linalg import eigvalsh

from support.graph_filters import changed, dense_filter, dense_forms, small_world
from topowatch.subgraph import GraphFilter, Suspect

TAPS = {
    "laplacian": (1, 0.3, 0.04, 0.01),
    "normalised-laplacian": (1, -0.7, 0.25, -0.05),
    "adjacency": (1, 0.12, 0.02),
}


def weighted_graph(size):
    graph, rng = small_world(size), np.random.default_rng(1)
    nx.set_edge_attributes(graph, {link: rng.uniform(0.5, 1.5) for link in graph.edges}, "weight")
    return graph


def suspect_on(graph, taps=None):
    links, absent = list(graph.edges), [(0, node) for node in range(10, 20) if not graph.has_edge(0, node)]
    return Suspect(
        "s", added=(absent[0], (*absent[1], 0.4)), removed=(links[9],), reweighted=((*links[30], 2.0),), taps=taps
    )


def all_tests(usual, suspect):
    return usual.neyman_pearson(suspect), usual.locally_most_powerful(suspect), usual.blind()


def assert_dense(usual, suspect, matrices, exact):
    *forms, null = matrices
    root = np.linalg.cholesky(null)
    signal = np.random.default_rng(2).standard_normal((5, len(null))) @ root.T
    for test, form, is_exact in zip(all_tests(usual, suspect), forms, exact, strict=True):
        weights = eigvalsh(root.T @ form @ root)
        deviation = np.sqrt(2 * weights @ weights)
        assert test.statistic(signal) == pytest.approx(((signal @ form) * signal).sum(axis=1), abs=1e-5 * deviation)
        assert test.statistic(signal[0]).shape == ()
        assert test.law.mean == pytest.approx(weights.sum(), abs=1e-5 * deviation + test.law.slack)
        assert test.law.deviation == pytest.approx(deviation, rel=1e-5 if is_exact else 0.02)
        assert (test.law.slack == 0) == is_exact


@pytest.mark.parametrize("other_taps", [False, True])
@pytest.mark.parametrize(
    ("size", "shift", "weighted"),
    [(40, shift, weighted) for shift in TAPS for weighted in (False, True)] + [(610, shift, True) for shift in TAPS],
)
def test_each_statistic_and_its_law_match_the_dense_formula(size, shift, weighted, other_taps):
    graph, taps = weighted_graph(size), TAPS[shift]
    suspect = suspect_on(graph, (1.05, 0.9 * taps[1], *taps[2:]) if other_taps else None)
    seen = graph if weighted else small_world(size)
    filters = dense_filter(seen, taps, shift), dense_filter(changed(seen, suspect), suspect.taps or taps, shift)
    exact = [size < 600 or not other_taps] * 2 + [size < 600]
    assert_dense(GraphFilter(graph, taps, shift, weighted=weighted), suspect, dense_forms(*filters), exact)


@pytest.mark.parametrize("size", [40, 610])
def test_on_sensors_the_statistics_use_the_covariances_of_those_nodes(size):
    graph, taps, sensors = small_world(size), TAPS["laplacian"], [11, 0, 4, 5, 10, 15]
    suspect = suspect_on(graph)
    matrices = dense_forms(dense_filter(graph, taps), dense_filter(changed(graph, suspect), taps), sensors)
    assert_dense(GraphFilter(graph, taps, sensors=sensors), suspect, matrices, [True] * 3)


def test_a_response_that_changes_sign_between_eigenvalues_is_inverted_on_a_small_graph():
    graph, taps = small_world(40), (1, -0.37)
    suspect = suspect_on(graph)
    matrices = dense_forms(dense_filter(graph, taps), dense_filter(changed(graph, suspect), taps))
    assert_dense(GraphFilter(graph, taps), suspect, matrices, [True] * 3)


def test_one_link_and_four_taps_need_at_most_six_weights():
    test = GraphFilter(small_world(2000), TAPS["laplacian"]).neyman_pearson(Suspect("s", added=((0, 1000),)))
    assert len(test.law.weights) <= 6


def test_whitening_undoes_the_filter_on_an_expander():
    usual = GraphFilter(nx.random_regular_graph(4, 5000, seed=0), (1, 0.5, 0.25, 0.125))
    white = np.random.default_rng(0).standard_normal((3, 5000))
    assert usual.whiten(usual.colour(white)) == pytest.approx(white, abs=1e-6)


@pytest.mark.parametrize("values", [np.zeros(5), np.full(40, np.nan)])
def test_values_that_do_not_fit_are_refused(values):
    with pytest.raises(ValueError, match="values"):
        GraphFilter(small_world(40), (1, 0.1)).blind().statistic(values)
