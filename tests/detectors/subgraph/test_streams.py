"""The subgraph detector alone, in a monitor."""

import networkx as nx
import numpy as np
import pytest
from scipy.stats import poisson

from support.graph_filters import changed, dense_filter, draw, low_pass, small_world
from topowatch import Monitor, Mute, SubgraphScan, Suspect
from topowatch.subgraph import GraphFilter

GRAPH = small_world(60)
TAPS = low_pass(GRAPH)
ADDED = Suspect("back door", added=((3, 30),))
REMOVED = Suspect("cut", removed=(next(iter(GRAPH.edges(45))),))
ONSET = 1200
MODES = {"estimated": (None, "learned"), "given": (TAPS, "learned"), "raw": (TAPS, "standard-normal")}
every_mode = pytest.mark.parametrize("mode", MODES)


def monitor(mode, every=1e6, graph=GRAPH, mute=(), taps=None, **options):
    given, baseline = MODES[mode]
    scan = SubgraphScan(taps=given and (taps or given), **options)
    return Monitor(graph, every, detectors=[scan], baseline=baseline, mute=mute)


def in_units(mode, signal):
    return signal if mode == "raw" else 5000 + signal * 10 ** np.random.default_rng(9).uniform(0, 3, signal.shape[1])


def planted(suspect, graph=GRAPH, taps=TAPS, ticks=600, after=0):
    rng = np.random.default_rng(0)
    during = draw(changed(graph, suspect), suspect.taps or taps, ticks, rng)
    return np.vstack([draw(graph, taps, ONSET, rng), during, draw(graph, taps, after, rng)])


def fired(alarms):
    return [alarm for alarm in alarms if alarm.state == "firing"]


@every_mode
@pytest.mark.parametrize(("suspect", "story"), [(ADDED, "has appeared"), (REMOVED, "vanished")])
def test_with_no_suspect_the_changed_link_is_named(mode, suspect, story):
    alarm = fired(monitor(mode).update(in_units(mode, planted(suspect))))[0]
    assert alarm.tick > ONSET and story in alarm.summary
    assert set(alarm.links[0]) == set((suspect.added or suspect.removed)[0])


@every_mode
@pytest.mark.parametrize("test", ["neyman-pearson", "locally-most-powerful"])
def test_the_right_suspect_is_named_and_resolves(mode, test):
    suspects = (Suspect("back door", added=ADDED.added, test=test), Suspect("cut", removed=REMOVED.removed, test=test))
    for suspect in suspects:
        watcher = monitor(mode, suspects=suspects, links=False, blind=False)
        start, end = watcher.update(in_units(mode, planted(suspect, after=600)))
        assert start.tick > ONSET and repr(suspect.name) in start.summary and start.observed > start.usual
        assert start.links == (suspect.added or suspect.removed)
        assert (end.id, end.ending) == (start.id, "recovered") and end.tick > ONSET + 600


def test_a_suspect_wins_over_the_other_alarms_at_its_place():
    watcher = Monitor(GRAPH, 1e6, detectors=["path", SubgraphScan(suspects=(ADDED, REMOVED))])
    assert ["'cut'" in alarm.summary for alarm in fired(watcher.update(planted(REMOVED)))] == [True]


def test_a_change_next_to_a_suspect_is_not_blamed_on_it():
    alarms = fired(monitor("raw", suspects=(ADDED,)).update(planted(Suspect("other", added=((3, 33),)), ticks=1000)))
    assert alarms and not any("suspect" in alarm.summary for alarm in alarms)


@pytest.mark.parametrize("mode", ["given", "raw"])
def test_sensors_alone_find_a_suspect(mode):
    sensors, signal = (2, 3, 4, 29, 30, 31), planted(ADDED)
    signal[:, np.setdiff1d(GRAPH, sensors)] = np.nan
    watcher = monitor(mode, suspects=(ADDED,), sensors=sensors)
    assert ["back door" in alarm.summary for alarm in fired(watcher.update(in_units(mode, signal)))] == [True]
    assert watcher.status().ready


@every_mode
def test_the_blind_test_sees_either_side_and_names_the_nodes(mode):
    for factor in (2.5, 0.2):
        white = np.random.default_rng(0).standard_normal((ONSET + 300, 60))
        white[ONSET:, 10:25] *= factor
        alarm = fired(monitor(mode, links=False).update(in_units(mode, white @ dense_filter(GRAPH, TAPS))))[0]
        assert alarm.tick > ONSET and (alarm.observed > 1) == (factor > 1)
        assert len(set(alarm.nodes) & set(range(10, 25))) > len(alarm.nodes) / 2


def test_the_blind_alarm_reports_the_dense_equation_9():
    signal = draw(GRAPH, TAPS, 400, np.random.default_rng(0))
    signal[300:] *= 1.2
    [alarm] = monitor("raw", links=False, windows=(64,)).update(signal)
    precision = np.linalg.inv(np.linalg.matrix_power(dense_filter(GRAPH, TAPS), 2))
    statistic = np.square(signal[alarm.tick - 63 : alarm.tick + 1] @ precision).sum() / 2
    assert alarm.observed == pytest.approx(statistic / (64 * np.trace(precision) / 2), rel=1e-4)


@every_mode
def test_on_a_large_graph_suspects_and_watched_pairs_are_found(mode):
    graph, far = small_world(650), Suspect("far", added=((3, 300, 1.5), (100, 500, 1.5)))
    taps = low_pass(graph)
    watcher = monitor(mode, graph=graph, taps=taps, suspects=(Suspect("s", added=far.added[:1]),), watch=((500, 100),))
    alarms = fired(watcher.update(in_units(mode, planted(far, graph, taps))))
    assert min(alarm.tick for alarm in alarms) > ONSET
    assert {(alarm.links[0], "suspect" in alarm.summary) for alarm in alarms if alarm.links} == {
        ((3, 300), True),
        ((100, 500), False),
    }


@pytest.mark.parametrize("size", [60, 610])
def test_a_suspect_with_taps_of_its_own(size):
    graph = small_world(size)
    taps = low_pass(graph)
    suspect = Suspect("rerouted", added=ADDED.added, taps=(1, 1.05 * taps[1], *taps[2:]))
    watcher = monitor("raw", graph=graph, taps=taps, suspects=(suspect,), links=False, blind=False)
    [alarm] = watcher.update(planted(suspect, graph, taps, ticks=200))
    assert alarm.tick > ONSET and "rerouted" in alarm.summary


@every_mode
@pytest.mark.parametrize("alone", [{"links": True}, {"blind": True}, {"suspects": (ADDED, REMOVED)}])
def test_each_test_alone_keeps_its_budget_with_values_missing(mode, alone):
    rng, ticks, every = np.random.default_rng(0), 12_000, 1000
    signal = in_units(mode, draw(GRAPH, TAPS, ticks, rng))
    signal[rng.random(signal.shape) < 0.02] = np.nan
    watcher = monitor(mode, every, **{"links": False, "blind": False} | alone)
    assert len(fired(watcher.update(signal))) <= poisson.ppf(0.99, ticks / every)
    assert watcher.status().ready


@every_mode
@pytest.mark.parametrize(
    ("rows", "nodes"),
    [(np.s_[1200:1400], np.s_[:25]), (np.s_[1200:2400], np.s_[::9]), (np.s_[:1500], np.s_[::13])],
    ids=["brief", "long", "from the start"],
)
def test_an_outage_of_some_nodes_raises_no_alarm(mode, rows, nodes):
    signal = in_units(mode, draw(GRAPH, TAPS, 3200, np.random.default_rng(0)))
    signal[rows, nodes] = np.nan
    assert monitor(mode, suspects=(ADDED, REMOVED)).update(signal) == []


@pytest.mark.parametrize("mode", ["estimated", "given"])
def test_a_cycle_in_variance_is_not_blamed_on_a_suspect(mode):
    signal = draw(GRAPH, TAPS, 4000, np.random.default_rng(0)) * np.exp(0.5 * np.sin(np.arange(4000) / 500))[:, None]
    assert monitor(mode, 1e5, suspects=(ADDED, REMOVED), links=False, blind=False).update(signal) == []


@every_mode
@pytest.mark.parametrize("links", [tuple(GRAPH.edges(45)), REMOVED.removed], ids=["node", "link"])
def test_a_muted_drain_raises_no_alarm(mode, links):
    signal = in_units(mode, planted(Suspect("drain", removed=links), ticks=900, after=700))
    place = {"nodes": [45]} if len(links) > 1 else {"links": links}
    assert monitor(mode, suspects=(REMOVED,)).update(signal)
    assert monitor(mode, suspects=(REMOVED,), mute=[Mute(**place, start=ONSET, stop=ONSET + 900)]).update(signal) == []


def test_a_link_that_is_muted_for_good_leaves_the_rest_watched():
    alarms = monitor("estimated", mute=[Mute(links=REMOVED.removed)]).update(planted(ADDED))
    assert alarms[0].links[0] == (3, 30)


@every_mode
def test_a_restored_monitor_continues_bit_for_bit(mode):
    rng, signal = np.random.default_rng(0), in_units(mode, planted(ADDED, ticks=400, after=400))
    signal[rng.random(signal.shape) < 0.01] = np.nan
    whole, pieces, alarms = monitor(mode, suspects=(ADDED,)), monitor(mode, suspects=(ADDED,)), []
    for rows in np.split(signal, np.sort(rng.integers(len(signal), size=8))):
        state, pieces = pieces.export_state(), monitor(mode, suspects=(ADDED,))
        pieces.restore_state(state)
        alarms += pieces.update(rows)
    assert alarms and alarms == whole.update(signal)
    np.testing.assert_equal(pieces.export_state(), whole.export_state())


@every_mode
def test_rows_that_are_all_missing_teach_nothing(mode):
    watcher = monitor(mode, suspects=(ADDED,))
    watcher.update(in_units(mode, planted(ADDED)[:1024]))
    watcher.skip(1024)
    before = watcher.export_state()
    watcher.update(np.full((512, 60), np.nan))
    after = watcher.export_state()
    learned = [name for name in before if name.startswith("subgraph.")]
    assert learned
    np.testing.assert_equal({name: after[name] for name in learned}, {name: before[name] for name in learned})


def test_the_learned_filter_is_carried_over_to_a_topology_with_another_spectrum():
    graph, signal = nx.disjoint_union(GRAPH, nx.empty_graph(20)), planted(ADDED)
    signal = np.hstack([signal, np.random.default_rng(1).standard_normal((len(signal), 20))])
    old = monitor("estimated", graph=graph, blind=False)
    old.update(signal[:1024])
    graph.add_edges_from((60, node) for node in range(61, 80))
    signal[1024:, 60:] = np.nan
    new = monitor("estimated", graph=graph, blind=False)
    new.restore_state(old.export_state())
    assert [(alarm.links[0], alarm.tick > ONSET) for alarm in new.update(signal[1024:])] == [((3, 30), True)]


def test_a_graph_that_is_looked_at_less_often_still_names_a_lost_link():
    graph, rng = small_world(2100), np.random.default_rng(0)
    taps, suspect = (1, -0.24, 0.0192, -0.000512), Suspect("s", removed=(next(iter(graph.edges(700))),))
    parts = (graph, 1100), (changed(graph, suspect), 400)
    signal = np.vstack([GraphFilter(it, taps).colour(rng.standard_normal((ticks, 2100))) for it, ticks in parts])
    whole, first, second = (monitor("estimated", graph=graph) for _ in range(3))
    alarms = whole.update(signal)
    assert [(alarm.links[0], alarm.tick > 1100) for alarm in alarms] == [(tuple(sorted(suspect.removed[0])), True)]
    first.update(signal[:1070])
    second.restore_state(first.export_state())
    assert second.update(signal[1070:]) == alarms


@every_mode
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("graph", [nx.empty_graph(2), nx.path_graph(2), nx.star_graph(40), nx.empty_graph(610)])
def test_odd_graphs_and_values_are_survived(mode, graph):
    signal = np.random.default_rng(0).standard_normal((700, len(graph)))
    signal[300, 0], signal[400:440, 1], signal[500:520] = 1e25, 0, np.inf
    change = {"removed" if graph.has_edge(0, 1) else "added": ((0, 1),)}
    watcher = monitor(mode, graph=graph, taps=(1, 0.1), suspects=(Suspect("s", **change),))
    assert all(np.isfinite([alarm.evidence, alarm.observed]).all() for alarm in watcher.update(signal))
    assert watcher.status().ready
