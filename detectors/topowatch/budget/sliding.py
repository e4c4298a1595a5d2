"""A scan's thresholds: the Bonferroni floor, raised when the stream's own history contradicts it."""

from collections.abc import Callable, Sequence
from math import gcd
from zlib import crc32

import numpy as np

from topowatch.budget.size_fit import size_thresholds
from topowatch.budget.tail_fit import contradicts, fitted_thresholds
from topowatch.contract.scan import Test
from topowatch.numerics.arrays import Floats, Ints
from topowatch.numerics.kernels import kernel
from topowatch.numerics.saved import Saved, SavedArrays

_BIN = 32
_BINS = 256
_HELD_BACK = 4
"""The newest bins wait, so that the rise of an incident can be taken out once it has fired."""
_LEAST_BINS = 8
_YOUTH = 25
"""In windows. With this much history a test of sizes needs twice the size that its floor does, and soon no more."""
_NEAR_FLOOR, _NEAR_SIZE = 0.5, 1.4
"""A test is near to firing above this share of its floor or, for sizes, within this factor of its threshold."""
_FILLED, _WIDTH, _OPEN, _SEEN = range(4)


def bonferroni(tests: Sequence[Test], rate: float) -> Floats:
    """The evidence at which the tests together fire at most `rate` times a tick under the null."""
    return np.array([test.fixed or -np.log(min(rate * test.share * test.stride, 0.5)) for test in tests])


@kernel
def _note(evidence: Floats, tick: int, strides: Ints, levels: Floats, latest: Floats, open_bin: Floats) -> bool:
    exceeded = False
    for test in range(len(evidence)):
        if tick % strides[test] == 0:
            latest[test] = evidence[test]
        exceeded |= evidence[test] > levels[test]
    for test in range(0 if exceeded else len(evidence)):
        if evidence[test] == evidence[test] and not open_bin[test] >= evidence[test]:
            open_bin[test] = evidence[test]
    return exceeded


class Thresholds:
    """`levels` holds each test's threshold; it is infinite while the test has too little history.

    The history is each test's maximum per bin of ticks. Bins merge in pairs until it spans eight budgets.
    """

    def __init__(self, tests: Sequence[Test], rate: float, sliding: bool, wild: Callable[[], bool]) -> None:
        self._wild = wild
        self._bin = max(_BIN, gcd(*(test.stride for test in tests)))
        # Slow drift disturbs long windows most, and their alarms last longest.
        self._caution = np.array([test.caution + 1.5 * np.log(max(test.window / 96, 1)) for test in tests])
        self.floors, self._rate, self._sliding = bonferroni(tests, rate), rate, sliding and not tests[0].fixed
        self._windows, self._growths = np.array([(test.window, test.growth) for test in tests]).T
        self._waits = np.array([test.waits for test in tests])
        self._of_sizes = bool(self._growths.all())
        self.strides = np.array([test.stride for test in tests])
        self.latest = np.full(len(tests), np.nan)
        """Each test's evidence at its last look."""
        # With other tests configured, a saved history is not found and a new one is learned.
        self._identity = f"{crc32(' '.join(test.name for test in tests).encode()):08x}"
        self._needed = np.array(
            [max(_LEAST_BINS, 2 * test.window // _BIN) * _BIN // max(test.stride, _BIN) for test in tests]
        )
        self._recent = np.full((_HELD_BACK + 1, len(tests)), np.nan, np.float32)
        self._open_bin = self._recent[-1]
        self._history = np.full((_BINS + 1, len(tests)), np.nan, np.float32)
        self._bins_seen = np.zeros(len(tests), np.int64)
        self._counters = np.array([0, 1, 0, 0])
        self._fitted_floors = self.floors.copy()
        self._spent = np.zeros(2)
        """Alarms raised and alarms budgeted, both fading over a few budgets."""
        self.levels = self._least() if self._sliding else self.floors

    @property
    def fresh(self) -> bool:
        return self._sliding and not self._bins_seen.any()

    def exceeded(self, evidence: Floats, tick: int) -> bool:
        """Note a look. If no test is above its threshold, the look becomes history."""
        return _note(evidence, tick, self.strides, self.levels, self.latest, self._open_bin)

    def record(self, evidence: Floats) -> None:
        """Make history of a look that turned out to hold no finding."""
        np.fmax(self._open_bin, np.minimum(evidence, self.levels), out=self._open_bin)

    def near(self) -> Floats:
        """The evidence from which each test is near to firing."""
        near: Floats = _NEAR_FLOOR * self.floors
        return np.maximum(near, self.levels - self._growths * np.log(_NEAR_SIZE)) if self._of_sizes else near

    def plausible(self, tick: int) -> int | None:
        """The test that, at this look, has come nearest to firing, if it is near enough to explain something."""
        margins = np.where(tick % self.strides == 0, self.latest / self.near() - 1, np.nan)
        return int(np.nanargmax(margins)) if (margins > 0).any() else None

    def count_alarm(self, test: int, evidence: float, grew: bool, brief: bool) -> None:
        """Charge an alarm that has ended to the budget. If it may have been ordinary noise, it becomes history.

        A wild stream has changes of all sizes. There an alarm near the threshold counts however long it lasted, or
        else a threshold that is too low would hide all that could raise it.
        """
        marginal = brief and not grew
        if self._of_sizes:
            level, growth = self.levels[test], self._growths[test]
            marginal = not grew and self.floors[test] + growth / 2 < level > evidence - growth
        if marginal:
            self._open_bin[test] = np.fmax(self._open_bin[test], evidence)
        self._spent[0] += 1
        self._refit()

    def forget(self, ticks: int, tick: int) -> None:
        """Take the `ticks` before `tick`, the rise of an incident, out of the history."""
        if ticks < self.strides.min():
            return
        self._recent[(tick - ticks) // self._bin - (tick - 1) // self._bin - 1 :] = np.nan
        filled, width = self._counters[:_OPEN].tolist()
        bins = min((ticks // self._bin - _HELD_BACK) // width, filled - 2 * _LEAST_BINS)
        if bins > 0:
            self._history[filled - bins :] = np.nan
            self._counters[:_SEEN] = filled - bins, width, 0

    def advance(self, tick: int) -> None:
        """Close a bin if one ends before `tick`. Bins without data do not count as history."""
        if tick % self._bin or not self._sliding or not (seen := self._recent[-1] == self._recent[-1]).any():
            return
        self._bins_seen += seen
        self._spent[1] += self._bin * self._rate
        self._spent *= np.exp(-self._bin * self._rate / 4)
        self._archive(self._recent[0])
        self._recent[:-1], self._recent[-1] = self._recent[1:], np.nan
        self._counters[_SEEN] += 1
        bins = int(self._counters[_SEEN])
        if bins % min(bins // 16 + 1, 16) == 0:
            self._refit()

    def _archive(self, maxima: Floats) -> None:
        if np.isnan(maxima).all():
            return
        history, (filled, width, opened, _) = self._history, self._counters.tolist()
        np.fmax(history[filled], maxima, out=history[filled])
        if (opened := opened + 1) >= width:
            filled, opened = filled + 1, 0
        if filled == _BINS:
            if _BINS * width * self._bin * self._rate < 8:
                filled, width = _BINS // 2, 2 * width
                history[:filled] = np.fmax(history[0:_BINS:2], history[1:_BINS:2])
            else:
                filled -= 1
                history[:filled] = history[1:_BINS]
            history[filled:] = np.nan
        self._counters[:_SEEN] = filled, width, opened

    def restored(self) -> None:
        """Saved levels hold, unless the budget has changed since."""
        if (self._fitted_floors != self.floors).any():
            self._fitted_floors[:] = self.floors
            self._refit()

    def _refit(self) -> None:
        if not self._sliding:
            return
        filled, width, opened, _ = self._counters.tolist()
        history = self._history[: filled + bool(opened)]
        if filled < _LEAST_BINS or self._of_sizes:
            history = np.concatenate([history, self._recent[:-1]])
        levels, overspent = self._least(), max((self._spent[0] + 1) / (self._spent[1] + 1), 1)
        known = not np.isnan(history).all()
        bin_ticks, rate = width * self._bin, self._rate
        if known and self._of_sizes:
            levels = np.fmax(levels, size_thresholds(history, self.floors, self._growths, bin_ticks, rate / overspent))
        elif known and (self._wild() or contradicts(history, self.floors, bin_ticks, rate)):
            levels = np.fmax(levels, fitted_thresholds(history, bin_ticks, rate, overspent, self._caution))
        self.levels[:] = levels

    def _least(self) -> Floats:
        """The floors, and what a short history adds to them."""
        if not self._of_sizes:
            return np.where(self._bins_seen >= self._needed, self.floors, np.inf)
        youth = _YOUTH * self._windows / (self._bin * np.maximum(self._bins_seen, 0.5))
        least = self.floors + self._growths * np.log1p(np.minimum(youth**1.5, youth**3))
        return np.where(self._bin * self._bins_seen >= self._waits, least, np.inf)

    def state(self) -> SavedArrays:
        if not self._sliding:
            return {}
        arrays = {"counters": self._counters, "history": self._history, "recent": self._recent, "spent": self._spent}
        arrays |= {"bins_seen": self._bins_seen, "levels": self.levels, "floors": self._fitted_floors}
        return {f"{self._identity}.{name}": Saved(array) for name, array in arrays.items()}
