from itertools import pairwise
from math import exp, log

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom, norm

from support.paths import all_paths, fat_tree, is_path, numbered, random_path
from topowatch import LongestRun, PairCount, PathScan
from topowatch.graph.network import Network
from topowatch.path.statistics import path_class, statistics
from topowatch.search.classes import hops_of
from topowatch.search.heap import strongest
from topowatch.search.tails import binomial_tail, least_sums, markov_tail, normal_tail, tail_at

LAWS = {
    "normal": (lambda rng, size: rng.normal(1, 1.5, size), normal_tail),
    "binomial": (lambda rng, size: rng.random(size) < 0.5, lambda longest: binomial_tail(longest, 0.05)),
    "linear": (lambda rng, size: rng.normal(0, 3, size), markov_tail),
}


def price(graph, path, lengths, starts):
    first_links = sum(graph.degree[node] for node in starts) or graph.number_of_edges()
    return log(first_links * lengths) + sum(log(graph.degree[node] - 1) for node in path[1:-1])


@st.composite
def small_classes(draw):
    size = draw(st.integers(3, 8))
    graph = nx.gnp_random_graph(size, draw(st.sampled_from([0.3, 0.5, 0.9])), seed=draw(st.integers(0, 10**6)))
    graph.add_edge(0, 1)
    longest = draw(st.integers(2, min(size, 6)))
    return graph, draw(st.integers(2, longest)), longest, draw(st.sampled_from([(), (), (0,), (0, 2)]))


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(small_classes(), st.sampled_from(list(LAWS)), st.sampled_from([1.0, -1.0]), st.booleans(), st.integers(0, 10**6))
def test_exact_search_equals_brute_force(case, law, sign, graded, seed):
    graph, shortest, longest, starts = case
    network, rng, tail = Network(graph), np.random.default_rng(seed), LAWS[law][1](longest)
    scores = sign * LAWS[law][0](rng, len(network.keys)).astype(np.float32)
    scores[rng.random(len(scores)) < 0.1] = np.nan
    options = (PathScan if graded else PairCount)(shortest=shortest, longest=longest, starts=starts, exact=True)

    def evidence(path):
        total = sign * scores[network.links(hops_of(np.array(path)))].sum(dtype=float)
        value = tail_at(*tail, len(path) - 1, total) if total == total else -np.inf
        return value - price(graph, path, longest - shortest + 1, starts)

    truth = max(map(evidence, all_paths(graph, shortest, longest, starts)), default=-np.inf)
    best = path_class(network, options).best(scores, sign, tail)
    assert not best.capped
    if truth == -np.inf:
        assert not best.nodes
        assert not best.evidence > 0
    else:
        assert best.evidence == pytest.approx(truth, abs=1e-5)
        assert evidence(best.nodes) == pytest.approx(truth, abs=1e-5)
        assert is_path(graph, best.nodes)
        assert shortest <= len(best.nodes) <= longest
        assert not starts or best.nodes[0] in starts


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(small_classes())
def test_prices_spend_at_most_the_whole_level(case):
    graph, shortest, longest, starts = case
    paths = path_class(Network(graph), PathScan(shortest=shortest, longest=longest, starts=starts))
    members = list(all_paths(graph, shortest, longest, starts))
    whole = [
        stretch.price
        for path in members
        for stretch in paths.stretches(np.array(path))
        if stretch.stop - stretch.start == len(path) - 1
    ]
    assert whole == pytest.approx([price(graph, path, longest - shortest + 1, starts) for path in members])
    assert sum(exp(-price) for price in whole) <= 1 + 1e-9
    assert exp(paths.log_size()) >= len(members) - 1e-6


def test_class_size_is_exact_without_short_cycles():
    graph = nx.balanced_tree(3, 4)
    for starts in ((), (0, 5)):
        paths = path_class(Network(graph), PathScan(shortest=3, longest=6, starts=starts))
        assert exp(paths.log_size()) == pytest.approx(len(list(all_paths(graph, 3, 6, starts))))


def test_tails_match_their_laws_and_never_exceed_them():
    for links in (1, 3, 11):
        for total in np.linspace(-5, 600, 301) + 0.1:
            truth = -norm.logsf(total / np.sqrt(links))
            assert tail_at(*normal_tail(12), links, total) <= truth + 1e-9
            assert not 0 < total < 500 or tail_at(*normal_tail(12), links, total) > truth - 0.01
        for count in range(links + 1):
            assert tail_at(*binomial_tail(12, 0.1), links, count) == pytest.approx(-binom.logsf(count - 1, links, 0.1))
    for tail in (normal_tail(12), markov_tail(12)):
        assert [tail_at(*tail, 4, total) for total in least_sums(tail, 4, [3.0, 40.0])] == pytest.approx([3, 40])


@pytest.mark.parametrize("size", [0, 5, 64, 1000])
@pytest.mark.parametrize("room", [1, 2, 21])
def test_strongest_keeps_the_top_scores(size, room):
    scores = np.random.default_rng(size).normal(size=size).astype(np.float32)
    scores[::7] = np.nan
    keys, places = np.empty(room), np.empty(room, np.int64)
    kept = min(strongest(scores, -1.0, 0.5, keys, places), room)
    assert sorted(keys[:kept]) == sorted(-scores[scores < -0.5])[-room:]
    assert (-scores[places[:kept]] == keys[:kept]).all()


GRAPHS = {
    "regular": lambda: numbered(nx.random_regular_graph(4, 300, seed=1)),
    "hubs": lambda: nx.barabasi_albert_graph(400, 2, seed=1),
    "fat tree": lambda: fat_tree(20),
}


@pytest.mark.parametrize("name", GRAPHS)
@pytest.mark.parametrize("starts", [(), (3,)])
def test_pruned_search_finds_the_alarms_of_the_exact_one(name, starts):
    """Each planted path is about as strong as the threshold, where pruning has most to lose."""
    graph, rng, threshold = GRAPHS[name](), np.random.default_rng(0), 10
    network, tail = Network(graph), normal_tail(12)
    pruned, exact = (path_class(network, PathScan(starts=starts, exact=exact)) for exact in (False, True))
    alarms = found = 0
    for nodes in (4, 8, 12) * 70:
        path, scores = random_path(graph, nodes, rng, *starts), rng.standard_normal(len(network.keys), np.float32)
        needed = price(graph, path, 11, starts) + threshold - 3
        scores[network.links(hops_of(np.array(path)))] += np.sqrt(2 * needed / (nodes - 1))
        quick, truth = pruned.best(scores, 1.0, tail), exact.best(scores, 1.0, tail)
        assert not truth.capped
        assert quick.evidence <= truth.evidence + 1e-6
        assert not quick.nodes or is_path(graph, quick.nodes)
        alarms, found = alarms + (truth.evidence > threshold), found + (quick.evidence > threshold)
    assert alarms > 70
    assert found >= 0.98 * alarms


@pytest.mark.parametrize("make", [nx.star_graph, nx.complete_graph, lambda size: nx.complete_bipartite_graph(30, size)])
@pytest.mark.parametrize("options", [PathScan(), PathScan(starts=(0,)), PairCount()])
def test_trouble_everywhere_in_a_dense_graph_still_gives_a_path(make, options):
    graph = make(300)
    network = Network(graph)
    scores = np.random.default_rng(0).normal(9, 1, len(network.keys)).astype(np.float32)
    best = path_class(network, options).best(scores, 1.0, normal_tail(12))
    assert is_path(graph, best.nodes)
    assert best.evidence > 50


def test_a_path_is_followed_through_a_large_hub():
    graph = nx.star_graph(20_000)
    graph.add_edges_from([(20_001, 17), (19_000, 20_002)])
    network, path = Network(graph), [20_001, 17, 0, 19_000, 20_002]
    scores = np.random.default_rng(0).standard_normal(len(network.keys), np.float32)
    scores[network.links(hops_of(np.array(path)))] = 7
    best = path_class(network, PathScan()).best(scores, 1.0, normal_tail(12))
    assert list(best.nodes) in (path, path[::-1])
    assert not best.capped


def test_the_work_cap_is_reported_and_more_effort_lifts_it():
    network = Network(nx.complete_graph(9))
    scores = np.random.default_rng(0).normal(3, 1, len(network.keys)).astype(np.float32)
    for exact in (False, True):
        slight, ample = (
            path_class(network, PathScan(exact=exact, effort=effort)).best(scores, 1.0, normal_tail(12))
            for effort in (0.002, 4)
        )
        assert slight.capped
        assert "work cap" in slight.caveat
        assert not ample.capped
        assert ample.evidence >= slight.evidence


def test_routes_pay_for_themselves_alone():
    network = Network(nx.grid_2d_graph(6, 6))
    row, column = [(0, y) for y in range(5)], [(x, 3) for x in range(4)]
    paths = path_class(network, PathScan(routes=(row, column, row[::-1])))
    scores = np.full(len(network.keys), 50, np.float32)
    on_row, on_column = (network.links(network.pairs(pairwise(route))) for route in (row, column))
    scores[on_row], scores[on_column] = 2, 1
    best = paths.best(scores, 1.0, normal_tail(5))
    assert [network.nodes[node] for node in best.nodes] == row
    assert best.evidence == pytest.approx(-norm.logsf(4) - log(2), abs=0.01)

    scores[on_row[0]] = np.nan
    best = paths.best(scores, 1.0, normal_tail(5))
    assert [network.nodes[node] for node in best.nodes] == row[1:]
    assert best.evidence == pytest.approx(-norm.logsf(6 / np.sqrt(3)) - log(2), abs=0.01)
    scores[on_row] = scores[on_column] = np.nan
    assert np.isnan(paths.evidence(scores, 1.0, normal_tail(5)))


def test_a_run_may_lie_anywhere_on_a_route():
    network, options = Network(nx.path_graph(9)), LongestRun(routes=(tuple(range(8)),), t=(0.01,), sign="positive")
    paths = path_class(network, options)
    (run,), values = statistics(options, paths), np.array([0.0, 0, 1, 1, 1, 1, 2, 3, 3])
    assert paths.best(run.scores(values[:-1], values[1:]), 1.0, run.tail).nodes == (2, 3, 4, 5)
    assert exp(paths.log_size()) == pytest.approx(28)
