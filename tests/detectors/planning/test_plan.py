from math import inf, isnan

import networkx as nx
import numpy as np
import pytest

from support.delays import simulated_delay
from support.paths import fat_tree, numbered, random_path
from topowatch import LikelihoodRatio, PathScan
from topowatch.path import Plan

RING = nx.cycle_graph(60)
HUBS = nx.barabasi_albert_graph(200, 2, seed=0)


@pytest.mark.parametrize(
    ("graph", "nodes", "psi", "options"),
    [
        (RING, 4, 0.4, {}),
        (HUBS, 8, -0.3, {"baseline": "standard-normal"}),
        (fat_tree(8), 6, 0.35, {"false_alarm_every": 1e6, "detectors": [PathScan(windows=(64, 256))]}),
    ],
    ids=["ring", "hubs", "fat tree"],
)
def test_delays_are_within_30_percent_of_a_real_monitors(graph, nodes, psi, options):
    simulated = simulated_delay(graph, nodes, psi, trials=40, longest=512, **options)
    assert Plan(graph, **options).delay(nodes, psi) == pytest.approx(simulated, rel=0.3)


def test_a_route_and_a_snapshot_test_are_forecast_too():
    route = random_path(HUBS, 6, np.random.default_rng(0))
    for detector, psi in ((PathScan(routes=[route]), 0.2), (LikelihoodRatio(routes=[route]), 0.96)):
        options = {"detectors": [detector], "baseline": "standard-normal"}
        plan = Plan(HUBS, **options)
        assert plan.lengths == [6]
        simulated = simulated_delay(HUBS, 6, psi, trials=60, longest=256, history=512, path=route, **options)
        assert plan.delay(6, psi) == pytest.approx(simulated, rel=0.3 if psi < 0.5 else 0.5)


def test_forecasts_follow_the_configuration():
    graph = numbered(nx.random_regular_graph(4, 300, seed=0))

    def delay(every=1e4, **options):
        return Plan(graph, every, detectors=[PathScan(**options)], baseline="standard-normal").delay(8, 0.3)

    assert delay(starts=(0,)) < delay() < delay(every=1e9) < delay(every=1e9, windows=(1024,)) < inf
    assert delay(sign="negative") == delay(least_change=0.9) == inf


def test_nothing_is_forecast_below_the_bound():
    plan = Plan(RING, baseline="standard-normal")
    assert 0 < plan.hidden_below(8) < plan.hidden_below(2) < 0.1
    assert plan.delay(8, plan.hidden_below(8)) == inf


def test_what_cannot_be_planned_says_so():
    plan = Plan(nx.star_graph(9))
    assert isnan(plan.delay(4, 0.5))
    assert isnan(plan.hidden_below(4))
    with pytest.raises(ValueError, match="between -1 and 1"):
        plan.delay(3, 30)
    with pytest.raises(ValueError, match="no path test"):
        Plan(RING, detectors=["subgraph"])
