"""Thresholds that a scan's own history calls for, when it contradicts the Bonferroni bound.

A history holds each test's greatest evidence per bin of ticks, as bins by tests.
"""

import numpy as np
from scipy.special import gammainc

from topowatch.numerics.arrays import Floats

_APART = 96
"""Peaks of evidence this many ticks apart are separate events."""
_TOP = 24
"""The most peaks that the tail is fitted to."""
_PRIOR_SLOPE, _PRIOR_PEAKS = 2.5, 6
"""Rare events are worse than a short history suggests, so the tail is taken to be heavy until shown otherwise."""
_AIM = 0.8
"""The share of the budget that the fit aims to spend, to leave room for its own error."""
_LEAST_ALLOWED = 0.04
"""Alarms that the fit allows in a stretch as long as the history. The history doubles only a few times before it
is as long as the budget, so these add up to less than one alarm, and extrapolating further would only blind."""


def _peaks(series: Floats, bin_ticks: int) -> Floats:
    """The local maxima, largest first."""
    padded = np.where(series == series, series, -np.inf)
    highest = padded > -np.inf
    for shift in range(1, min(_APART // bin_ticks, len(series) - 1) + 1):
        highest[shift:] &= padded[shift:] > padded[:-shift]
        highest[:-shift] &= padded[:-shift] >= padded[shift:]
    return -np.sort(-padded[highest])


def contradicts(history: Floats, floors: Floats, bin_ticks: int, rate: float) -> bool:
    """Whether evidence has come near the floors more often than the null allows.

    Under the null, some test comes within `y` of its floor at most `rate * exp(y)` times a tick.
    """
    margins = np.fmax.reduce(history - floors, axis=1)
    # In units where the null's bound on exceeding x in a bin is exp(-x).
    surprise = margins[margins == margins] - np.log(rate * bin_ticks)
    if len(surprise) and np.clip(surprise, 0, 3).mean() > 0.5 + 2 / np.sqrt(len(surprise)):
        return True
    peaks = _peaks(margins, bin_ticks)[:32]
    expected = len(history) * bin_ticks * rate * np.exp(np.minimum(-peaks, 50))
    # One event alone may be an incident that nobody was told about.
    return bool((gammainc(np.arange(1, len(peaks) + 1), expected)[1:] < 0.01).any())


def fitted_thresholds(history: Floats, bin_ticks: int, rate: float, overspent: float, caution: Floats) -> Floats:
    """Thresholds at which all tests together would fire `rate` times a tick.

    Each test's evidence is put on a common scale by its median and its mean excess. The tests are far from
    independent, so an exponential tail is then fitted to the peaks of their maximum, not to each of them.
    Alarms leave no trace in the history, so the rate is cut by the factor by which they have `overspent` the budget.
    """
    counts, tests = (history == history).sum(axis=0), np.arange(history.shape[1])
    ordered = np.sort(history, axis=0)
    centre, upper = (ordered[(np.maximum(counts - 1, 0) * share).astype(int), tests] for share in (0.5, 0.7))
    # The caps here and below keep incidents that went unreported from raising the threshold without end.
    excess = np.nansum(np.clip(history - centre, 0, 6 * np.fmax(upper - centre, 0.5)), axis=0)
    # A test with a short history borrows the scale of the others.
    common = max(2 * excess.sum() / max(counts.sum(), 1), 1.0)
    borrowed = max(256 / bin_ticks, 2)
    scale = np.maximum((excess + borrowed * common) / (counts / 2 + borrowed), 1)

    peaks = _peaks(np.fmax.reduce((history - centre) / scale, axis=1), bin_ticks)
    top = min(max(len(peaks) // 2, 1), _TOP)
    base = peaks[min(top, len(peaks) - 1)]
    slope = (np.minimum(peaks[:top] - base, 4).sum() + _PRIOR_PEAKS * _PRIOR_SLOPE) / (top + _PRIOR_PEAKS)
    allowed = max(len(history) * bin_ticks * rate * _AIM, _LEAST_ALLOWED)
    # False alarms come in runs, so the first few beyond the budget weigh double.
    restraint = overspent * min(overspent, 3)
    level = min(base, 5) + slope * (np.log(max(top / allowed, 1) * restraint) + caution)
    thresholds: Floats = centre + scale * level
    return thresholds
