import subprocess
import sys

import networkx as nx
import numpy as np
import pytest

from support.planting import add_flow, fired, loads, names, noise, resolved, ring
from topowatch import Monitor, Mute, PairCount, PathScan


def eventful(ticks=2600):
    signal = loads(ticks, ring(), seed=3)
    add_flow(signal, range(10, 16), 1000, 1100)
    add_flow(signal, range(40, 46), 1500, 2000)
    signal[np.random.default_rng(0).random(signal.shape) < 0.02] = np.nan
    signal[1800:1900, 20:24] *= 6
    signal[2200:2260] = np.nan
    return signal


def monitor():
    mute = [Mute(nodes=[30], links=[(50, 51)], start=900, stop=1300)]
    return Monitor(ring(), 20_000, period=300, start=1.8e9, mute=mute)


def assert_same_state(a, b):
    ours, theirs = a.export_state(), b.export_state()
    assert ours.keys() == theirs.keys()
    for name, array in ours.items():
        np.testing.assert_array_equal(array, theirs[name], err_msg=name)


@pytest.mark.parametrize("size", [1, 5, 333])
def test_batching_changes_nothing(size):
    signal, whole, cut, alarms = eventful(), monitor(), monitor(), []
    expected = whole.update(signal)
    for start in range(0, len(signal), size):
        new = cut.update(signal[start] if size == 1 else signal[start : start + size])
        assert all(start <= alarm.tick < start + size for alarm in new)
        alarms += new
    assert {alarm.kind for alarm in expected} >= {"surge", "correlation"}
    assert alarms == expected
    assert_same_state(whole, cut)


@pytest.mark.parametrize("seed", range(3))
def test_a_restored_monitor_continues_bit_for_bit(seed):
    signal, whole, restored, alarms = eventful(), monitor(), monitor(), []
    expected = whole.update(signal)
    for rows in np.split(signal, np.sort(np.random.default_rng(seed).integers(len(signal), size=40))):
        alarms += restored.update(rows)
        state, status, restored = restored.export_state(), restored.status(), monitor()
        assert all(array.dtype.kind in "fiub" for array in state.values())
        restored.restore_state(state)
        assert restored.status() == status
    assert alarms == expected
    assert_same_state(whole, restored)


@pytest.mark.parametrize("gap", [3, 700, 5003])
def test_skipping_is_the_same_as_missing_rows(gap):
    signal, skipped, fed = eventful(), monitor(), monitor()
    a = skipped.update(signal[:1060]) + skipped.skip(gap) + skipped.update(signal[1060:])
    b = fed.update(np.vstack([signal[:1060], np.full((gap, 60), np.nan), signal[1060:]]))
    assert a == b
    assert_same_state(skipped, fed)


def test_a_gap_of_years_ends_open_alarms_and_keeps_what_was_learned():
    signal, watching = add_flow(noise(1400), range(6), 900, 1400), Monitor(ring(), 1e6)
    assert len(fired(watching.update(signal[:1000]))) == 1
    assert [alarm.ending for alarm in watching.skip(10**10)] == ["no data"]
    assert not watching.status().ready
    (again,) = fired(watching.update(signal[1000:1100]))
    assert again.tick > 10**10 and names(again, range(6))


def test_state_does_not_grow_with_the_stream():
    watching, sizes = Monitor(ring(20), 2000), []
    for seed in range(2):
        watching.update(noise(12_000, 20, seed))
        sizes.append(
            sum(array.nbytes for name, array in watching.export_state().items() if not name.startswith("alarms."))
        )
    assert sizes[0] == sizes[1]


def test_alarms_hold_the_graphs_own_nodes_and_plain_numbers():
    graph = nx.relabel_nodes(ring(), lambda node: ("site", node))
    (alarm,) = fired(Monitor(graph, 1e6).update(add_flow(noise(1000), range(6), 900, 1000)))
    assert all(graph.has_edge(*link) for link in alarm.links)
    assert names(alarm, [("site", node) for node in range(6)])
    assert {type(value) for value in (alarm.evidence, alarm.threshold, alarm.observed, alarm.usual)} == {float}


def test_ids_depend_on_the_stream_and_the_time():
    signal = add_flow(noise(1000), range(6), 900, 1000)
    settings = [{"name": "a"}, {"name": "b"}, {"name": "a", "period": 1}, {"name": "a", "period": 1, "start": 60}]
    assert len({Monitor(ring(), 1e6, **options).update(signal)[0].id for options in settings}) == len(settings)


def test_learning_carries_over_to_a_changed_topology():
    signal, before = add_flow(noise(1300, 61), range(10, 16), 1200, 1300), Monitor(ring(), 1e6)
    before.update(signal[:1200, :60])
    graph = nx.Graph()
    order = [60, *range(59, 0, -1)]
    graph.add_nodes_from(order)
    graph.add_edges_from([(60, 1), *ring().subgraph(range(1, 60)).edges])
    after = Monitor(graph, 1e6)
    after.restore_state(before.export_state())
    assert after.status().ready
    (alarm,) = after.update(signal[1200:, order])
    assert names(alarm, range(10, 16))


def test_a_new_link_warms_up_by_itself():
    signal, before, graph = noise(2200), Monitor(ring(), 1e6, detectors=["path"]), ring()
    signal[:, 30] += signal[:, 0]
    before.update(signal[:1000])
    graph.add_edge(0, 30)
    after = Monitor(graph, 1e6, detectors=["path"])
    after.restore_state(before.export_state())
    assert after.update(signal[1000:1900]) == []
    (alarm,) = fired(after.update(signal[1900:] - np.outer(2 * signal[1900:, 0], np.arange(60) == 30)))
    assert {0, 30} <= set(alarm.nodes)


@pytest.mark.parametrize("change", ["link", "node", "detector"])
def test_an_alarm_on_what_was_removed_resolves_saying_so(change):
    before, graph, detectors = Monitor(ring(), 1e6), ring(), ["path", "subgraph"]
    (alarm,) = before.update(add_flow(noise(1000), range(4), 900, 1000))
    if change == "link":
        graph.remove_edges_from(graph.subgraph(range(4)).copy().edges)
    elif change == "node":
        graph.remove_nodes_from(range(4))
    else:
        detectors = ["subgraph"]
    after = Monitor(graph, 1e6, detectors=detectors)
    after.restore_state(before.export_state())
    (ended,) = after.update(np.zeros(len(graph)))
    assert (ended.id, ended.ending, ended.tick) == (alarm.id, "reconfigured", 1000)
    assert not after.open_alarms


def test_a_changed_budget_applies_at_once():
    before, after = Monitor(ring(), 1e3), Monitor(ring(), 1e9)
    before.update(noise(1000))
    after.restore_state(before.export_state())
    assert after.status().readings["path"].threshold > before.status().readings["path"].threshold + 10


@pytest.mark.parametrize("ticks", [0, 160, 240, 320])
def test_the_budget_can_change_before_a_heavy_tailed_stream_has_a_history(ticks):
    signal, before, after = (
        np.random.default_rng(0).standard_t(2, (700, 60)),
        Monitor(ring(), 1e4),
        Monitor(ring(), 1e6),
    )
    before.update(signal[:ticks])
    after.restore_state(before.export_state())
    after.update(signal[ticks:])
    assert after.status().ready


def test_a_state_with_any_array_too_few_or_too_many_is_refused_by_name():
    before = Monitor(ring(12), period=3600)
    before.update(noise(40, 12))
    state = before.export_state()
    for name in state:
        with pytest.raises(ValueError, match=f"lacks {name}$"):
            Monitor(ring(12), period=3600).restore_state({key: state[key] for key in state if key != name})
    for name in ("stray", "baseline.stray", "shift.levels.stray", "alarms.stray"):
        with pytest.raises(ValueError, match=f"unknown arrays: {name}"):
            Monitor(ring(12), period=3600).restore_state(state | {name: np.zeros(1)})
    with pytest.raises(ValueError, match="levels has shape"):
        Monitor(ring(12), period=3600).restore_state(state | {"baseline.levels": np.zeros((3, 12))})


def test_a_detector_that_is_added_warms_up_beside_the_others():
    before, after = Monitor(ring(), detectors=["shift"]), Monitor(ring())
    before.update(noise(1000))
    after.restore_state(before.export_state())
    after.update(noise(100, seed=1))
    assert [it.sight for it in map(after.status().detectors.get, ["shift", "path"])] == ["watching", "learning"]


def test_a_test_that_looks_at_every_tick_changes_nothing_for_the_others():
    signal = add_flow(noise(1300), range(6), 1000, 1200, strength=1)
    alone = Monitor(ring(), 1e6, detectors=["path"]).update(signal)
    shared = Monitor(ring(), 1e6, detectors=["path", PairCount(share=1e-30)]).update(signal)
    assert [(it.id, it.tick) for it in alone] == [(it.id, it.tick) for it in shared] != []


def test_state_from_another_period_is_refused():
    with pytest.raises(ValueError, match="period 10"):
        Monitor(ring(), period=60).restore_state(Monitor(ring(), period=10).export_state())


def test_the_papers_null_needs_no_warm_up():
    alarms = Monitor(ring(), 1e6, baseline="standard-normal").update(add_flow(noise(60), range(6), 0, 60))
    assert names(alarms[0], range(6)) and not resolved(alarms)


@pytest.mark.parametrize("baseline", ["learned", "standard-normal"])
@pytest.mark.parametrize(
    "graph",
    [nx.empty_graph(1), nx.empty_graph(5), nx.path_graph(2), nx.MultiDiGraph([(0, 1), (1, 0), (0, 1), (2, 2)])],
    ids=["one node", "no links", "one link", "parallel links and a loop"],
)
def test_odd_graphs_run_quietly(graph, baseline):
    assert Monitor(graph, 1e7, baseline=baseline).update(noise(900, len(graph))) == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"false_alarm_every": 0}, "false_alarm_every"),
        ({"period": float("nan")}, "period"),
        ({"baseline": "learnt"}, "unknown baseline"),
        ({"detectors": ["paths"]}, "unknown detector"),
        ({"detectors": []}, "no detector"),
        ({"detectors": ["path", PathScan()]}, "twice"),
        ({"mute": [Mute(nodes=[99])]}, "no node 99"),
        ({"mute": [Mute(links=[(0, 30)])]}, "no link between 0 and 30"),
    ],
)
def test_bad_options_name_the_cause(options, message):
    with pytest.raises(ValueError, match=message):
        Monitor(ring(), **options)


def test_values_of_the_wrong_shape_are_refused_and_leave_no_trace():
    watching = Monitor(ring())
    with pytest.raises(ValueError, match=r"needs \(60,\)"):
        watching.update(np.zeros((3, 59)))
    assert watching.tick == 0


def test_the_callers_values_are_left_alone():
    signal = noise(100)
    Monitor(ring(), mute=[Mute(nodes=[0])]).update(signal)
    assert np.array_equal(signal, noise(100))


def test_options_load_no_kernels():
    check = "import sys, topowatch, topowatch.options; sys.exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
