"""Changes of level, in a monitor with its default detectors."""

import networkx as nx
import numpy as np
import pytest
from scipy.stats import poisson

from support.planting import add_flow, fired, loads, noise, ring
from topowatch import Monitor, ShiftScan

HERE = list(range(10, 15))


def stepped(size, nodes=HERE, start=1000, stop=1100, ticks=1600, seed=0):
    signal = 100 + noise(ticks, seed=seed)
    signal[start:stop, nodes] += size
    return signal


def watch(signal, every=1e6, **options):
    return Monitor(ring(), every, **options).update(signal)


@pytest.mark.parametrize("size", [5, -15, 900, -100, 1e12])
@pytest.mark.parametrize(
    "nodes", [[12], HERE, list(range(5, 25)), list(range(60))], ids=["node", "path", "region", "all"]
)
def test_a_step_of_any_size_and_extent_is_one_prompt_alarm_for_as_long_as_it_lasts(size, nodes):
    start, end = watch(stepped(size, nodes))
    assert (start.detector, start.kind, start.severity) == ("shift", "surge" if size > 0 else "drop", "warning")
    assert start.since == 1000 and 1000 < start.tick <= (1008 if size == 5 else 1003)
    assert len(set(start.at) ^ set(nodes)) <= len(nodes) // 5 + 1
    assert (end.id, end.ending) == (start.id, "recovered") and 1100 < end.tick < 1112


def test_the_alarm_says_how_large_in_the_signals_own_units():
    signal = 4e7 * stepped(0, seed=1)
    signal[1000:, [10, 11]] += [3.7e10, 1.1e10]
    signal[1000:, 12] = 0
    (alarm,) = watch(signal, unit="bit/s")
    assert alarm.summary == "10 and 11 rose together, 10 from 3.99 Gbit/s to 41 Gbit/s. At the same time 12 fell."
    assert [effect.name for effect in alarm.effects] == ["10", "11", "12"]
    found = np.array([(effect.before, effect.now) for effect in alarm.effects])
    np.testing.assert_allclose(found, [(4e9, 4.1e10), (4e9, 1.5e10), (4e9, 0)], rtol=0.02)
    assert (alarm.usual, alarm.observed) == tuple(found[0])


def test_a_change_too_weak_for_any_one_node_is_found_along_its_path():
    path = list(range(10, 20))
    alarm = watch(stepped(1.3, path, start=2000, stop=2100, ticks=2100), detectors=["shift"])[0]
    assert "path" in alarm.detail and alarm.tick < 2024 and len(set(alarm.nodes) & set(path)) >= 6


@pytest.mark.parametrize(("history", "size"), [(20, 100), (40, 30), (150, 10)])
def test_a_young_stream_sees_what_is_large_enough(history, size):
    start, end = watch(stepped(size, start=history, stop=history + 50, ticks=400), 10_000)
    assert start.tick <= history + 3 and set(start.at) == set(HERE) and end.tick < history + 62


@pytest.mark.parametrize("size", [3, 8, 1e6, -100, 1e25])
@pytest.mark.parametrize("nodes", [[12], HERE, list(range(60))], ids=["node", "path", "all"])
def test_a_glitch_of_one_tick_raises_nothing(size, nodes):
    signal = stepped(0, ticks=1500)
    signal[np.ix_([2, 500, 701, 902, 1103], nodes)] += size
    assert watch(signal) == []
    signal[1400:, nodes] += 15
    assert watch(signal)[0].tick <= 1403


def test_a_stale_counter_that_reads_nothing_and_then_double_raises_nothing():
    signal = stepped(0)
    signal[1000, HERE], signal[1001, HERE] = 0, 200
    assert watch(signal) == []


@pytest.mark.parametrize(("rate", "within"), [(50, 4), (0.7, 48)], ids=["steady", "trickle"])
def test_errors_on_a_counter_that_has_always_read_zero(rate, within):
    signal = np.zeros((1400, 60))
    signal[300, 7] = 5000
    signal[1000:1200, 7] = np.random.default_rng(0).poisson(rate, 200)
    start, end = watch(signal)
    assert start.at == (7,) and start.usual == 0 and 1000 < start.tick <= 1000 + within
    assert end.ending == "recovered" and 1190 < end.tick < 1230


def test_a_standby_route_that_wakes():
    signal = loads(1700, ring())
    signal[:1500, HERE] = signal[1600:, HERE] = 0
    start, end = watch(signal)
    assert set(start.at) == set(HERE) and start.tick <= 1504 and 1600 < end.tick < 1612


def test_a_latency_that_jumps_and_stays_noisy():
    signal = 20 * np.exp(0.3 * noise(1300))
    signal[1000:1100, 12] *= 25
    start, end = watch(signal, unit="ms")
    assert start.at == (12,) and start.tick <= 1008 and " ms to " in start.summary
    assert end.ending == "recovered" and 1100 < end.tick < 1116


@pytest.mark.parametrize("onset", [1500, 1570, 1640, 1710])
@pytest.mark.parametrize("factor", [1.5, -0.9])
def test_a_step_on_a_daily_cycle_ends_when_it_ends_and_not_when_the_cycle_hides_it(onset, factor):
    signal = loads(onset + 400, ring())
    signal[onset : onset + 120, HERE] += factor * signal[onset - 1, HERE]
    start, end = watch(signal, 20_000, detectors=["shift"])
    assert start.tick <= onset + 4 and onset + 120 < end.tick < onset + 132


def test_a_gradual_return_ends_the_alarm_and_raises_no_other():
    signal = stepped(0)
    signal[1000:, HERE] -= 80 * np.exp(-np.maximum(np.arange(600) - 20, 0) / 8)[:, None]
    start, end = watch(signal)
    assert start.kind == "drop" and 1035 < end.tick < 1070


def test_a_much_larger_change_in_the_same_place_is_a_new_alarm():
    signal = stepped(10, stop=1300)
    signal[1200:1300, HERE] += 800
    first, replaced, second, end = watch(signal)
    assert (replaced.id, replaced.ending) == (first.id, "superseded")
    assert 1200 < second.tick <= 1204 and second.observed > 900 and 1300 < end.tick < 1312


def test_changes_far_apart_are_alarms_of_their_own_unless_they_are_everywhere():
    assert sorted(alarm.at for alarm in fired(watch(stepped(50, [5, 35])))) == [(5,), (35,)]
    (alarm,) = fired(watch(stepped(50, list(range(0, 60, 8)))))
    assert set(alarm.at) >= set(range(0, 60, 8))


def test_a_lasting_step_is_the_new_normal_and_its_undoing_raises_nothing():
    signal = stepped(50, stop=2000, ticks=3000)
    signal[2600:2700, HERE] += 50
    alarms = watch(signal, new_normal_after=300)
    assert [(alarm.tick // 100, alarm.ending) for alarm in alarms] == [
        (10, None),
        (13, "new normal"),
        (26, None),
        (27, "recovered"),
    ]


def test_a_step_that_happens_during_an_outage_is_found_after_it():
    signal = stepped(50, stop=1600)
    signal[950:1050] = np.nan
    (alarm,) = watch(signal)
    assert 1050 < alarm.tick <= 1054 and alarm.usual == pytest.approx(100, abs=2)


def test_a_step_is_found_as_fast_the_tenth_time():
    signal, onsets = stepped(0, ticks=7000), range(1000, 7000, 600)
    for onset in onsets:
        signal[onset : onset + 100, HERE] += 10
    assert [alarm.tick for alarm in fired(watch(signal))] == [onset + 1 for onset in onsets]


def test_a_node_that_switches_all_day_soon_stops_alarming_and_hides_no_other():
    signal, rng = stepped(20, [40], start=5000, stop=5100, ticks=5200), np.random.default_rng(0)
    for onset in np.cumsum(rng.integers(60, 140, 45)) + 200:
        signal[onset : onset + 25, 12] -= 60
    *early, last = fired(watch(signal, detectors=["shift"]))
    assert 0 < len(early) <= 8 and early[-1].tick < 2500 and last.at == (40,)


def test_a_flow_that_fluctuates_about_the_usual_level_is_a_correlation():
    kinds = [
        [it.kind for it in fired(watch(add_flow(noise(1300, seed=seed), HERE, 1000, 1200, seed=seed + 50)))]
        for seed in range(8)
    ]
    assert kinds.count(["correlation"]) >= 7


def test_options_choose_the_sign_and_the_least_change():
    signal = stepped(8, [5]) + stepped(-40, [20], 1200, 1300) + stepped(40, [40], 1400, 1500) - 200
    for options, expected in (({}, [5, 20, 40]), ({"sign": "positive"}, [5, 40]), ({"least_change": 0.2}, [20, 40])):
        assert [alarm.at[0] for alarm in fired(watch(signal, detectors=[ShiftScan(**options)]))] == expected


def test_the_standard_normal_baseline_needs_no_history():
    start, end = watch(stepped(4, start=0, stop=50, ticks=200) - 100, baseline="standard-normal", detectors=["shift"])
    assert start.tick <= 3 and len(set(start.at) & set(HERE)) >= 4 and 50 < end.tick < 62


def counts(ticks):
    rng = np.random.default_rng(0)
    return np.where(rng.random((ticks, 60)) < 0.05, np.nan, rng.poisson(np.geomspace(0.003, 30, 60), (ticks, 60)))


@pytest.mark.parametrize(
    ("make", "baseline"),
    [
        (noise, "standard-normal"),
        (noise, "learned"),
        (lambda ticks: loads(ticks, ring()), "learned"),
        (counts, "learned"),
    ],
    ids=["the null", "noise", "loads", "counts"],
)
def test_it_keeps_its_budget(make, baseline):
    alarms = fired(watch(make(20_000), 1000, baseline=baseline, detectors=["shift"]))
    assert len(alarms) <= poisson.ppf(0.95, 20)


def test_a_graph_without_links_is_watched_node_by_node():
    (alarm,) = Monitor(nx.empty_graph(60), 1e6).update(stepped(30, [3], stop=1600))
    assert alarm.at == (3,)
