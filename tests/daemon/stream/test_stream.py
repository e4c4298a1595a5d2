"""The whole way from records to alarm records."""

import json

import networkx as nx
import numpy as np
import pytest

from support.collectors import counter_records, settings
from support.streams import PERIOD, START, Driver, assembling, planted, ring, snapshot
from topowatchd.errors import InputError
from topowatchd.text.times import parse_time
from topowatchd.topology import Topology

NET = ring(16)
SIGNAL = planted(1300, 16, start=900, stop=1020)
RECORDS = [snapshot(tick, row) for tick, row in enumerate(SIGNAL)]
PLANTED = {"r3", "r4", "r5", "r6", "r7"}
QUIET = {"false_alarm_every": 10**6}
YEAR = 3_153_600


@pytest.fixture(scope="module")
def undisturbed():
    return Driver(NET, **QUIET).feed(RECORDS)


def tick_of(time):
    return (parse_time(time) - START) / PERIOD


def test_an_alarm_record_says_where_and_when(undisturbed):
    firing, *_ = (json.loads(alarm.to_json()) for alarm in undisturbed.alarms)
    assert firing.keys() >= {"id", "detector", "links", "evidence", "threshold", "summary"}
    assert (firing["stream"], firing["state"]) == ("net", "firing")
    assert len(PLANTED & set(firing["nodes"])) >= 3
    assert tick_of(firing["since"]) <= tick_of(firing["time"])
    assert 900 <= tick_of(firing["time"]) < 1020


def test_the_view_follows_the_alarm(undisturbed):
    view = undisturbed.stream.view()
    assert (view.snapshots, view.last_time, view.status.ready) == (1300, START + 1299 * PERIOD, True)
    assert sum(view.alarms_raised.values()) == len(view.recent_alarms) + len(view.open_alarms)
    alarm = view.recent_alarms[0]
    rows = np.round((alarm.signals.times - START) / PERIOD).astype(int)
    assert rows[0] < 900 < 1020 < rows[-1]
    np.testing.assert_array_equal(
        alarm.signals.values, SIGNAL[np.ix_(rows, [NET.columns[n] for n in alarm.signals.nodes])]
    )
    assert any(it.evidence >= it.threshold for point in view.evidence for it in point.readings.values())


def test_batching_and_restarts_change_nothing(undisturbed):
    driver, rng, done = Driver(NET, **QUIET), np.random.default_rng(0), 0
    while done < len(RECORDS):
        count = int(rng.choice([1, 2, 13, 60]))
        driver.feed(RECORDS[done : done + count]).restart()
        done += count
        assert len(driver.stream.view().open_alarms) == sum(2 * (it.state == "firing") - 1 for it in driver.alarms)
    assert driver.alarms == undisturbed.alarms


def test_rows_of_a_recording_give_the_same_records_through_gaps():
    ticks = np.array([*range(300), *range(305, 950), 950 + YEAR, *range(950, 1300)])
    values = SIGNAL[np.minimum(ticks, 1299)]
    by_record = Driver(NET, **QUIET).feed([snapshot(int(tick), row) for tick, row in zip(ticks, values, strict=True)])
    by_row = Driver(NET, **QUIET)
    by_row.gather(by_row.stream.feed_ticks(START + PERIOD * ticks.astype(float), values))
    assert by_row.alarms == by_record.alarms != []
    assert by_row.reasons == by_record.reasons == {"future": 1}


def test_the_order_of_a_topology_s_lines_changes_nothing(undisturbed):
    shuffled = nx.Graph([edge[::-1] for edge in np.random.default_rng(0).permutation(list(NET.graph.edges)).tolist()])
    assert Driver(Topology(shuffled), **QUIET).feed(RECORDS).alarms == undisturbed.alarms


def test_forwarded_snapshots_give_the_same_alarms_as_the_counters(undisturbed):
    records = [record for *_, record in counter_records(SIGNAL, NET.nodes)]
    forwarded = assembling(NET, **settings()).feed(records)
    assert not forwarded.alarms
    assert Driver(NET, **QUIET).feed(forwarded.closed).alarms == undisturbed.alarms
    assert Driver(NET, **QUIET, **settings()).feed(records).alarms == undisturbed.alarms


def test_a_gap_of_a_century_ends_open_alarms():
    driver = Driver(NET, **QUIET).feed(RECORDS[:1000])
    assert driver.stream.view().open_alarms
    view = driver.feed([snapshot(100 * YEAR + tick, SIGNAL[tick]) for tick in range(10)]).stream.view()
    assert (view.last_time, view.open_alarms) == (START + (100 * YEAR + 9) * PERIOD, ())


def test_detection_resumes_after_a_clock_is_set_back():
    ahead = [snapshot(YEAR + tick, row) for tick, row in enumerate(SIGNAL[:1000])]
    driver = Driver(NET, **QUIET).feed(RECORDS[:10] + ahead + RECORDS[10:])
    assert any(alarm.state == "firing" and 900 <= tick_of(alarm.time) < 1020 for alarm in driver.alarms)
    assert {it.id for it in driver.alarms if it.state == "firing"} == {
        it.id for it in driver.alarms if it.state != "firing"
    }


@pytest.mark.parametrize(("window", "silenced"), [((890, 1030), True), ((600, 650), False), ((None, None), True)])
def test_mutes_apply_in_event_time(window, silenced):
    times = {key: START + tick * PERIOD for key, tick in zip(("from", "until"), window, strict=True) if tick}
    driver = Driver(NET, **QUIET, mute=[{"nodes": sorted(PLANTED), **times}]).feed(RECORDS)
    assert (not driver.alarms) == silenced


def test_a_lasting_change_becomes_the_new_normal_after_the_configured_time():
    records = [snapshot(tick, row) for tick, row in enumerate(planted(1400, 16, start=900, stop=1400))]
    firing, *later = Driver(NET, **QUIET, new_normal_after="30m", detectors=["path"]).feed(records).alarms
    [resolved] = [alarm for alarm in later if alarm.id == firing.id]
    assert resolved.ending == "new normal"
    assert 120 < tick_of(resolved.time) - tick_of(firing.time) < 240


def test_the_standard_normal_baseline_needs_no_warm_up():
    records = [snapshot(tick, row) for tick, row in enumerate((SIGNAL[880:1000] - 1e6) / 1e4)]
    alarms = Driver(NET, **QUIET, baseline="standard-normal", detectors=["path"]).feed(records).alarms
    assert {alarm.detector for alarm in alarms} == {"path"}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"mute": [{"nodes": ["r-3"]}]}, "no 'r-3' .did you mean 'r3'"),
        ({"mute": [{"links": [["r1", "r5"]]}]}, "no link between 'r1' and 'r5'"),
        ({"detectors": ["paths"]}, "unknown detector"),
    ],
)
def test_bad_settings_are_refused_before_any_data(keys, message):
    with pytest.raises(InputError, match=f"stream 'net'.*{message}"):
        Driver(NET, **keys)


def test_state_from_another_period_is_refused(undisturbed):
    with pytest.raises(ValueError, match="period 10s, not 1m"):
        Driver(NET, period="1m").stream.restore_state(undisturbed.stream.export_state())


def test_a_mute_that_was_first_set_weeks_ago_recurs_in_event_time():
    rows = planted(1200, len(NET.nodes), 0, 0)
    rows[300:330, 4] = rows[660:690, 4] = rows[900:930, 4] = 0
    first = START + 295 * PERIOD - 500 * 3600
    mute = {"nodes": ["r4"], "from": first, "until": first + 400, "every": "1h", "reason": "backups"}
    driver = Driver(NET, **QUIET, mute=[mute]).feed([snapshot(tick, row) for tick, row in enumerate(rows)])
    assert [parse_time(alarm.since) for alarm in driver.alarms if alarm.state == "firing"] == [START + 900 * PERIOD]
