"""Faults in a simulated backbone's port rates, through the library."""

from itertools import islice

import networkx as nx
import numpy as np
import pytest

from topowatch import Cabling, Monitor, Mute, ShiftScan
from topowatchd.simulation import FAULT_KINDS, Fault, PortSimulator, backbone, cables_for, random_faults

PERIOD = 60.0
CABLES = cables_for(backbone())
CUT, ELSEWHERE = ("madrid", "barcelona"), ("oslo", "stockholm")


def rates_with(faults, ticks, seed=0, period=PERIOD):
    simulator = PortSimulator(CABLES, faults, period=period, seed=seed)
    rates = simulator.take(ticks)
    return simulator.cabling, rates | {"speed": 1e6 * rates["speed"]}


def monitor_of(cabling, period=PERIOD, **options):
    return Monitor(cabling, 10**6, period=period, unit="bit/s", **options)


def watch(faults, ticks, **options):
    cabling, rates = rates_with(faults, ticks)
    return monitor_of(cabling, **options).update(rates)


def firing(alarms):
    return [alarm for alarm in alarms if alarm.state == "firing"]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", FAULT_KINDS)
def test_each_fault_is_one_alarm_that_names_it_and_ends_with_it(kind, seed):
    quiet = PortSimulator(CABLES, period=PERIOD, seed=seed)
    fault = next(random_faults(quiet.cabling, quiet.loads, [kind], start=300, duration=45, pause=0, seed=seed))
    cabling, rates = rates_with([fault], 450, seed)
    fired, ended = monitor_of(cabling).update(rates)
    assert fault.is_found_by(fired), fired.summary
    assert 0 <= fired.tick - fault.start <= 4
    assert (ended.id, ended.ending) == (fired.id, "recovered")
    assert 0 <= ended.tick - fault.stop <= 16


def test_listing_the_detectors_to_set_an_option_leaves_floods_their_share_of_the_budget():
    cabling, rates = rates_with([], 700)
    listed = ["circuit", ShiftScan(least_change=1e-9), "path", "subgraph"]
    monitors = [monitor_of(cabling, detectors=it) for it in (None, listed, [*listed[:1], ShiftScan(share=0.1)])]
    for monitor in monitors:
        monitor.update(rates)
    default, same, less = (monitor.status().readings["shift"].threshold for monitor in monitors)
    assert default == pytest.approx(same) and default < less


def test_a_cut_says_where_its_traffic_went_and_how_full_that_is():
    [alarm] = watch([Fault("cut", CUT, 100, 200)], 110)
    assert alarm.severity == "warning"
    assert "is down (" in alarm.summary and "Gbit/s moved to " in alarm.summary and "of capacity" in alarm.summary
    assert {port.split(":")[0] for port in alarm.interfaces} == set(CUT)
    assert any(effect.now > effect.before for effect in alarm.effects)


@pytest.mark.parametrize("second", [Fault("cut", ELSEWHERE, 100, 140), Fault("router loss", ("warsaw",), 101, 140)])
def test_two_faults_at_once_are_two_alarms(second):
    faults = [Fault("cut", CUT, 100, 140), second]
    alarms = firing(watch(faults, 200))
    assert len(alarms) == 2
    assert all(any(map(fault.is_found_by, alarms)) for fault in faults)


def test_routers_that_go_dark_behind_a_failed_one_are_part_of_its_alarm():
    cabling, rates = rates_with([Fault("router", ("hamburg",), 100, 140)], 200)
    for role in ("in", "out"):
        ports = np.flatnonzero(cabling.router == cabling.routers.index("copenhagen"))
        rates[role][100:140, [*ports, *cabling.peer[ports[:-1]]]] *= 0
    [alarm] = firing(monitor_of(cabling).update(rates))
    assert alarm.at == ("hamburg",)
    assert "No traffic reaches copenhagen" in alarm.summary


def test_a_cut_is_found_while_the_other_detectors_warm_up():
    cabling, rates = rates_with([Fault("cut", CUT, 15, 40)], 17)
    monitor = monitor_of(cabling)
    [alarm] = monitor.update(rates)
    assert (alarm.kind, set(alarm.at), monitor.status().ready) == ("down", set(CUT), False)


@pytest.mark.parametrize("same_cable", [True, False])
def test_the_tenth_cut_of_a_week_is_found_as_fast_as_the_first(same_cable):
    quiet = PortSimulator(CABLES, period=300)
    cuts = list(islice(random_faults(quiet.cabling, quiet.loads, ["cut"], start=100, duration=20, pause=170), 10))
    cuts = [Fault("cut", CUT, it.start, it.stop) for it in cuts] if same_cable else cuts
    cabling, rates = rates_with(cuts, 2016, period=300)
    alarms = firing(monitor_of(cabling, period=300).update(rates))
    assert len(alarms) == 10
    assert [(cut.is_found_by(it), it.tick - cut.start) for cut, it in zip(cuts, alarms, strict=True)] == [
        (True, 0)
    ] * 10


def test_a_failover_onto_an_idle_standby_is_one_alarm_and_so_is_nothing_else():
    ring = cables_for(nx.relabel_nodes(nx.cycle_graph(5), "r{}".format))
    cabling = Cabling([*ring, ("r1", "s1", "spare", "s1"), ("spare", "s2", "r2", "s2")], [("spare", "e")])
    loads = 1e9 * np.exp(0.05 * np.random.default_rng(0).standard_normal((400, len(cabling.directions))))
    column = cabling.directions.index
    for a, b in (("r1", "r2"), ("r2", "r1")):
        for standby in (column(f"{a}->spare"), column(f"spare->{b}")):
            loads[:, standby] = 0
            loads[200:260, standby] = loads[200:260, column(f"{a}->{b}")]
        loads[200:260, column(f"{a}->{b}")] = 0
    sent = np.where(cabling.direction >= 0, loads[:, cabling.direction] / cabling.members[cabling.direction], 1e6)
    fired, ended = monitor_of(cabling).update({"out": sent})
    assert (fired.kind, set(fired.at), ended.ending) == ("down", {"r1", "r2"}, "recovered")
    assert "→spare→" in fired.summary


def test_a_muted_drain_and_undrain_page_nobody_and_hide_nothing_else():
    drain, other = Fault("cut", CUT, 300, 360), Fault("cut", ELSEWHERE, 320, 340)
    mute = Mute(nodes=["->".join(CUT), "->".join(CUT[::-1])], start=290, stop=370)
    [alarm] = firing(watch([drain, other], 600, mute=[mute]))
    assert other.is_found_by(alarm)


def test_a_cable_that_stays_down_is_still_listed_and_its_return_raises_nothing():
    cabling, rates = rates_with([Fault("cut", CUT, 100, 300)], 500)
    monitor = monitor_of(cabling, new_normal_after=50)
    _, ended = monitor.update({role: rows[:290] for role, rows in rates.items()})
    assert ended.ending == "new normal"
    assert {(frozenset(it.at), it.since) for it in monitor.status().down} == {(frozenset(CUT), 100)}
    assert not monitor.update({role: rows[290:] for role, rows in rates.items()})
    assert not monitor.status().down


def test_a_silent_poller_a_stale_device_and_an_idle_edge_port_are_not_down():
    cabling, rates = rates_with([], 300)
    madrid, edge = cabling.router == cabling.routers.index("madrid"), cabling.index["oslo:Ethernet0"]
    for role in ("in", "out"):
        rates[role][100:130, madrid] = np.nan
        rates[role][201, madrid] += rates[role][200, madrid]
        rates[role][200, madrid] = 0
    assert not monitor_of(cabling).update(rates)
    rates["in"][250:, edge] = rates["out"][250:, edge] = 0
    assert "down" not in {alarm.kind for alarm in monitor_of(cabling).update(rates)}


def test_outbound_rates_alone_show_a_cut_a_split_and_a_flood():
    quiet = PortSimulator(CABLES, period=PERIOD)
    kinds = ["cut", "split", "flood"]
    faults = list(islice(random_faults(quiet.cabling, quiet.loads, kinds, start=300, duration=30, pause=70), 3))
    cabling, rates = rates_with(faults, 600)
    alarms = firing(monitor_of(cabling).update({"out": rates["out"]}))
    assert [fault.is_found_by(alarm) for fault, alarm in zip(faults, alarms, strict=True)] == [True] * 3


def test_a_restart_at_any_tick_changes_no_alarm():
    faults = [Fault("flap", CUT, 60, 90), Fault("link loss", ELSEWHERE, 70, 100)]
    cabling, rates = rates_with(faults, 130)
    monitor, alarms = monitor_of(cabling), []
    for first in range(0, 130, 7):
        state, monitor = monitor.export_state(), monitor_of(cabling)
        monitor.restore_state(state)
        alarms += monitor.update({role: rows[first : first + 7] for role, rows in rates.items()})
    assert len(alarms) == 4
    assert alarms == monitor_of(cabling).update(rates)
