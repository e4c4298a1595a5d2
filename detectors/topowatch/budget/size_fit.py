"""Thresholds for tests of sizes, from a history of each test's greatest evidence per bin of ticks.

Under the null, evidence grows by 1 for each factor of e in rarity. On real telemetry sizes follow a power law, and
evidence grows far faster. Each test is carried on from its own largest few peaks, at a pace that all tests share:
the null's if their peaks are where it puts them, and the power law's the further they are above that.
"""

import numpy as np

from topowatch.numerics.arrays import Floats

_LARGEST_FEW = 5
_DISTINCT_TESTS = 6
"""One event moves many of a scan's tests, so they share the budget as if they were only this many."""
_SHORT = 0.1
"""A history of less than this share of the budget is short."""
_CHANCE, _WILD = 2.0, 9.0
"""Peaks may lie the first amount of evidence above the null's by chance. From the second on, the stream is wild."""
_PRIOR_INDEX, _PRIOR_PEAKS = 4.0, 3
"""The power law's index, until this many peaks have said otherwise."""
_LEAST_INDEX = 3.5
"""Peaks that are further apart than this says are incidents, and carrying them on would only blind."""
_MOST_PEAKS = 16
_FIRST_CYCLE = 150
"""Ticks. A wild stream that is younger has not shown its cycle yet, so its bar is higher still."""
_MOST_BEYOND = 6
"""A change of this many times the largest in the history is an alarm, however short that history is."""
_ALIKE = 0.85
"""No test's bar is raised by less than this share of the others', in log size. A test whose bar is too low would
alarm on all that could raise it."""


def size_thresholds(history: Floats, floors: Floats, growths: Floats, bin_ticks: int, rate: float) -> Floats:
    """`growths` is the evidence that each test gains when the size grows by a factor of e."""
    known = np.flatnonzero((history == history).any(axis=0))
    peaks = [-np.sort(-series[series == series]) for series in history.T[known]]
    budgets = [len(own) * bin_ticks * rate for own in peaks]

    excesses = [
        _carried(own - floor, 1.0, budget / len(floors))
        for own, floor, budget in zip(peaks, floors[known], budgets, strict=True)
    ]
    wildness = np.clip((np.quantile(excesses, 0.8) - _CHANCE) / (_WILD - _CHANCE), 0, 1)
    slopes = 1 + wildness * (growths[known] * _inverse_index(peaks, growths[known]) - 1)

    thresholds = floors.copy()
    for test, own, slope, budget in zip(known, peaks, slopes, budgets, strict=True):
        thresholds[test] = _carried(own, slope, _allowed(budget) / min(_DISTINCT_TESTS, len(floors)))
    thresholds += wildness * growths * np.log1p((_FIRST_CYCLE / max(map(len, peaks)) / bin_ticks) ** 2)
    highest = np.array([own[0] for own in peaks])
    thresholds[known] = np.minimum(thresholds[known], highest + growths[known] * np.log(_MOST_BEYOND))
    usual_rise = np.median(((thresholds - floors) / growths)[known])
    return np.maximum(thresholds, floors + _ALIKE * usual_rise * growths)


def _allowed(budgeted: float) -> float:
    """Alarms allowed in a stretch as long as the history. Carrying a short one all the way to the budget would blind.

    The history doubles until it is a budget long, and over all its doublings these add up to under half an alarm.
    """
    return max(budgeted, _SHORT * float(np.cbrt(budgeted / _SHORT)))


def _carried(peaks: Floats, slope: float, allowed: float) -> float:
    """The level that `allowed` peaks are expected to pass. The largest is left out, as it may be an incident."""
    peaks = peaks[: max(_LARGEST_FEW, round(2 * allowed))]
    levels = peaks + slope * np.log(np.arange(1, len(peaks) + 1) / allowed)
    return float(levels[len(peaks) > 2 :].mean())


def _inverse_index(peaks: list[Floats], growths: Floats) -> float:
    """Hill's estimate, from all tests together."""
    count = min(max(map(len, peaks)) // 7, _MOST_PEAKS)
    spacings = [
        (own[:count] - own[count]).mean() / growth
        for own, growth in zip(peaks, growths, strict=True)
        if len(own) > 2 * count > 0
    ]
    estimate = (count * np.median(spacings or [0]) + _PRIOR_PEAKS / _PRIOR_INDEX) / (count + _PRIOR_PEAKS)
    return float(min(estimate, 1 / _LEAST_INDEX))
