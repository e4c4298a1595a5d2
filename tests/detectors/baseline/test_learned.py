"""Telemetry's everyday defects raise no alarm, and leave the monitor able to find a real incident afterwards."""

import numpy as np
import pytest
from scipy.signal import lfilter

from support.planting import add_flow, fired, loads, names, noise, ring
from topowatch import Monitor
from topowatch.baseline.learned import Learned
from topowatch.baseline.timing import BLOCK

HERE = range(10, 16)


def assert_quiet_but_not_deaf(signal, shifts=0, **options):
    """`shifts` is the most alarms that true changes of level may raise. None may come back as a correlation."""
    onset = len(signal) - 200
    alarms = fired(Monitor(ring(), 1e6, **options).update(add_flow(signal, HERE, onset, len(signal))))
    early = [alarm for alarm in alarms if alarm.tick < onset]
    assert len(early) <= shifts and all(alarm.kind in ("surge", "drop") for alarm in early)
    assert any(names(alarm, HERE) for alarm in alarms if alarm.tick >= onset)


def steady_errors(signal, period=None):
    baseline = Learned(signal.shape[1], period, 0)
    blocks = range(0, len(signal), BLOCK)
    return np.vstack([baseline.errors(signal[t : t + BLOCK], t + BLOCK).steady for t in blocks])


def glitch(signal):
    signal[1200] *= 12_000


def local_glitch(signal):
    signal[1200, HERE] = 1e25


def early_glitch(signal):
    signal[3, HERE] *= 1e6


def infinities(signal):
    signal[1200:1206:2, HERE] = np.inf


def outage(signal):
    signal[1200:1500, :30] = np.nan


def blackout(signal):
    signal[1200:1650] = np.nan


def scattered_gaps(signal):
    signal[np.random.default_rng(0).random(signal.shape) < 0.15] = np.nan


def stuck(signal):
    signal[1200:1500, HERE] = signal[1199, HERE]


def zeros(signal):
    signal[1200:1500, HERE] = 0


def interpolated(signal):
    signal[1200:1400, :30] = np.linspace(signal[1200, :30], signal[1400, :30], 200, endpoint=False)


@pytest.mark.parametrize("background", ["noise", "loads"])
@pytest.mark.parametrize(
    "defect",
    [glitch, local_glitch, early_glitch, infinities, outage, blackout, scattered_gaps, stuck, zeros, interpolated],
)
def test_defects(defect, background):
    signal = 100 + noise(2400) if background == "noise" else loads(2400, ring())
    defect(signal)
    assert_quiet_but_not_deaf(signal, shifts=defect is zeros)


def test_a_node_that_is_constant_and_then_moves():
    signal = 100 + noise(3000)
    signal[:1200, HERE] = 5
    assert_quiet_but_not_deaf(signal, shifts=1)


def test_sparse_counts_that_are_all_zero_at_night():
    rng, awake = np.random.default_rng(0), np.arange(288 * 14 + 200) % 288 < 200
    rates = 10 ** rng.uniform(-1.5, 0.5, 60)
    rates[HERE] = 6
    assert_quiet_but_not_deaf(rng.poisson(np.outer(awake, rates)).astype(float), shifts=2, period=300)


@pytest.mark.parametrize(("ticks", "period"), [(1, 300), (1, None), (12, 300)])
@pytest.mark.parametrize("background", ["noise", "loads"])
def test_a_daily_job_that_spikes_every_node(background, ticks, period):
    signal = 50 + noise(288 * 12) if background == "noise" else loads(288 * 12, ring())
    job = (np.arange(len(signal)) - 20) % 288 < ticks
    signal[job] *= np.random.default_rng(0).uniform(1.5, 2, (job.sum(), 1))
    assert_quiet_but_not_deaf(signal, shifts=2 * (ticks > 1), period=period)


def test_a_factor_common_to_all_nodes_whose_strength_varies():
    strength = 0.5 + 0.4 * np.sin(np.arange(3000) / 150)[:, None]
    assert_quiet_but_not_deaf(noise(3000) + strength * noise(3000, 1, seed=9))


def test_trend_and_random_walks():
    assert_quiet_but_not_deaf(np.cumsum(noise(2400) + 3, axis=0))


def test_units_do_not_matter():
    signal = add_flow(noise(1200), HERE, 1000, 1200)
    (plain,) = Monitor(ring(), 1e6).update(signal)
    for scaled in (signal * np.geomspace(1e-6, 1e12, 60), signal + 1e12):
        (alarm,) = Monitor(ring(), 1e6).update(scaled)
        assert alarm.id == plain.id and alarm.evidence == pytest.approx(plain.evidence, rel=0.01)


def test_white_noise_passes_almost_unchanged():
    signal = noise(3000)
    errors = np.nan_to_num(steady_errors(7 + 3 * signal))[1000:]
    assert np.corrcoef(errors.ravel(), signal[1000:].ravel())[0, 1] > 0.99
    assert errors.std() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("memory", [0.7, 0.95, 1.0])
def test_errors_have_little_memory(memory):
    errors = np.nan_to_num(steady_errors(lfilter([1], [1, -memory], noise(3000), axis=0)))[1000:]
    assert abs(np.corrcoef(errors[1:].ravel(), errors[:-1].ravel())[0, 1]) < 0.2


@pytest.mark.parametrize(("period", "cycle"), [(3600, 24), (7200, 84)], ids=["daily", "weekly"])
def test_cycles_are_learned_from_the_period(period, cycle):
    ticks = 84 * 40
    pattern = np.resize(2 * noise(cycle, 1, seed=5), (ticks, 1))
    signal = pattern + noise(ticks)

    def pattern_left(errors):
        return np.corrcoef(np.nan_to_num(errors[-500:]).ravel(), pattern[-500:].repeat(60))[0, 1]

    assert pattern_left(steady_errors(signal)) > 0.5
    assert abs(pattern_left(steady_errors(signal, period))) < 0.25
