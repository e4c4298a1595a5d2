from math import log

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom, multivariate_normal, norm

from support.paths import all_paths, correlate, numbered, random_path
from topowatch import LikelihoodRatio, LongestRun, PairCount
from topowatch.path import SnapshotTest, likelihood_ratio_test, longest_run_test, pair_count_test
from topowatch.path.statistics import log_likelihood_ratios, proposition_1_t

GRAPH = numbered(nx.random_regular_graph(4, 60, seed=0))
ROUTES = tuple(tuple(random_path(GRAPH, 6, np.random.default_rng(seed))) for seed in range(3))
FUNCTIONS = [pair_count_test, longest_run_test, likelihood_ratio_test]


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.integers(2, 12), st.floats(0.01, 0.999), st.sampled_from([1, -1]), st.integers(0, 10**6))
def test_link_scores_add_up_to_the_dense_likelihood_ratio(nodes, size, sign, seed):
    values, places = np.random.default_rng(seed).standard_normal(nodes), np.arange(nodes)
    covariance = (sign * size) ** np.abs(places[:, None] - places)
    dense = multivariate_normal(cov=covariance).logpdf(values) - norm.logpdf(values).sum()
    assert log_likelihood_ratios(values[:-1], values[1:], sign * size).sum() == pytest.approx(dense, 1e-4, 1e-4)


@pytest.mark.parametrize("kind", [PairCount, LongestRun, LikelihoodRatio])
@pytest.mark.parametrize("where", [{}, {"starts": (0, 1)}, {"routes": ROUTES}, {"shortest": 5, "longest": 5}], ids=str)
def test_false_alarms_stay_within_the_level(kind, where):
    test, rng, trials = SnapshotTest(GRAPH, kind(**where)), np.random.default_rng(1), 600
    p_values = np.array([test(values).p_value for values in rng.standard_normal((trials, len(GRAPH)))])
    for level in (0.01, 0.05, 0.3):
        assert (p_values <= level).sum() <= binom.ppf(0.99, trials, level)


def test_the_bound_on_one_route_is_nearly_tight():
    """So the test above could fail: with nothing to search, most of the level is spent."""
    test = SnapshotTest(nx.path_graph(2), PairCount(routes=((0, 1),), t=(0.1,), sign="positive"), level=0.113)
    rejected = np.mean([test(values).rejected for values in np.random.default_rng(0).standard_normal((3000, 2))])
    assert 0.06 < rejected < 0.113


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("sign", [1, -1])
def test_near_copies_are_found_with_their_sign(function, sign):
    rng = np.random.default_rng(2)
    path = random_path(GRAPH, 8, rng)
    values = correlate(rng.standard_normal(len(GRAPH)), path, sign * 0.9999)
    result = function(GRAPH, values, level=0.001)
    assert (result.rejected, result.sign, result.capped) == (True, sign, False)
    assert len(set(result.path) & set(path)) >= 6
    assert not function(GRAPH, values, level=0.001, sign="negative" if sign > 0 else "positive").rejected


def test_statistics_equal_the_papers_maxima():
    """On a regular graph all paths of one length have one price, so the best path is that of the paper."""
    graph, rng, nodes, t, psi = nx.petersen_graph(), np.random.default_rng(3), 6, 0.4, 0.7
    paths = np.array(list(all_paths(graph, nodes, nodes)))
    covariance = psi ** np.abs(np.arange(nodes)[:, None] - np.arange(nodes))
    form, options = np.eye(nodes) - np.linalg.inv(covariance), {"longest": nodes, "sign": "positive", "exact": True}
    for values in rng.standard_normal((20, 10)):
        count = (np.abs(np.diff(values[paths])) <= np.sqrt(2) * t).sum(axis=1).max()
        assert pair_count_test(graph, values, t=t, shortest=nodes, **options).statistic == count
        ratio = (np.einsum("pi,ij,pj->p", values[paths], form, values[paths]) - np.linalg.slogdet(covariance)[1]) / 2
        result = likelihood_ratio_test(graph, values, psi=psi, shortest=nodes, **options)
        assert result.statistic == pytest.approx(ratio.max(), abs=1e-4)
        close = nx.Graph((a, b) for a, b in graph.edges if abs(values[a] - values[b]) <= np.sqrt(2) * t)
        run = max((len(path) - 1 for path in all_paths(close, 2, nodes)), default=0)
        assert longest_run_test(graph, values, t=t, **options).statistic == run


@pytest.mark.parametrize("kind", [PairCount, LongestRun, LikelihoodRatio])
@pytest.mark.parametrize("graph", [GRAPH, nx.barabasi_albert_graph(80, 2, seed=0)], ids=["regular", "hubs"])
def test_pruning_keeps_the_rejections_of_the_exact_search(kind, graph):
    pruned, exact = (SnapshotTest(graph, kind(exact=exact, longest=10, sign="positive")) for exact in (False, True))
    rng, verdicts = np.random.default_rng(4), []
    for nodes, psi in [(5, 0.9999), (10, 0.998)] * 50:
        values = correlate(rng.standard_normal(len(graph)), random_path(graph, nodes, rng), psi)
        verdicts.append((pruned(values).rejected, exact(values).rejected))
    found, alarms = np.sum(verdicts, axis=0)
    assert alarms > 30
    assert 0.98 * alarms <= found <= alarms


def test_knowing_the_start_or_the_route_buys_power():
    graph, rng = numbered(nx.random_regular_graph(4, 1000, seed=0)), np.random.default_rng(5)
    path = random_path(graph, 8, rng)
    signal = correlate(rng.standard_normal((60, len(graph))), path, 0.997)
    classes = ({}, {"starts": path[:1]}, {"routes": [path]})
    tests = (SnapshotTest(graph, LikelihoodRatio(**where)) for where in classes)
    anywhere, started, routed = (sum(test(values).rejected for values in signal) for test in tests)
    assert anywhere < started < routed


@pytest.mark.parametrize(("log_size", "nodes"), [(0.0, 30), (12.6, 8), (60.0, 40)])
def test_proposition_1_takes_the_largest_t(log_size, nodes):
    twice_p = 2 * (2 * norm.cdf(proposition_1_t(log_size, nodes)) - 1)
    assert twice_p < 1
    assert twice_p - log(twice_p) - 1 == pytest.approx(max(8 * log_size / nodes, 1))


def test_reference_mode_rejects_above_half_of_the_pairs():
    values, options = np.arange(30.0), {"reference": True, "shortest": 8, "longest": 8, "sign": "positive"}
    values[[3, 4, 5]], values[[7, 8, 9]] = 3, 7
    result = pair_count_test(nx.cycle_graph(30), values, **options)
    assert (result.rejected, result.statistic) == (False, 4)
    assert result.parameter == pytest.approx(proposition_1_t(log(30), 8))
    values[10] = 7
    assert pair_count_test(nx.cycle_graph(30), values, **options).rejected


@pytest.mark.parametrize("function", FUNCTIONS)
def test_missing_values_are_never_close(function):
    values = np.random.default_rng(6).standard_normal(40)
    values[5:15], values[20:30] = np.nan, np.inf
    result = function(nx.cycle_graph(40), values, level=0.001)
    assert not result.rejected
    assert np.isfinite(values[list(result.path)]).all()


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (np.zeros(4), {}, "shape"),
        (np.full(5, np.nan), {}, "no link has a value"),
        (np.zeros(5), {"level": 5}, "level"),
        (np.zeros(5), {"t": 0}, "each t"),
        (np.zeros(5), {"t": []}, "t must list"),
        (np.zeros(5), {"starts": ["ams"]}, "starts: the graph has no node 'ams'"),
        (np.zeros(5), {"starts": [1.1]}, "in quotes"),
        (np.zeros(5), {"starts": "ams"}, "not a string"),
        (np.zeros(5), {"starts": [[0, 1]]}, "is not the name of a node"),
        (np.zeros(5), {"routes": [0, 1]}, "list of nodes"),
        (np.zeros(5), {"routes": [[0, 1], [0, 2]]}, "route 2: the graph has no link between 0 and 2"),
        (np.zeros(5), {"routes": [[0, 1, 0]]}, "twice"),
        (np.zeros(5), {"routes": [[0]]}, "route 1 needs"),
        (np.zeros(5), {"routes": [[0, 1]], "starts": [0]}, "not both"),
        (np.zeros(5), {"reference": True}, "one length"),
        (np.zeros(5), {"shortest": 6}, "only 5"),
        (np.zeros(5), {"sign": "+"}, "sign must be"),
        (np.zeros(5), {"effort": 0}, "effort"),
    ],
)
def test_bad_input_is_named(values, options, message):
    with pytest.raises(ValueError, match=message):
        pair_count_test(nx.path_graph(5), values, **options)
