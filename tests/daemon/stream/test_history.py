"""What a stream keeps for people to look at, and how much of it a checkpoint carries."""

import msgspec
import networkx as nx
import numpy as np
import pytest

from support.streams import PERIOD, START, Driver, planted, ring, snapshot
from support.views import alarm_view
from topowatch.alarm import Effect, Reading
from topowatch.graph.cabling import Cabling
from topowatch.numerics.packing import pack, unpack
from topowatchd.stream.history import DETAILED_ALARMS, ENDED_ALARMS, AlarmHistory, EvidenceHistory
from topowatchd.stream.signals import Series
from topowatchd.text.times import format_time
from topowatchd.topology import Topology

NET = ring(12)


def feed(history, first, rows):
    for done in range(0, len(rows), 100):
        block = rows[done : done + 100]
        history.remember(START + PERIOD * (first + done + np.arange(len(block), dtype=float)), block)


def fire(history, tick, id="a", nodes=("r1", "r2"), since=None, **fields):
    time, since = START + PERIOD * tick, format_time(START + PERIOD * (since or tick))
    record = msgspec.structs.replace(alarm_view(nodes, id, fired_at=time).firing, since=since, **fields)
    history.add(record, time)
    return record


def restored(history, topology=NET):
    successor = AlarmHistory(topology, whole=False)
    successor.restore(unpack(pack(history.export())))
    return successor


def contents(alarms):
    charts = ((it.series, it.thinned, it.times.tobytes(), it.values.tobytes()) for it in (a.signals for a in alarms))
    return [(it.firing, it.fired_at, it.resolved, it.resolved_at) for it in alarms], list(charts)


def test_a_restart_keeps_every_alarm_with_its_chart_and_the_open_one_goes_on():
    rows = planted(700, 12, 0, 0)
    rows[200:230, 2] = rows[400:430, 6] = rows[600:, 9] = 0
    records = [snapshot(tick, row) for tick, row in enumerate(rows)]
    driver = Driver(NET, detectors=["shift"]).feed(records[:650])
    before = driver.stream.view()
    driver.restart()
    after = driver.stream.view()
    assert (len(after.recent_alarms), len(after.open_alarms)) == (2, 1)
    assert contents(after.recent_alarms + after.open_alarms) == contents(before.recent_alarms + before.open_alarms)
    assert [point.time for point in after.evidence] == [point.time for point in before.evidence] != []
    [alarm] = driver.feed(records[650:]).stream.view().open_alarms
    np.testing.assert_array_equal(alarm.signals.values[:, 0], rows[504:, 9])


def test_an_alarm_just_after_a_restart_on_another_topology_has_its_before():
    history, rows = AlarmHistory(NET, whole=False), planted(300, 12, 0, 0)
    feed(history, 0, rows[:290])
    reordered = Topology(nx.Graph([("r5", "r2"), ("r2", "new")]))
    history = restored(history, reordered)
    feed(history, 290, rows[290:, [5, 2, 0]])
    fire(history, 299, nodes=("r2", "new"))
    values = history.open["a"].signals.values
    np.testing.assert_array_equal(values[:, 0], rows[203:, 2])
    assert np.isnan(values[:-10, 1]).all() and not np.isnan(values[-10:]).any()


def test_an_alarm_from_the_longest_window_has_a_before_even_at_the_start_of_a_batch():
    history = AlarmHistory(NET, whole=False)
    feed(history, 0, planted(2128, 12, 0, 0))
    fire(history, 2000, since=2000 - 512)
    assert history.open["a"].signals.times[0] <= START + PERIOD * (2000 - 512 - 96)


def test_a_long_alarm_is_charted_to_its_end_and_keeps_its_peaks():
    history, rows = AlarmHistory(NET, whole=False), planted(20_000, 12, 0, 0)
    rows[5000, 1], rows[5001, 2] = 9e6, -4
    feed(history, 0, rows[:200])
    fire(history, 199)
    feed(history, 200, rows[200:])
    signals = history.open["a"].signals
    assert len(signals.times) <= 768 and (np.diff(signals.times) > 0).all()
    np.testing.assert_array_equal(signals.values[:150], rows[103:253, 1:3])
    np.testing.assert_array_equal(signals.values[-150:], rows[-150:, 1:3])
    assert (signals.values[:, 0].max(), signals.values[:, 1].min()) == (9e6, -4)
    assert abs(signals.times[signals.values[:, 0].argmax()] - (START + PERIOD * 5000)) < PERIOD * 400
    assert signals.thinned[0] < START + PERIOD * 5000 < signals.thinned[1]


@pytest.mark.parametrize("whole", [False, True], ids=["live", "replayed"])
def test_a_thousand_alarms_are_kept_in_two_megabytes(whole):
    history, rng = AlarmHistory(NET, whole), np.random.default_rng(0)
    for number in range(ENDED_ALARMS + 5):
        feed(history, 100 * number, rng.lognormal(20, 1, (100, 12)))
        effects = tuple(Effect(node, *rng.random(2).tolist()) for node in NET.nodes[:8])
        record = fire(history, 100 * number + 50, f"a{number}", NET.nodes, effects=effects)
        history.add(record.cut_short("recovered", START), START)
    assert pack(history.export()).nbytes < 2_000_000
    kept = restored(history).ended
    assert [alarm.firing.id for alarm in kept] == [f"a{number}" for number in range(5, ENDED_ALARMS + 5)]
    assert all(alarm.signals.values.size for alarm in kept)
    assert [alarm.signals.thinned is None for alarm in kept].count(True) == DETAILED_ALARMS
    assert whole or contents(kept) == contents(history.ended)


def test_what_a_view_holds_does_not_change_as_more_comes():
    history, rows = AlarmHistory(NET, whole=False), planted(3000, 12, 0, 0)
    feed(history, 0, rows[:50])
    seen = history.recent()
    feed(history, 50, rows[50:])
    feed(history, 10, rows[2000:2020])  # The clock is set back.
    np.testing.assert_array_equal(seen.take([Series("r3")]).values[:, 0], rows[:50, 3])
    np.testing.assert_array_equal(history.recent().take([Series("r3")]).values[:, 0], rows[2000:2020, 3])


def test_loss_is_charted_from_the_ports_of_a_router_or_a_cable():
    cabling = Cabling([("a", "e1", "b", "e1")], [("a", "e9"), ("a", "Loopback0"), ("a", "unheard")])
    sent = {"a:e1": 90, "b:e1": 5, "a:e9": 4, "a:Loopback0": 1000, "a:unheard": np.nan}
    received = {"a:e1": 5, "b:e1": 70, "a:e9": 100, "a:Loopback0": 7, "a:unheard": np.nan}
    readings = {
        role: np.array([[it[port] for port in cabling.ports]]) for role, it in [("out", sent), ("in", received)]
    }
    history = AlarmHistory(NET, whole=False)
    history.remember_ports(np.array([float(START)]), cabling, readings)
    feed(history, 0, np.zeros((1, 12)))
    loss = {"kind": "loss", "effects": (Effect("", 0, 1, "loss"),)}
    fire(history, 0, "router", (), at=("a",), **loss)
    fire(history, 0, "cable", (), at=("a", "b"), interfaces=("a:e1", "b:e1"), **loss)
    assert [alarm.signals.values.tolist() for alarm in history.open.values()] == [[[105 - 94]], [[90 - 70]]]
    assert restored(history).recent().take([Series("a:e9", "in")]).values.tolist() == [[100]]


def test_evidence_is_restored():
    history, successor = EvidenceHistory(whole=False), EvidenceHistory(whole=False)
    successor.restore(unpack(pack(history.export())))
    history.add(10.0, {"path": Reading(3.5, np.inf)})
    history.add(20.0, {"shift": Reading(1.0, 9.0), "path": Reading(0.0, 12.0)})
    successor.restore(unpack(pack(history.export())))
    assert list(successor.points) == list(history.points) != []
