from itertools import combinations

import networkx as nx
import numpy as np
import pytest

from support.graph_filters import changed, dense_filter, draw, low_pass, small_world
from topowatch.subgraph import GraphFilter, Suspect, choose_sensors


def divergences(graph, suspect, taps, sets):
    """The paper's D(z), less K, for each row of `sets`."""
    filters = dense_filter(graph, taps), dense_filter(changed(graph, suspect), taps)
    null, other = ((it @ it)[sets[:, :, None], sets[:, None, :]] for it in filters)
    traces = np.trace(np.linalg.solve(null, other) + np.linalg.solve(other, null), axis1=1, axis2=2)
    return traces / 2 - sets.shape[1]


def test_the_choice_is_within_two_percent_of_the_exhaustive_optimum():
    rng, shares = np.random.default_rng(0), []
    for case in range(40):
        size = int(rng.integers(8, 17))
        graph = nx.connected_watts_strogatz_graph(size, 4, rng.uniform(0.1, 0.9), seed=case)
        added = rng.permutation(list(nx.non_edges(graph)))[: rng.integers(1, 4)].tolist()
        suspect = Suspect("s", added=added, removed=list(graph.edges)[: case % 2])
        taps = low_pass(graph) if case % 3 else (1, 0.5, 0.25, 0.125)
        for choice in choose_sensors(GraphFilter(graph, taps), suspect, 6)[0]:
            chosen = divergences(graph, suspect, taps, np.array([choice.nodes]))[0]
            assert choice.divergence == pytest.approx(chosen, abs=1e-9)
            every = np.array(list(combinations(range(size), len(choice.nodes))))
            shares.append(chosen / divergences(graph, suspect, taps, every).max())
    assert len(shares) == 240 and np.mean(np.array(shares) >= 0.98) >= 0.95


def test_the_stated_power_is_what_the_test_has_on_those_sensors():
    graph, suspect = small_world(40), Suspect("s", added=((0, 20),))
    taps = low_pass(graph)
    choices, everything = choose_sensors(GraphFilter(graph, taps), suspect, 4)
    choice = choices[-1]
    snapshots = choice.snapshots_for(0.7, 1e-3)
    assert snapshots > everything.snapshots_for(0.7, 1e-3)
    assert choice.power(snapshots - 1, 1e-3) < 0.7 <= choice.power(snapshots, 1e-3)
    test = GraphFilter(graph, taps, sensors=choice.nodes).neyman_pearson(suspect)
    signal = draw(changed(graph, suspect), taps, 2000 * snapshots, np.random.default_rng(0))[:, choice.nodes]
    found = test.statistic(signal).reshape(2000, -1).sum(axis=1) > test.threshold(1e-3, snapshots)
    assert found.mean() == pytest.approx(choice.power(snapshots, 1e-3), abs=0.04)


def test_on_a_large_graph_the_nodes_near_the_suspect_hold_all_of_the_divergence():
    graph, suspect = small_world(900), Suspect("s", added=((700, 850),))
    taps = low_pass(graph)
    choices, near = choose_sensors(GraphFilter(graph, taps), suspect, 2)
    assert choices[-1].nodes == (700, 850)
    assert near.divergence == pytest.approx(divergences(graph, suspect, taps, np.arange(900)[None])[0], rel=1e-3)
