"""Counters as devices and pollers really give them. No defect looks like traffic, and none hides a cut."""

from itertools import pairwise

import networkx as nx
import numpy as np
import pytest

from support.streams import PERIOD, START, Driver, Record
from topowatchd.simulation import Fault, PortSimulator, cables_for
from topowatchd.simulation.files import write_cables
from topowatchd.stream.sampling import describe_sample
from topowatchd.text.times import parse_time
from topowatchd.ticks.retiming import _sort
from topowatchd.topology import read_topology

CABLES = cables_for(nx.relabel_nodes(nx.circular_ladder_graph(4), "r{}".format))
TICKS = 900
CUT = Fault("cut", ("r1", "r2"), TICKS - 40, TICKS)
POLLS = PERIOD * np.arange(1.0, TICKS)
STREAM = {"signal_on": "links", "format": "telegraf-line"}


class Network:
    """Each port's true counters at any time."""

    def __init__(self, *faults):
        simulator = PortSimulator(CABLES, faults, period=PERIOD)
        self.rates, self.ports = simulator.take(TICKS + 1), [port.split(":") for port in simulator.cabling.ports]
        self.routers = simulator.cabling.routers

    def poll(self, router, read_at, stamped=None, tags="", spell=str, since=-1e6):
        """A record for each poll of all the router's ports. The counters were zero at `since`."""
        own, clock = [at for at, port in enumerate(self.ports) if port[0] == router], PERIOD * np.arange(TICKS + 1)
        lines, stamps = [], (read_at if stamped is None else stamped).tolist()
        for at in own:
            totals = (np.cumsum(np.nan_to_num(self.rates[role][:, at])) * PERIOD / 8 for role in ("in", "out"))
            counts = [
                np.interp(read_at, clock, it) - (np.interp(since, clock, it) if since > 0 else -1e13) for it in totals
            ]
            head = f"interface,source={router},ifName={spell(self.ports[at][1])}{tags}"
            lines.append([f"{head} ifHCInOctets={a:.0f}u,ifHCOutOctets={b:.0f}u" for a, b in zip(*counts, strict=True)])
        return [
            (stamp, "".join(f"{line} {START * 10**9 + round(stamp * 1e9)}\n" for line in poll).encode())
            for stamp, *poll in zip(stamps, *lines, strict=True)
        ]


def cached(every, drift=0.0):
    def poll(network, router, rng):
        step = every * (1 + drift * rng.uniform(0.5, 1.5))
        phase = rng.uniform(0, step)
        return network.poll(router, np.floor((POLLS - phase) / step) * step + phase, POLLS)

    return poll


def slow_answers(network, router, rng):
    busy = (np.arange(len(POLLS)) + rng.integers(200)) % 200 < 60
    return network.poll(router, POLLS, POLLS + busy * rng.uniform(0, 2, len(POLLS)))


def two_collectors_of_which_one_restarts(network, router, rng):
    first = network.poll(router, POLLS[(POLLS < 6000) | (POLLS > 7000)], tags=",host=a")
    return first + network.poll(router, POLLS[(POLLS < 4000) | (POLLS > 5000)] + 4.3, tags=",host=b")


def two_collectors_with_equal_tags(network, router, rng):
    readings = POLLS + rng.uniform(0, 0.05, (2, len(POLLS)))
    return [record for at in readings for record in network.poll(router, at, at + rng.uniform(0, 0.05, len(POLLS)))]


def seldom_sampled(network, router, rng):
    times = np.cumsum(rng.uniform(10, 50, TICKS))
    return network.poll(router, times[times < POLLS[-1]])


def other_spellings(network, router, rng):
    records = network.poll(router, POLLS, spell=lambda port: port.replace("Ethernet", "Et" if router < "r4" else "eth"))
    return [
        (time, record.replace(f"={router},".encode(), f"={router.upper()}.example.net,".encode()))
        for time, record in records
    ]


def subinterfaces_and_bundles(network, router, rng):
    copies = (str, "{}.100".format, lambda port: port.replace("Ethernet", "Port-Channel"))
    return [record for spell in copies for record in network.poll(router, POLLS, spell=spell)]


# Each with the ticks by which it may delay the alarm.
DEFECTS = {
    "cached for 3 s": (cached(3), 2),
    "cached for 15 s": (cached(15), 5),
    "cached for 30 s, drifting": (cached(30, drift=0.001), 9),
    "slow answers": (slow_answers, 2),
    "two collectors, one restarts": (two_collectors_of_which_one_restarts, 2),
    "two collectors, equal tags": (two_collectors_with_equal_tags, 2),
    "sampled every 10 to 50 s": (seldom_sampled, 10),
    "other spellings": (other_spellings, 0),
    "subinterfaces and bundles": (subinterfaces_and_bundles, 0),
}


@pytest.fixture(scope="module")
def topology(tmp_path_factory):
    write_cables(path := tmp_path_factory.mktemp("net") / "cables.csv", CABLES)
    return read_topology(path, "links")


def records_of(network, poll):
    rng = np.random.default_rng(0)
    return [record for _, record in sorted(it for router in network.routers for it in poll(network, router, rng))]


def watch(topology, records, **keys):
    driver = Driver(topology, **STREAM | keys).feed(records).idle()
    return driver, [alarm for alarm in driver.alarms if alarm.state == "firing"]


@pytest.mark.parametrize("defect", DEFECTS)
def test_the_only_alarm_is_the_cut(topology, defect):
    poll, delay = DEFECTS[defect]
    driver, alarms = watch(topology, records_of(Network(CUT), poll))
    assert [CUT.is_found_by(alarm) for alarm in alarms] == [True], [alarm.summary for alarm in alarms]
    assert 0 <= (parse_time(alarms[0].time) - START) / PERIOD - CUT.start <= delay
    view = driver.stream.view()
    assert not (driver.reasons or view.unknown_values or view.silent_ports)
    assert bool(view.coarse_devices) == defect.startswith("cached")
    assert (view.status.missing_share > 0.05) == ("15 s" in defect or "0 s" in defect)


def test_a_flow_is_found_through_cached_counters(topology):
    network, route = Network(), ["r0", "r1", "r2", "r6", "r7"]
    flow = 1.2e9 * np.random.default_rng(1).standard_normal((150, 1))
    ends = {(cable[0], cable[2]): cable for own in CABLES for cable in (own, own[2:] + own[:2])}
    for role, ports in (("out", [(route[-1], "Ethernet0")]), ("in", [(route[0], "Ethernet0")])):
        ports += [ends[link][:2] if role == "out" else ends[link][2:] for link in pairwise(route)]
        network.rates[role][720:870, [network.ports.index(list(port)) for port in ports]] += 0.5 * flow
    _, alarms = watch(topology, records_of(network, cached(3)))
    assert any(len(set(alarm.nodes) & set(map("->".join, pairwise(route)))) >= 2 for alarm in alarms)


def test_a_reboot_is_one_alarm_and_its_reset_counters_are_no_traffic(topology):
    reboot = Fault("router", ("r5",), 100, 130)

    def poll(network, router, rng):
        if router != "r5":
            return network.poll(router, POLLS[:300])
        return network.poll(router, POLLS[:99]) + network.poll(router, POLLS[130:300], since=1290)

    driver, [alarm] = watch(topology, records_of(Network(reboot), poll))
    assert reboot.is_found_by(alarm)
    assert (alarm.severity, driver.alarms[-1].ending) == ("critical", "recovered")


def test_loss_is_found_in_a_router_that_also_reports_its_subinterfaces_and_bundles(topology):
    loss = Fault("router loss", ("r5",), 100, 130)
    _, [alarm] = watch(topology, records_of(Network(loss), subinterfaces_and_bundles)[: 150 * 3 * 8])
    assert alarm.summary.startswith("r5 loses 2.0% of its traffic")


def test_a_cabled_port_without_data_is_named(topology):
    def poll(network, router, rng):
        return network.poll(
            router, POLLS[:50], spell=lambda port: "uplink" if (router, port) == ("r1", "Ethernet1") else port
        )

    assert watch(topology, records_of(Network(), poll))[0].stream.view().silent_ports == ("r1:Ethernet1",)


def test_a_sample_says_which_devices_are_polled_too_fast(topology):
    def poll(network, router, rng):
        return cached(15 if router == "r3" else 0.001)(network, router, rng)

    records = [Record("t", 0, at, None, it) for at, it in enumerate(records_of(Network(), poll)[:400])]
    said = describe_sample("net", Driver(topology, **STREAM).config, topology, records)
    assert [line for line in said if "polled faster" in line] == [
        "'r3' is polled faster than it refreshes its counters: its counters often stand still"
    ]


@pytest.mark.parametrize("count", [1, 2, 12, 64, 65, 500])
def test_the_counters_of_a_small_or_a_large_router_are_sorted(count):
    ratios = np.random.default_rng(count).lognormal(size=count).round(1)
    expected = np.sort(ratios)
    _sort(ratios)
    np.testing.assert_array_equal(ratios, expected)
