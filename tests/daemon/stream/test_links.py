"""Signals on links: from interface counters to alarms that name routers."""

from itertools import pairwise, permutations

import networkx as nx
import numpy as np
import pytest

from support.collectors import counter_records, settings
from support.streams import PERIOD, START, Driver
from topowatchd.text.times import parse_time
from topowatchd.topology import read_topology

ROUTERS = nx.relabel_nodes(nx.grid_2d_graph(3, 4), lambda place: f"r{place[0]}{place[1]}")
FAILED = ("r11", "r12")
FAILS_AT, TICKS = 900, 1200


def routed_loads(seed):
    """Link loads from flows between all routers on shortest paths, and the routers on links whose flows change."""
    rng = np.random.default_rng(seed)
    before = ROUTERS.copy()
    nx.set_edge_attributes(before, {edge: rng.uniform(1, 1.5) for edge in before.edges} | {FAILED: 1.0}, "cost")
    after = nx.restricted_view(before, [], [FAILED])
    loads = {direction: np.zeros(TICKS) for direction in ROUTERS.to_directed().edges}
    concerned = set()
    for ends in permutations(ROUTERS, 2):
        flow = np.round(rng.uniform(1e5, 1e6) * np.exp(0.1 * rng.standard_normal(TICKS)))
        paths = [list(pairwise(nx.shortest_path(graph, *ends, "cost"))) for graph in (before, after)]
        for path, rows in zip(paths, (slice(FAILS_AT), slice(FAILS_AT, None)), strict=True):
            for direction in path:
                loads[direction][rows] += flow[rows]
        concerned.update(*(set(paths[0]) ^ set(paths[1])))
    return loads, concerned


@pytest.fixture
def topology(tmp_path):
    cables = "".join(f"{a},to-{b},{b},to-{a}\n" for a, b in ROUTERS.edges)
    (tmp_path / "lldp.csv").write_text("device,interface,peer,peer_interface\n" + cables)
    return read_topology(tmp_path / "lldp.csv", "links")


@pytest.fixture
def watch(topology):
    def watch(loads, **keys):
        names = [f"{sender}:to-{receiver}" for sender, receiver in loads]
        records = [record for *_, record in counter_records(np.array([*loads.values()]).T, names)]
        driver = Driver(topology, false_alarm_every=10**5, **settings(on_links=True), **keys).feed(records)
        return [alarm for alarm in driver.alarms if alarm.state == "firing"]

    return watch


@pytest.mark.parametrize("seed", range(2))
def test_a_circuit_that_fails_and_reroutes_is_one_alarm_that_names_it(watch, seed):
    loads, concerned = routed_loads(seed)
    [alarm] = watch(loads)
    assert parse_time(alarm.time) == START + FAILS_AT * PERIOD
    assert (alarm.kind, alarm.at, alarm.routers[:2]) == ("down", FAILED, FAILED)
    assert alarm.interfaces[:2] == ("r11:to-r12", "r12:to-r11")
    assert alarm.dropped_to_zero == ("r11->r12", "r12->r11")
    assert len(concerned & set(alarm.routers)) > len(alarm.routers) / 2


@pytest.mark.parametrize(
    "mute",
    [
        {"nodes": ["r01", "r03"]},
        {"links": [["r01", "r00"], ["r01", "r02"], ["r02", "r03"]]},
        {"nodes": ["r00:to-r01", "r01->r02", "r02:to-r03"]},
    ],
    ids=["routers", "links", "interfaces"],
)
def test_muting_covers_a_router_s_links(watch, mute):
    rng = np.random.default_rng(0)
    loads = {direction: rng.integers(10**6, 11 * 10**5, 1000) for direction in ROUTERS.to_directed().edges}
    flow = rng.integers(0, 2 * 10**5, 150)
    for direction in pairwise(["r00", "r01", "r02", "r03"]):
        loads[direction][850:] += flow
    assert set(watch(loads)[0].routers) >= {"r01", "r02"}
    assert not watch(loads, mute=[mute])
