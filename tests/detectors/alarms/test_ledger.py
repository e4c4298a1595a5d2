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
    assert names(start, HERE) and start.detector == "path"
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
    assert set(fired(watching.update(signal[4500:]))[0].nodes) & set(HERE), "its end is a change from the new normal"


def drained():
    """Node 12 is drained from tick 1200 to 1600, and its traffic takes the nodes around it."""
    signal = add_flow(loads(3000, ring()), [10, 11, 13, 14], 1200, 1600)
    signal[1200:1600, 12] = 0
    return signal


def test_a_muted_drain_and_undrain_neither_alarm_nor_train():
    signal = add_flow(drained(), range(10, 15), 2600, 2800, seed=5)
    assert 1200 < Monitor(ring(), 1e6).update(signal)[0].tick < 1600
    (alarm,) = fired(Monitor(ring(), 1e6, mute=[Mute(nodes=range(10, 15), start=1190, stop=1610)]).update(signal))
    assert 2600 < alarm.tick < 2700 and names(alarm, range(10, 15))


def test_muted_links_stay_quiet_while_their_nodes_are_watched():
    mute = [Mute(links=list(nx.path_graph(HERE).edges), stop=1500)]
    signal = add_flow(add_flow(noise(2500), HERE, 1000, 1400), HERE, 2300, 2500, seed=2)
    (alarm,) = fired(Monitor(nx.cycle_graph(60), 1e6, mute=mute).update(signal))
    assert 2300 < alarm.tick < 2400


def test_muting_an_open_alarm_ends_it():
    watching = Monitor(ring(), 1e6, mute=[Mute(nodes=range(8, 18), start=1200)])
    _, end = watching.update(add_flow(noise(1500), HERE, 1000, 1500))
    assert end.ending == "muted" and 1200 <= end.tick < 1210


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


def test_trouble_everywhere_is_not_a_flood():
    signal = noise(400, 2000)
    for start in range(0, 2000, 10):
        add_flow(signal, range(start, start + 4), 100, 400, seed=start)
    alarms = Monitor(nx.cycle_graph(2000), 1e6, detectors=["path"], baseline="standard-normal").update(signal)
    assert 8 < len(alarms) <= 32


def test_the_reading_stays_above_the_threshold_during_an_incident():
    watching = Monitor(ring(), 1e6)
    (alarm,) = watching.update(add_flow(noise(1300), HERE, 1000, 1300))
    reading = watching.status().readings["path"]
    assert reading.evidence > reading.threshold
    assert [open_alarm.id for open_alarm in watching.open_alarms] == [alarm.id]
