import numpy as np
import pytest

from support.graph_filters import changed, divergences, draw, low_pass, sensor_cases, shares_of_optimum, small_world
from topowatch.subgraph import GraphFilter, Suspect, choose_sensors


def test_the_choice_is_within_two_percent_of_the_exhaustive_optimum():
    shares = np.array([share for case in sensor_cases(40, seed=0) for share in shares_of_optimum(*case, most=6)])
    assert len(shares) == 240 and np.mean(shares >= 0.98) >= 0.95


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
