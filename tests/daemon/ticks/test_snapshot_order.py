"""Snapshots out of order, twice, after gaps and at wrong times."""

import numpy as np
import pytest

from support.streams import Record, assembling, ring, snapshot, stream_config
from topowatchd.stream import Router

YEAR = 3_153_600


def fed(ticks, **keys):
    return assembling(ring(3), **keys).feed([snapshot(tick, [tick]) for tick in ticks])


def test_a_snapshot_that_is_next_in_turn_closes_its_tick_at_once():
    assert list(fed(range(5)).ticks) == [0, 1, 2, 3, 4]


def test_neighbours_may_swap():
    driver = fed([1, 0, 2, 3, 5, 4, 6])
    assert (list(driver.ticks), driver.reasons) == (list(range(7)), {})


def test_lateness_is_the_limit_between_used_and_late():
    ticks = [0, 1, 2, 3, *range(5, 15), 4]
    assert fed(ticks).reasons == {"late": 1}
    assert list(fed(ticks, lateness="100s").ticks) == list(range(15))


def test_the_first_of_two_snapshots_for_a_tick_counts():
    driver = fed(range(5)).feed([snapshot(4, [99]), snapshot(1, [99])])
    assert driver.reasons == {"duplicate": 2}
    assert [row[0] for row in driver.ticks.values()] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("wrong", [[50], [YEAR], [YEAR, YEAR + 1], [YEAR, 2 * YEAR, 3 * YEAR, 4 * YEAR], [-YEAR]])
@pytest.mark.parametrize("at", [0, 1, 10])
def test_a_wrong_time_harms_no_other_record(wrong, at):
    driver = fed([*range(at), *wrong, *range(at, 70)])
    assert driver.ticks == {tick: [tick, None, None] for tick in range(70)}
    assert sum(driver.reasons.values()) == len(wrong)
    assert set(driver.reasons) == ({"late"} if wrong[0] < 0 else {"future"})


@pytest.mark.parametrize(("jump", "witnesses"), [(100, 3), (YEAR, 8)])
def test_a_jump_counts_once_later_records_confirm_it(jump, witnesses):
    driver = fed([*range(5), *range(jump, jump + witnesses - 1)])
    assert max(driver.ticks) == 4
    driver.feed([snapshot(jump + witnesses - 1)])
    assert list(driver.ticks)[5:] == list(range(jump, jump + witnesses))


def test_the_stream_follows_a_clock_that_was_far_ahead_and_is_set_right():
    driver = fed([*range(10), *range(YEAR, YEAR + 20), *range(30, 60)])
    assert list(driver.ticks)[-22:] == list(range(38, 60))


def test_three_snapshots_two_hours_ahead_do_not_make_all_later_ones_late():
    assert list(fed([*range(10), 730, 731, 732, *range(13, 60)]).ticks)[-30:] == list(range(30, 60))


def test_so_it_does_if_the_clock_was_wrong_from_the_start():
    assert list(fed([*range(YEAR, YEAR + 20), *range(30)]).ticks)[-22:] == list(range(8, 30))


def test_filling_in_an_outage_afterwards_changes_nothing():
    ticks = [*range(20), *range(5000, 5020), *range(20, 5000), *range(-3000, 0), 5020]
    driver = assembling(ring(3)).feed(map(snapshot, ticks), written_at_tick=5020)
    assert (len(driver.closed), driver.reasons) == (41, {"late": 7980})


def test_sending_a_recording_with_a_long_gap_again_changes_nothing():
    recording = [*range(20), *range(YEAR, YEAR + 20)]
    driver = fed(recording * 2)
    assert (len(driver.closed), driver.reasons) == (40, {"duplicate": 40})


@pytest.mark.parametrize("phase", [0, 2, 4.9, 5, 5.1, 8])
def test_jitter_leaves_no_tick_empty_at_any_phase(phase):
    jitter = np.random.default_rng(0).uniform(-0.8, 0.8, 200)
    driver = assembling(ring(3)).feed([snapshot(tick, offset=phase + late) for tick, late in enumerate(jitter)])
    assert (np.diff(list(driver.ticks)) == 1).all()
    assert len(driver.ticks) == 200


def test_unkeyed_snapshots_wait_for_every_partition():
    driver = assembling(ring(3), partitions=3)
    driver.feed([snapshot(tick) for tick in range(1, 40, 2)], partition=1, key=None)
    assert not driver.ticks
    driver.restart()
    driver.feed([snapshot(tick) for tick in range(0, 40, 2) if tick != 10], partition=0, key=None)
    assert not driver.ticks
    assert list(driver.idle([2]).ticks) == [tick for tick in range(40) if tick != 10]


def test_held_snapshots_are_carried_to_a_changed_topology():
    driver = assembling(ring(3)).feed([snapshot(0, [1, 2, 3])])
    driver.restart(ring(4))
    driver.feed([snapshot(tick, [1, 2, 3, 4]) for tick in (1, 2)])
    assert driver.ticks[0] == [1, 2, 3, None]


def test_routing_by_key():
    collector = {"format": "gnmic", "metric": "m", "kind": "gauge", "node": "{source}"}
    topics = {"a": "both", "b": "both", "alone": ["one", "more"]}
    streams = {name: stream_config(topic=topic) for name, topic in topics.items()}
    router = Router(streams | {name: stream_config(topic="raw", **collector) for name in ("rx", "tx")})

    def route(topic):
        records = [Record(topic, 0, offset, key, b"") for offset, key in enumerate([b"a", None, b"b", b"\xff"])]
        batches, rejections = router.route((topic, 0), records)
        assert {rejection.reason for rejection in rejections} <= {"unknown_stream"}
        return {name: [record.offset for record in batch.records] for name, batch in batches.items()}, len(rejections)

    assert route("both") == ({"a": [0], "b": [2]}, 2)
    assert route("more") == ({"alone": [1]}, 3)
    assert route("raw") == ({"rx": [0, 1, 2, 3], "tx": [0, 1, 2, 3]}, 0)
