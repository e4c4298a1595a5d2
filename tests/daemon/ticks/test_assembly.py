"""Ticks from single samples: counters, jitter, partitions, dead devices and wrong clocks."""

from collections import defaultdict

import numpy as np
import pytest

from support.collectors import FORMATS, counter_records, sample, settings
from support.streams import PERIOD, assembling, ring
from topowatchd.ticks import sample_ticks
from topowatchd.topology import read_topology

NET = ring(6)
RATES = np.random.default_rng(0).integers(10**7, 4 * 10**7, (150, 6)).astype(float)
TRUTH = dict(enumerate(RATES.tolist()))
GAUGE = settings() | {"kind": "gauge"}
YEAR = 3_153_600


def live(driver, records):
    """Each tick's records are read as they come, and the partitions are then idle."""
    by_tick = defaultdict(lambda: defaultdict(list))
    for tick, partition, record in records:
        by_tick[tick][partition].append(record)
    for tick in sorted(by_tick):
        for partition, values in by_tick[tick].items():
            driver.feed(values, partition)
        driver.idle()
    return driver


def backlog(driver, records, seed, restarts=False):
    """All records are there already, and partitions are read in random order and amounts."""
    rng = np.random.default_rng(seed)
    unread = {partition: [] for _, partition in driver.partitions}
    for _, partition, record in sorted(records, key=lambda it: it[0]):
        unread[partition].append(record)
    while any(unread.values()):
        partition, count = int(rng.integers(len(unread))), int(rng.choice([1, 7, 150]))
        driver.feed(unread[partition][:count], partition)
        del unread[partition][:count]
        driver.idle([partition for partition, left in unread.items() if not left], seconds=int(rng.integers(2)))
        if restarts and rng.random() < 0.3:
            driver.restart()
    return driver.idle()


def gauges(ticks, devices=range(6), clock=lambda device, tick: tick, partition=lambda device: 0):
    return [(t, partition(d), sample(f"r{d}", clock(d, t), t)) for t in ticks for d in devices]


def one_series(values, **keys):
    """The rates of r0, while the other devices keep time."""
    records = [(t, 0, sample("r0", t, value)) for t, value in enumerate(values) if value is not None]
    ticks = live(assembling(NET, **settings(), **keys), records + gauges(range(len(values) + 5), [1, 2])).ticks
    return [ticks[tick][0] for tick in range(1, len(values))]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(("first", "bits"), [(2**64 - 10**10, 64), (0, 32)])
def test_counters_become_exact_rates_through_wraps(format, first, bits):
    records = [record for *_, record in counter_records(RATES, NET.nodes, format, first, bits)]
    driver = assembling(NET, **settings(format)).feed(records)
    assert driver.ticks == {tick: TRUTH[tick] for tick in range(146)}
    assert not driver.rejections


@pytest.mark.parametrize("top", [5000, 2**40])
def test_a_reset_costs_one_tick(top):
    assert one_series([top, top + 100, top + 200, 30, 130]) == [10, 10, None, 10]


def test_two_resets_in_a_row_are_no_wrap():
    assert one_series([2**40, 2**40 + 100, 50, 20, 120]) == [10, None, None, 10]


def test_the_sample_after_a_lost_one_says_how_much_passed_meanwhile():
    assert one_series([0, 100, None, 900, 1000]) == [10, None, 40, 10]


def test_a_poller_may_change_its_name_again_and_again():
    records = [
        sample(f"r{d}", t, 100 * t).replace(b"collector", b"poller-%d" % (t // 40))
        for t in range(200)
        for d in range(6)
    ]
    driver = assembling(NET, **settings(), device="{host}")
    for first in range(0, len(records), 6):
        driver.feed(records[first : first + 6]).idle()
    assert max(driver.ticks) >= 195
    assert sum(row == [10] * 6 for row in driver.ticks.values()) >= 190


def test_counters_with_fractions():
    assert one_series([0.25, 0.75, 3.25, 0.125]) == [0.05, 0.25, None]


def test_rates_use_the_true_time_between_samples_at_every_phase():
    rng = np.random.default_rng(1)
    ticks = np.round(np.arange(100)[:, None] + [0, 0.2, 0.47, 0.5, 0.53, 0.9] + rng.uniform(-0.05, 0.05, (100, 6)), 2)
    records = [(t, 0, sample(f"r{d}", t, round(t * 100) + 100)) for row in ticks for d, t in enumerate(row.tolist())]
    assembled = backlog(assembling(NET, **settings()), records, seed=0).ticks
    np.testing.assert_allclose(np.array([assembled[tick] for tick in range(2, 95)], float), 100 / PERIOD, rtol=1e-6)


def test_faster_samples_are_averaged_and_duplicates_dropped():
    records = [
        sample(f"r{d}", t + shift, t + 10 * shift) for t in range(9) for shift in (-0.2, 0, 0, 0.2) for d in range(3)
    ]
    driver = assembling(NET, **GAUGE).feed(records)
    assert driver.ticks == {t: [t, t, t, None, None, None] for t in range(5)}
    assert not driver.reasons
    assert assembling(NET, **GAUGE).feed([sample("r0", 0, 99), *records]).reasons == {"duplicate": 1}


@pytest.mark.parametrize("seed", range(6))
def test_a_backlog_with_restarts_gives_the_same_ticks_as_running_live(seed):
    rng = np.random.default_rng(seed)
    phases, records = rng.uniform(0, 1, 6), []
    for tick in [*range(60), *range(90, 150)]:
        for device in range(6 if tick < 110 else 4):
            time = tick + phases[device] + rng.uniform(-0.2, 0.2)
            if rng.random() < 0.95:
                partition = int(rng.integers(3)) if seed % 2 else device % 3
                record = sample(f"r{device}", time, int(RATES[: tick + 1, device].sum()) % 2**32)
                records.append((time + rng.uniform(0, 2.9), partition, record))
    records += gauges(range(155, 165), [0, 1, 2], partition=lambda device: device)
    running = live(assembling(NET, 4, **settings()), records)
    catching_up = backlog(assembling(NET, 4, **settings()), records, seed, restarts=True)
    early = [{tick: row for tick, row in it.ticks.items() if tick < 155} for it in (running, catching_up)]
    assert early[0] == early[1]
    assert len(early[0]) > 110
    assert not running.rejections + catching_up.rejections


def test_a_partition_is_waited_for_until_it_is_at_its_end():
    driver = assembling(NET, 2, **GAUGE).feed([record for *_, record in gauges(range(20))])
    assert not driver.idle([0]).ticks
    assert driver.stream.waiting
    assert list(driver.idle([0, 1]).ticks) == list(range(16))


def test_a_sample_beyond_the_allowance_is_late():
    driver = live(assembling(NET, **GAUGE), gauges(range(20), range(5)))
    driver.feed([sample("r5", 15, 1), sample("r5", 16, 2)])
    live(driver, gauges(range(20, 25), range(5)))
    assert (driver.ticks[15][5], driver.ticks[16][5], driver.reasons) == (None, 2, {"late": 1})


def test_ticks_go_on_when_most_devices_die():
    driver = live(assembling(NET, **GAUGE), gauges(range(20)) + gauges(range(20, 45), [0, 1]))
    assert driver.ticks[35] == [35, 35, None, None, None, None]


@pytest.mark.parametrize("skew", [-50 * YEAR, -360, -12, 12, 360, 50 * YEAR])
@pytest.mark.parametrize("partition", [lambda device: 0, lambda device: int(device == 5)], ids=["shared", "own"])
@pytest.mark.parametrize("how", ["live", "backlog"])
def test_a_wrong_clock_harms_only_its_own_node(skew, partition, how):
    records = gauges(range(150), clock=lambda device, tick: tick + skew * (device == 5), partition=partition)
    driver = assembling(NET, 2, **GAUGE)
    live(driver, records) if how == "live" else backlog(driver, records, seed=1)
    assert {tick: row[:5] for tick, row in driver.ticks.items()} == {tick: [tick] * 5 for tick in range(146)}
    live(driver, gauges(range(150, 160), clock=lambda device, tick: tick + skew * (device == 5), partition=partition))
    assert driver.stream.view().wrong_clocks == {"r5": pytest.approx(skew * PERIOD, abs=2 * PERIOD)}
    assert driver.ticks[155][5] is None


def test_a_device_is_believed_again_once_its_clock_is_right():
    records = gauges(range(60), clock=lambda device, tick: tick + 20 * (device == 5 and 10 <= tick < 30))
    driver = live(assembling(NET, **GAUGE), records)
    assert [driver.ticks[tick][5] for tick in range(35, 55)] == list(range(35, 55))
    assert not driver.stream.view().wrong_clocks


@pytest.mark.parametrize("devices", [1, 2, 6])
def test_one_stray_time_moves_nothing_and_a_long_outage_is_crossed(devices):
    ticks = [*range(20), *range(YEAR, YEAR + 20)]
    records = [*gauges(ticks, range(devices)), (10.5, 0, sample("r0", 500, 0)), (12.5, 0, sample("r0", 9 * YEAR, 0))]
    driver = live(assembling(NET, **GAUGE), records)
    assert list(driver.ticks) == ticks[:-4]


def test_the_stream_follows_a_collector_whose_clock_was_far_ahead_and_is_set_right():
    records = gauges(range(90), clock=lambda _, tick: tick + YEAR * (20 <= tick < 40))
    assert list(live(assembling(NET, **GAUGE), records).ticks)[-30:] == list(range(56, 86))


def test_a_node_is_the_sum_of_its_series_and_missing_while_one_is_silent():
    second_port = [(tick, 0, sample("r0", tick, 100, port="e1")) for tick in range(10)]
    ticks = live(assembling(NET, **GAUGE), gauges(range(30)) + second_port).ticks
    assert [ticks[tick][0] for tick in (9, 10, 18, 19)] == [109, None, None, 19]


def test_a_bundle_is_the_sum_of_its_members_and_missing_without_one(tmp_path):
    (tmp_path / "lldp.csv").write_text("device,interface,peer,peer_interface\na,e1,b,e1\na,e2,b,e2\nb,e3,c,e1\n")
    topology = read_topology(tmp_path / "lldp.csv", "links")
    values = {"a:e1": 1, "a:e2": 2, "b:e1": 10, "b:e3": 100, "c:e1": 1000, "c:management": 5}
    records = [(t, 0, sample(name[0], t, value, name[2:])) for t in range(9) for name, value in values.items()]
    driver = live(assembling(topology, **settings(on_links=True) | {"kind": "gauge"}), records)
    assert dict(zip(topology.nodes, driver.ticks[2], strict=True)) == {
        "a->b": 3,
        "b->a": None,
        "b->c": 100,
        "c->b": 1000,
    }
    assert not driver.stream.view().unknown_names


def test_open_ticks_and_counters_are_carried_to_a_changed_topology():
    records = [record for *_, record in counter_records(RATES[:20], NET.nodes)]
    driver = assembling(NET, **settings()).feed(records[:60])
    driver.restart(ring(4))
    assert {t: row[:4] for t, row in driver.feed(records[60:]).ticks.items()} == {t: TRUTH[t][:4] for t in range(16)}


def test_held_samples_are_bounded_and_a_racing_partition_is_paused(monkeypatch):
    monkeypatch.setattr(sample_ticks, "_HELD_SAMPLES", 2000)
    driver = assembling(NET, 2, **GAUGE).feed([record for *_, record in gauges(range(5), [0, 1])], partition=1)
    driver.feed([record for *_, record in gauges(range(500), range(2, 6))])
    assert driver.stream.ahead() == {("t", 0)}
    assert max(driver.ticks) == 0
    driver.feed([record for *_, record in gauges(range(500, 1000), range(2, 6))])
    assert (max(driver.ticks), driver.stream.ahead()) == (995, set())
