import msgspec
import networkx as nx
import numpy as np
import pytest
from scipy.stats import poisson

from support.paths import correlate, numbered, random_path
from topowatch import LikelihoodRatio, LongestRun, Monitor, Mute, PairCount, PathScan
from topowatch.options import DetectorOptions, describe, validate

GRAPH = numbered(nx.random_regular_graph(4, 80, seed=0))
SNAPSHOT_TESTS = ["pair-count", "longest-run", "likelihood-ratio"]


def fired(alarms):
    return [alarm for alarm in alarms if alarm.state == "firing"]


def incident(psi, seed=0, ticks=1000, during=slice(700, 900), nodes=9):
    rng = np.random.default_rng(seed)
    signal, path = rng.standard_normal((ticks, len(GRAPH))), random_path(GRAPH, nodes, rng)
    correlate(signal[during], path, psi)
    return signal, path


def mirrored():
    return incident(-0.9995, nodes=11)


def flow():
    signal, path = incident(0, nodes=11)
    signal[700:900, path] += np.random.default_rng(1).normal(0, 8, (200, 1))
    return signal, path


@pytest.mark.parametrize("detector", SNAPSHOT_TESTS)
@pytest.mark.parametrize(("baseline", "make", "sign"), [("standard-normal", mirrored, -1), ("learned", flow, 1)])
def test_an_incident_is_one_prompt_alarm_although_snapshots_miss_it(detector, baseline, make, sign):
    signal, path = make()
    firing, resolved = Monitor(GRAPH, 100_000, detectors=[detector], baseline=baseline).update(signal)
    assert 700 <= firing.tick < 725
    assert (firing.detector, firing.since) == (detector, firing.tick)
    assert len(set(firing.nodes) & set(path)) >= 5
    assert firing.observed * sign > 0.9
    assert (resolved.id, resolved.ending) == (firing.id, "recovered")
    assert resolved.tick >= 900


def test_all_path_tests_together_raise_one_alarm():
    signal, _ = flow()
    alarms = Monitor(GRAPH, 100_000, detectors=["path", *SNAPSHOT_TESTS]).update(np.vstack([signal, signal[:200]]))
    assert [alarm.state for alarm in alarms] == ["firing", "resolved"]


def awkward(rng, ticks):
    """Small counts, idle nodes, and a chain that always carries the same traffic."""
    values = rng.poisson(10 ** rng.uniform(-1.5, 1.5, len(GRAPH)), (ticks, len(GRAPH))).astype(float)
    values[:, random_path(GRAPH, 6, rng)] = rng.normal(100, 5, (ticks, 1))
    values[rng.random(values.shape) < 0.03] = np.nan
    return values


@pytest.mark.parametrize("baseline", ["standard-normal", "learned"])
def test_snapshot_tests_keep_the_budget(baseline):
    rng, ticks, every = np.random.default_rng(1), 3000, 500
    signal = awkward(rng, ticks) if baseline == "learned" else rng.standard_normal((ticks, len(GRAPH)))
    monitor = Monitor(GRAPH, every, detectors=SNAPSHOT_TESTS, baseline=baseline)
    assert len(fired(monitor.update(signal))) <= poisson.ppf(0.99, ticks / every)
    assert monitor.status().ready


def test_neighbours_that_always_copy_each_other_do_not_hide_new_ones():
    signal, path = flow()
    always = random_path(GRAPH.subgraph(set(GRAPH) - set(path)), 7, np.random.default_rng(0), start=max(GRAPH))
    signal[:, always] = signal[:, always[:1]]
    (alarm,) = fired(Monitor(GRAPH, 100_000, detectors=["pair-count"]).update(signal))
    assert 700 <= alarm.tick < 725
    assert set(alarm.nodes) & set(path)


def test_starts_and_routes_shorten_the_delay_of_the_windowed_test():
    delays = []
    for seed in range(12):
        signal, path = incident(0.25, seed, ticks=1000, during=slice(512, None), nodes=7)
        for where in ({}, {"starts": path[:1]}, {"routes": [path]}):
            monitor = Monitor(GRAPH, 100_000, detectors=[PathScan(**where)], baseline="standard-normal")
            alarm = fired(monitor.update(signal))[0]
            assert "starts" not in where or alarm.nodes[0] == path[0]
            assert "routes" not in where or set(alarm.nodes) == set(path)
            delays.append(alarm.tick - 512)
    anywhere, started, routed = np.reshape(delays, (-1, 3)).mean(axis=0)
    assert 0 < routed < started < anywhere


@pytest.mark.parametrize("kind", [PathScan, PairCount, LongestRun, LikelihoodRatio])
def test_each_test_takes_each_class_and_sees_nothing_outside_it(kind):
    signal, path = incident(0.99999, ticks=64, during=slice(16, None), nodes=6)
    far = max(GRAPH, key=nx.multi_source_dijkstra_path_length(GRAPH, path).get)
    inside = [{"exact": True}, {"starts": path[:1]}, {"routes": [path]}, {"starts": path[:1], "exact": True}]
    outside = [{"starts": [far], "longest": 3}, {"routes": [[far, next(iter(GRAPH[far]))]]}]
    outside += [{"sign": "negative"}] * (kind is PathScan)
    for where in inside + outside:
        alarms = Monitor(GRAPH, 10_000, detectors=[kind(**where)], baseline="standard-normal").update(signal)
        assert len(alarms) == (where in inside), where


def test_muted_nodes_are_not_named():
    signal, path = incident(0.99999, ticks=64, during=slice(16, None))
    options = {"detectors": [PairCount(routes=[path])], "baseline": "standard-normal", "mute": [Mute(nodes=path[:3])]}
    (alarm,) = Monitor(GRAPH, **options).update(signal)
    assert set(alarm.nodes) == set(path[3:])


@pytest.mark.parametrize("detector", [PathScan(effort=0.05), PairCount(effort=0.05)])
def test_alarm_and_status_say_when_the_search_was_capped(detector):
    signal = np.random.default_rng(0).standard_normal((32, 1)).repeat(len(GRAPH), axis=1)
    monitor, alarms = Monitor(GRAPH, detectors=[detector], baseline="standard-normal"), []
    while not alarms:
        alarms = monitor.update(signal[monitor.tick])
    assert "work cap" in alarms[0].detail and "work cap" not in alarms[0].summary
    assert monitor.status().capped == (detector.name,)
    restored = Monitor(GRAPH, detectors=[detector], baseline="standard-normal")
    restored.restore_state(monitor.export_state())
    assert restored.status().capped == (detector.name,)
    signal, _ = incident(0.99999, ticks=32, during=slice(None))
    alarms = Monitor(GRAPH, detectors=[detector.name], baseline="standard-normal").update(signal)
    assert "work cap" not in alarms[0].detail


def test_snapshot_tests_resume_from_their_state():
    signal, _ = flow()
    whole, first, second = (Monitor(GRAPH, detectors=["likelihood-ratio"]) for _ in range(3))
    alarms = first.update(signal[:733])
    second.restore_state(first.export_state())
    assert alarms + second.update(signal[733:]) == whole.update(signal) != []


def test_options_come_from_a_config_with_numbers_for_names():
    written = [
        {"type": "path", "starts": [1]},
        {"type": "pair-count", "routes": [[0, 1, "2"]], "reference": True},
        {"type": "likelihood-ratio", "psi": [0.999], "sign": "negative", "exact": True},
    ]
    graph, detectors = nx.path_graph("0123"), msgspec.convert(written, list[DetectorOptions])
    validate(graph, detectors, "learned")
    windowed, count, ratio = describe(graph, detectors)
    assert "nodes from 1, both signs" in windowed
    assert "1 listed route" in count
    assert "Proposition 1" in count
    assert "negative correlation, exact search" in ratio
