import networkx as nx
import numpy as np
import pytest

from support.planting import add_flow, fired, loads, names, noise, resolved, ring
from topowatch import Monitor, Mute, PathScan, SubgraphScan

HERE, THERE = range(10, 16), range(40, 46)
BACKGROUNDS = {"noise": noise, "loads": lambda ticks: loads(ticks, ring())}
backgrounds = pytest.mark.parametrize("background", BACKGROUNDS.values(), ids=BACKGROUNDS)


@backgrounds
def test_one_incident_is_one_alarm_that_explains_itself(background):
    start, end = Monitor(ring(), 1e6).update(add_flow(background(2400), HERE, 1500, 1800))
    assert (start.state, end.state, end.id, end.ending) == ("firing", "resolved", start.id, "recovered")
    assert names(start, HERE) and (start.detector, start.kind, start.severity) == ("path", "correlation", "warning")
    assert start.at == start.nodes and start.effects[0].measure == "swing" and "ticks" in start.detail
    assert 1500 < start.tick < 1600 and 1800 < end.tick < 2000
    assert abs(start.since - 1500) <= 24
    assert start.evidence > start.threshold and start.observed > start.usual + 0.2
    assert f"move together: correlation {start.observed:.2f}, usually" in start.summary


def test_two_distant_simultaneous_paths_give_two_alarms():
    signal = add_flow(add_flow(noise(1300), HERE, 1000, 1300), THERE, 1000, 1300, seed=2)
    alarms = sorted(Monitor(ring(), 1e6).update(signal), key=lambda alarm: min(alarm.nodes))
    assert len(alarms) == 2 and names(alarms[0], HERE) and names(alarms[1], THERE)


@backgrounds
def test_a_strong_incident_does_not_hide_a_weaker_one_that_overlaps_it_in_time(background):
    signal = add_flow(add_flow(background(2400), HERE, 1400, 2000, strength=8), THERE, 1600, 1800, seed=2)
    alarms = Monitor(ring(), 1e6).update(signal)
    first, second = fired(alarms)
    assert names(first, HERE) and names(second, THERE) and second.tick < 1700
    assert [alarm.id for alarm in resolved(alarms)] == [second.id, first.id]


@backgrounds
def test_an_incident_is_found_as_fast_each_time_it_returns(background):
    signal, onsets = background(7500), range(1500, 7500, 600)
    for onset in onsets:
        add_flow(signal, HERE, onset, onset + 250, seed=onset)
    alarms = [alarm for alarm in fired(Monitor(ring(), 1e6).update(signal)) if names(alarm, HERE)]
    delays = [alarm.tick - onset for alarm, onset in zip(alarms, onsets, strict=True)]
    assert min(delays) > 0 and np.mean(delays[-3:]) <= np.mean(delays[:3]) + 24


def test_a_path_longer_than_any_that_is_searched_is_one_alarm():
    signal = add_flow(noise(1500, 200), range(20, 40), 1000, 1200)
    start, end = Monitor(nx.cycle_graph(200), 1e6).update(signal)
    assert set(start.nodes) < set(end.nodes) and len(set(end.nodes) & set(range(20, 40))) >= 15


@backgrounds
def test_a_lasting_change_alarms_once_and_becomes_the_new_normal(background):
    signal = add_flow(background(5000), HERE, 1500, 4500)
    watching = Monitor(ring(), 1e6, new_normal_after=400)
    start, end = watching.update(signal[:4500])
    assert names(start, HERE) and end.ending == "new normal" and "new normal" in end.summary
    assert 400 <= end.tick - start.tick <= 440
    assert watching.update(signal[4500:]) == [], "recovery raises nothing"


def drained():
    """Node 12 is drained from tick 1200 to 1600, and its traffic takes the nodes around it."""
    signal = add_flow(loads(3000, ring()), [10, 11, 13, 14], 1200, 1600)
    signal[1200:1600, 12] = 0
    return signal


def test_a_muted_drain_and_undrain_neither_alarm_nor_train():
    signal = add_flow(drained(), range(10, 15), 2600, 2800, seed=5)
    assert 1200 < Monitor(ring(), 1e6).update(signal)[0].tick < 1600
    alarms = fired(Monitor(ring(), 1e6, mute=[Mute(nodes=range(10, 15), start=1190, stop=1610)]).update(signal))
    assert 2600 < alarms[0].tick < 2700 and any(names(alarm, range(10, 15)) for alarm in alarms)


def test_muted_links_stay_quiet_while_their_nodes_are_watched():
    mute = [Mute(links=list(nx.path_graph(HERE).edges), stop=1500)]
    signal = add_flow(add_flow(noise(2500), HERE, 1000, 1400), HERE, 2300, 2500, seed=2)
    (alarm,) = fired(Monitor(nx.cycle_graph(60), 1e6, mute=mute).update(signal))
    assert 2300 < alarm.tick < 2400


def test_muting_an_open_alarm_ends_it():
    watching = Monitor(ring(), 1e6, mute=[Mute(nodes=range(8, 18), start=1200, reason="line card swap")])
    _, end = watching.update(add_flow(noise(1500), HERE, 1000, 1500))
    assert end.ending == "muted" and 1200 <= end.tick < 1210 and end.summary.startswith("Muted (line card swap): ")


def test_a_least_change_ignores_small_incidents_only():
    signal = add_flow(add_flow(noise(2600), HERE, 1000, 1600, strength=0.7), THERE, 2300, 2600, seed=2)
    assert len(fired(Monitor(ring(), 1e6, detectors=["path"]).update(signal))) == 2
    (alarm,) = fired(Monitor(ring(), 1e6, detectors=[PathScan(least_change=0.7)]).update(signal))
    assert names(alarm, THERE)


@pytest.mark.parametrize("detector", [PathScan(least_change=0.7), SubgraphScan(least_change=0.7, blind=False)])
def test_a_least_change_does_not_keep_a_quiet_stream_from_getting_ready(detector):
    watching = Monitor(ring(), detectors=[detector])
    watching.update(noise(600))
    assert watching.status().ready


def test_trouble_everywhere_is_no_flood_and_says_how_wide_it_is():
    signal, places = noise(1100, 2000), [range(start, start + 4) for start in range(0, 2000, 25)]
    for number, place in enumerate(places):
        add_flow(signal, place, 100, 400, seed=number + 1)
    alarms = Monitor(nx.cycle_graph(2000), 1e6, detectors=["path"], baseline="standard-normal").update(signal)
    assert len(fired(alarms)) == len(resolved(alarms)) == 32
    named = {node for alarm in alarms for node in alarm.nodes}
    assert all(named.intersection(place) for place in places)
    start, end = (alarm for alarm in alarms if "network-wide" in alarm.summary)
    assert "49 more places" in end.summary and "of the 2,000 nodes" in start.summary and len(end.at) == 49


def test_a_mute_recurs():
    signal = 100 + noise(2600)
    for onset in (1010, 1510, 1800, 2010):
        signal[onset : onset + 50, HERE] += 30
    mute = Mute(nodes=HERE, start=1000, stop=1070, every=500.0)
    assert [alarm.tick for alarm in fired(Monitor(ring(), 1e6, mute=[mute]).update(signal))] == [1801]
    with pytest.raises(ValueError, match="needs a start"):
        Mute(nodes=HERE, every=500)


def test_an_open_alarm_stops_no_learning_elsewhere():
    signal = add_flow(noise(1400), HERE, 380, 1400)
    signal[1200:, 50] += signal[1200:, 30]
    watching = Monitor(ring(), 1e6)
    (first,) = watching.update(signal[:1200])
    assert first.tick < 480 and watching.status().ready
    assert all(np.isfinite(watch.thresholds.levels[:4]).all() for watch in watching._watches)
    assert fired(watching.update(signal[1200:]))[0].links[0] == (30, 50)


def test_an_incident_teaches_nothing_where_it_is():
    signal, watching = 100 + noise(1400), Monitor(ring(), 1e6)
    add_flow(signal, HERE, 1000, 1300, strength=30)
    signal[1000:1300, HERE] += 200
    watching.update(signal[:1000])
    before = watching.export_state()
    assert len(watching.update(signal[1000:])) == 2
    after = watching.export_state()
    for name, row in (("baseline.estimates", slice(4, 8)), ("shift.levels.1.learned", 2)):
        np.testing.assert_allclose(after[name][row, HERE], before[name][row, HERE], rtol=0.25)
    np.testing.assert_allclose(after["baseline.levels"][1, HERE], 100, atol=0.5)


@pytest.mark.parametrize("detectors", [["shift", "path", "subgraph"], ["path", "subgraph"]], ids=["all", "no shift"])
@pytest.mark.parametrize("seed", range(3))
def test_a_huge_burst_leaves_no_aftershock(detectors, seed):
    signal = add_flow(noise(3500, seed=seed), HERE, 1500, 1600, strength=50, seed=seed + 9)
    alarms = fired(Monitor(ring(), 1e6, detectors=detectors).update(signal))
    assert alarms and all(1500 <= alarm.tick < 1600 for alarm in alarms)


@pytest.mark.parametrize("seed", range(3))
def test_a_flow_during_the_warm_up_does_not_become_what_is_usual(seed):
    signal = add_flow(add_flow(noise(1900, seed=seed), HERE, 100, 400, seed=8), HERE, 1500, 1800, seed=9)
    (alarm,) = (alarm for alarm in fired(Monitor(ring(), 1e6).update(signal)) if alarm.tick > 420)
    assert 1500 < alarm.tick < 1600 and names(alarm, HERE)


def test_under_a_known_null_a_lasting_change_is_one_alarm_until_it_has_ended():
    signal = add_flow(add_flow(noise(3000), HERE, 200, 2000, strength=1), HERE, 2800, 3000, strength=1)
    watching = Monitor(ring(), 1e6, baseline="standard-normal", new_normal_after=300)
    assert [(it.tick // 200, it.ending) for it in watching.update(signal)] == [(1, None), (2, "new normal"), (14, None)]


def test_a_finding_that_is_better_told_as_a_path_keeps_the_detector_and_numbers_of_its_own_test():
    watching = Monitor(ring(), 1e6, detectors=["path", "subgraph"])
    (alarm,) = watching.update(add_flow(noise(1300), HERE, 1000, 1300, strength=50, seed=100))
    assert (alarm.detector, alarm.kind) == ("subgraph", "correlation") and names(alarm, HERE)
    assert alarm.evidence > alarm.threshold and "Whitened" in alarm.detail


def test_the_reading_stays_above_the_threshold_during_an_incident():
    watching = Monitor(ring(), 1e6)
    (alarm,) = watching.update(add_flow(noise(1300), HERE, 1000, 1300))
    reading = watching.status().readings["path"]
    assert reading.evidence > reading.threshold
    assert [open_alarm.id for open_alarm in watching.open_alarms] == [alarm.id]
