import numpy as np
import pytest

from support.planting import add_flow, fired, loads, names, noise, ring
from topowatch import Monitor
from topowatch.budget.shares import split_budget
from topowatch.budget.sliding import Thresholds
from topowatch.contract import scan
from topowatch.detectors import scans_of
from topowatch.graph.network import Network
from topowatch.options import resolve_detectors

TESTS = [scan.Test("short", 32, 32, 0.5), scan.Test("long", 64, 32, 0.5)]


def run(draw, bins, every):
    """Feed independent looks. Returns the thresholds and the number of alarms."""
    thresholds, alarms = Thresholds(TESTS, 1 / every, True, lambda: False), 0
    for tick in range(32, 32 * bins + 1, 32):
        evidence = draw(tick)
        if thresholds.exceeded(evidence, tick):
            alarms += 1
            test = int(np.argmax(evidence - thresholds.levels))
            thresholds.count_alarm(test, evidence[test], grew=False, brief=True)
        thresholds.advance(tick)
    return thresholds, alarms


def test_the_floors_of_all_tests_add_up_to_the_budget():
    scans = [(it, scans_of(Network(ring()), it, False, 1e5)) for it in resolve_detectors(["shift", "path", "subgraph"])]
    watches = split_budget(scans, 1e-5, False, lambda: False)
    assert sum(
        (np.exp(-watch.thresholds.levels) / watch.thresholds.strides).sum() for watch in watches
    ) == pytest.approx(1e-5)


def test_no_test_fires_before_it_has_a_history():
    assert np.isinf(run(lambda tick: np.zeros(2), 4, 1e4)[0].levels).all()


@pytest.mark.parametrize("every", [2000, 20_000])
@pytest.mark.parametrize(("shift", "stretch"), [(10, 1), (0, 4), (30, 10)])
def test_an_overdispersed_stream_keeps_its_budget(shift, stretch, every):
    rng = np.random.default_rng(0)
    thresholds, alarms = run(lambda tick: shift + stretch * rng.exponential(size=2), 10_000, every)
    assert 0 < alarms <= 1.2 * 32 * 10_000 / every
    assert (thresholds.levels > thresholds.floors).all()


def test_a_threshold_comes_down_again():
    rng = np.random.default_rng(0)
    thresholds, _ = run(lambda tick: (20 if tick < 5000 else -1) + rng.exponential(size=2), 2000, 2000)
    assert np.array_equal(thresholds.levels, thresholds.floors)


@pytest.mark.parametrize("seed", range(3))
def test_on_clean_data_a_week_at_one_second_stays_near_the_floor(seed):
    watching = Monitor(ring(), 7 * 86_400, period=1)
    fixed = Monitor(ring(), 7 * 86_400, baseline="standard-normal")
    signal = add_flow(noise(3200, seed=seed), range(6), 3000, 3200, strength=0.9)
    (ours,), (theirs,) = fired(watching.update(signal)), fired(fixed.update(signal)[:1])
    assert ours.threshold <= max(watch.thresholds.floors.max() for watch in watching._watches) + 1
    assert names(ours, range(6)) and ours.tick <= theirs.tick + 64


@pytest.mark.parametrize("baseline", ["learned", "standard-normal"])
def test_false_alarms_on_white_noise_stay_within_the_budget(baseline):
    assert 0 < len(fired(Monitor(ring(30), 1000, baseline=baseline).update(noise(40_000, 30)))) <= 40


def test_false_alarms_on_link_loads_stay_within_the_budget():
    assert len(fired(Monitor(ring(30), 2000, period=300).update(loads(40_000, ring(30))))) <= 20
