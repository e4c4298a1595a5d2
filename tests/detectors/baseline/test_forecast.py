"""The forecast kernel against the same rules, written for one node at a time."""

import numpy as np
import pytest
from scipy.signal import lfilter

from support.planting import noise
from topowatch.baseline import forecast as kernel
from topowatch.baseline.learned import Learned


def clip(value, limit):
    return min(max(value, -limit), limit)


def memory_of(step_size, wander):
    return min(max(kernel.NO_MEMORY - (step_size / (wander + 1e-30)) ** 2, 0), 1)


def tracked(mean, value, limit, rate):
    return mean + rate * ((min(value, limit) if limit > 0 else value) - mean)


def plain_errors(values):
    """(local, steady) for each value, without cycles."""
    last = level = np.nan
    count = step = drift = fast = slow = tails = step_size = wander = wander_fast = 0.0
    for value in values:
        if np.isnan(value):
            yield np.nan, np.nan
            continue
        level = value if np.isnan(level) else level
        change, offset, last = value - last, value - level, value
        straight = min(kernel.STRAIGHT_OF_CHANGE * abs(change), kernel.STRAIGHT_OF_SCALE * slow)
        usable, step = abs(change - step) > straight, step if np.isnan(change) else change
        if not usable:
            yield np.nan, np.nan
            continue

        memory = memory_of(step_size, max(wander, kernel.SHIFTED * wander_fast))
        error = (1 - memory) * offset + memory * (change - drift)
        heavy = max(min((tails - kernel.LIGHT_TAILS) * kernel.TO_HEAVY, 1), kernel.HEAVY_BY_MEMORY * memory)
        widened = 1 + kernel.DIFFERENCED * (memory - memory_of(step_size, wander)) ** 2
        steady = error / (kernel.SIGMA * slow * widened + 1e-30)
        local = error / (kernel.SIGMA * (slow + kernel.LOCAL_SHARE * heavy * (fast - slow)) + 1e-30)
        limit = 3 - 2 * heavy - min(max(tails - kernel.VERY_HEAVY, 0), 0.5)
        settled = count >= kernel.SETTLE
        in_scale = settled and abs(error) < kernel.OUT_OF_SCALE * max(fast, slow)
        yield (clip(local, limit), clip(steady, 5)) if in_scale else (np.nan, np.nan)

        rate, wide = 1 / (count + 1), 5 * max(wander, wander_fast)
        level += clip(offset, wide) * max(rate, 1 / kernel.LEVEL_TICKS)
        drift += clip(change - drift, fast) / kernel.DRIFT_TICKS
        wander_fast = tracked(wander_fast, abs(offset), wide, max(rate, 1 / kernel.FAST_WANDER_TICKS))
        wander = tracked(wander, abs(offset), 5 * wander, rate)
        step_size = tracked(step_size, abs(change), 5 * step_size, rate)
        tails += rate * ((min(steady**2, 16) if settled else 1) - tails)
        burst = kernel.MOST_BURST * max(fast, kernel.LEAST_FAST * slow)
        fast = tracked(fast, abs(error), burst, max(rate, 1 / kernel.FAST_TICKS))
        slow = tracked(slow, abs(error), 5 * slow * settled, rate)
        unmoored = fast > kernel.UNMOORED * slow or slow > kernel.UNMOORED * fast
        count = min(count + 1, kernel.SETTLE if unmoored else kernel.MEMORY)


def awkward(ticks, size):
    """Columns with and without memory, with heavy tails, gaps, flat stretches, steps and glitches."""
    rng = np.random.default_rng(0)
    signal = np.where(np.arange(size) % 3, noise(ticks, size), rng.standard_t(2.5, (ticks, size)))
    signal[:, ::2] = lfilter([1], [1, -0.9], signal[:, ::2], axis=0)
    signal[rng.random(signal.shape) < 0.03] = np.nan
    signal[200:230, ::5] = 3
    signal[300:, ::7] += 40
    signal[150, ::11] = 1e9
    return 1e6 + signal


@pytest.mark.parametrize("rows", [1, 8, 50])
def test_the_kernel_gives_the_plain_errors_in_blocks_of_any_size_and_across_tiles(rows):
    signal = awkward(400, kernel.LANES + 19)
    baseline = Learned(signal.shape[1], None, 0)
    found = np.hstack([baseline.errors(signal[t : t + rows], t + rows) for t in range(0, len(signal), rows)])
    columns = [*range(12), *range(kernel.LANES - 6, signal.shape[1])]
    with np.errstate(all="ignore"):
        expected = np.array([list(plain_errors(signal[:, column])) for column in columns]).T
    assert np.isfinite(expected).mean() > 0.85
    np.testing.assert_allclose(found[:, :, columns], expected, atol=2e-3)


def test_a_daily_profile_converges_on_the_pattern_and_takes_it_out():
    pattern = np.array([3.0, -1, -4, 2])
    signal = np.resize(pattern, (4000, 1)) + 0.5 * noise(4000, 300)
    baseline = Learned(300, 6 * 3600, 0)
    baseline.errors(signal, len(signal))
    day = baseline.state()["profiles"].array[:4]
    week = baseline.state()["profiles"].array[4:].reshape(7, 4, -1).mean(axis=0)
    assert np.corrcoef((day + week).mean(axis=1), pattern)[0, 1] > 0.99
    assert baseline.state()["estimates"].array[kernel.SLOW].mean() < 1
