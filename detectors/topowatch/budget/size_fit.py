"""Thresholds for tests of sizes, from a history of each test's greatest evidence per bin of ticks.

Under the null, evidence grows by 1 for each factor of e in rarity. On real telemetry sizes follow a power law, and
evidence grows far faster. Each test is carried on from its own largest few peaks, at a pace that all tests share:
the null's if their peaks are where it puts them, and the power law's the further they are above that.
"""

import numpy as np

from topowatch.numerics.arrays import Floats, Ints
from topowatch.numerics.gaps import mean_of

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
    peaks = -np.sort(-history[:, known].astype(float), axis=0)  # largest first, and NaN last
    counts = (peaks == peaks).sum(axis=0)
    budgets = counts * bin_ticks * rate

    excesses = _carried(peaks, counts, np.ones(len(known)), budgets / len(floors)) - floors[known]
    wildness = np.clip((np.quantile(excesses, 0.8) - _CHANCE) / (_WILD - _CHANCE), 0, 1)
    slopes = 1 + wildness * (growths[known] * _inverse_index(peaks, counts, growths[known]) - 1)

    thresholds = floors.copy()
    thresholds[known] = _carried(peaks, counts, slopes, _allowed(budgets) / min(_DISTINCT_TESTS, len(floors)))
    thresholds += wildness * growths * np.log1p((_FIRST_CYCLE / counts.max() / bin_ticks) ** 2)
    thresholds[known] = np.minimum(thresholds[known], peaks[0] + growths[known] * np.log(_MOST_BEYOND))
    usual_rise = np.median(((thresholds - floors) / growths)[known])
    return np.maximum(thresholds, floors + _ALIKE * usual_rise * growths)


def _allowed(budgeted: Floats) -> Floats:
    """Alarms allowed in a stretch as long as the history. Carrying a short one all the way to the budget would blind.

    The history doubles until it is a budget long, and over all its doublings these add up to under half an alarm.
    """
    allowed: Floats = np.maximum(budgeted, _SHORT * np.cbrt(budgeted / _SHORT))
    return allowed


def _carried(peaks: Floats, counts: Ints, slopes: Floats, allowed: Floats) -> Floats:
    """The level that `allowed` peaks are expected to pass. The largest is left out, as it may be an incident."""
    used = np.minimum(counts, np.maximum(_LARGEST_FEW, np.round(2 * allowed))).astype(int)
    ranks = np.arange(1, used.max() + 1)[:, None]
    levels = peaks[: used.max()] + slopes * np.log(ranks / allowed)
    return mean_of(np.where((ranks <= used) & (ranks > (used > 2)), levels, np.nan))


def _inverse_index(peaks: Floats, counts: Ints, growths: Floats) -> float:
    """Hill's estimate, from all tests together."""
    count = min(int(counts.max()) // 7, _MOST_PEAKS)
    spacings = (mean_of(peaks[:count] - peaks[count]) / growths)[counts > 2 * count]
    evidence = count * float(np.median(spacings)) if count else 0.0
    return min((evidence + _PRIOR_PEAKS / _PRIOR_INDEX) / (count + _PRIOR_PEAKS), 1 / _LEAST_INDEX)
