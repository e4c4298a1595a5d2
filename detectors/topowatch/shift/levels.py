"""Every node's usual level and spread, at one time scale."""

import numpy as np

from topowatch.baseline.frame import Frame
from topowatch.numerics.arrays import Bools, Floats, Ints, aligned
from topowatch.numerics.gaps import mean_of, median_of
from topowatch.numerics.saved import Saved, SavedArrays
from topowatch.shift.excursions import TREND, excursions, mean_step
from topowatch.shift.layout import GAINS, KNEE, LESSON, LONG, SETTINGS, SLACK, UNIT, WINDOWS
from topowatch.shift.lessons import LEARNED, NORMAL_SCALES, STEP, learn_peaks, learn_steps, settle
from topowatch.shift.scores import largest_bits, score

_DEPTH = 2 * LESSON + LONG
"""The steps that are kept: a window, and two lessons before it."""
_QUICK_NOISE = 1.5
"""In mean steps. A quick mean that is further than this from the slow one has left it behind."""
_STANDS_OUT, _LESSONS_REMEMBERED = 1.5, 16
"""A score stands out at this many times what the highest node usually has, over so many lessons."""
_TREND_SPAN = 7
"""Twice the steps from the quick mean to the middle of the long window."""
_LESSON_OF_AN_ALARM = 3
"""The factor by which one alarm can raise a node's largest excursion."""


class Levels:
    """A step is the mean of `ticks` ticks. `scores[window]` says how far each node is off, in standard deviations.

    `memory` is the ticks over which a node's largest excursion is remembered. Unless `learned`, values are taken to
    be standard normal.
    """

    def __init__(self, size: int, ticks: int, learned: bool, least_change: float, memory: float) -> None:
        self.ticks, self._learned, self._least_change = ticks, learned, least_change
        self._fade = float(np.exp(-LESSON * ticks / memory))
        self._means = aligned((_DEPTH if ticks > 1 else 0, size), np.nan, float)
        self._levels, self._doubts = aligned((2, size), 0, float), aligned((size,), 0)
        self._learning, self._peaks = aligned((LEARNED, size), 0), aligned((3, 2 * len(WINDOWS), size), 0)
        self._settings, self._sums = aligned((SETTINGS, size), 0), aligned((3, size))
        self.held, self.scores = aligned((2, len(WINDOWS), size), np.nan)
        self._bits, self._largest = self.scores.view(np.int32), np.empty(2 * len(WINDOWS), np.int32)
        self.largest = self._largest.view(np.float32)
        """Each window's largest rise and fall. NaN if no node has a score."""
        self._usual_largest = np.zeros(1)
        if learned:
            self._levels[:] = self._settings[GAINS : GAINS + len(self.largest)] = np.nan
        else:
            self._settings[GAINS : GAINS + len(self.largest)] = np.sqrt(np.repeat(WINDOWS, 2) * ticks)[:, None]
            self._settings[SLACK], self._settings[UNIT] = np.sqrt(4 / np.pi / ticks), np.inf

    def _ring(self, frame: Frame) -> Floats:
        return self._means if self.ticks > 1 else frame.values

    def advance(self, frame: Frame, hidden: Floats) -> None:
        """Take in the step that ends before `frame.tick`. Nodes that are NaN in `hidden` are in an incident."""
        stop, ring = frame.tick // self.ticks, self._ring(frame)
        if self.ticks > 1:
            fewest = 1 if self._learned else self.ticks
            mean_step(frame.values, frame.tick, fewest, ring[(stop - 1) % _DEPTH])
        wander, least = frame.baseline.wander, self._least_change
        excursions(ring, stop, self._levels, self._doubts, self._settings, wander, least, self._learned, self.held)
        score(self.held, self._settings, hidden, self._peaks[2], self.scores)
        largest_bits(self._bits, self._largest)

    def learn(self, frame: Frame, hidden: Floats, covered: Floats) -> None:
        """Call after every `LESSON` steps. `covered` nodes learn the size of their steps, and `hidden` ones nothing."""
        if not self._learned:
            return
        if (largest := max(self.largest[2:].tolist())) == largest:
            self._usual_largest[0] += (min(largest, self.unusual) - self._usual_largest[0]) / _LESSONS_REMEMBERED
        learning = self._learning
        if learn_steps(
            self._ring(frame), frame.tick // self.ticks, self._levels, learning, self._settings, hidden, self._sums
        ):
            self._take_first_steps(frame, np.flatnonzero((learning[STEP] == 0) & (self._sums[1] > 0)))
        learn_peaks(self._settings, self._sums[0], covered, self._fade, self._peaks)
        settle(learning, self._levels, self._peaks[0], self._settings)

    def _take_first_steps(self, frame: Frame, nodes: Ints) -> None:
        """With no size yet to bound them by, only a median is safe from a glitch."""
        sizes = np.abs(np.diff(self.recent(frame, nodes), axis=0))
        self._learning[STEP, nodes] = np.nan_to_num(median_of(np.where(sizes > 0, sizes, np.nan)))

    def recent(self, frame: Frame, nodes: Ints) -> Floats:
        """These nodes' last steps, oldest first."""
        ring, stop = self._ring(frame), frame.tick // self.ticks
        return ring[np.arange(stop - _DEPTH, stop)[:, None] % len(ring), nodes]

    @property
    def unusual(self) -> float:
        """The score that stands out on this stream."""
        return max(KNEE, _STANDS_OUT * float(self._usual_largest[0]))

    def since(self, frame: Frame, ticks: int) -> Floats:
        """Every node's score for a change that began this many ticks ago, whether or not it has held."""
        quick, slow = self._levels
        leeway = _QUICK_NOISE * self._settings[SLACK]
        values = frame.recent(slice(None), ticks)
        offsets = np.clip(mean_of(values), *np.sort([median_of(values) + side * leeway for side in (-1, 1)], axis=0))
        ahead = quick + (quick - slow) * TREND * (1 + (LONG - ticks / self.ticks) / _TREND_SPAN)
        offsets -= np.where(np.abs(quick - slow) > leeway, ahead, slow)
        scores = offsets * self.gains(1, offsets > 0, np.arange(len(slow))) * np.sqrt(ticks / (LONG * self.ticks))
        flat = self._settings[SLACK] == 0
        known: Floats = np.nan_to_num(np.where(flat, self.scores[1], scores))
        return known

    def all_scores(self) -> Floats:
        """Every node's score over the long window, in an incident or not; 0 where there is none."""
        held = self.held[-1]
        up, down = self._settings[GAINS + 2 : GAINS + 4]
        scores: Floats = np.nan_to_num(held * np.where(held > 0, up, down))
        return scores

    def gains(self, window: int, rises: Bools | bool, nodes: Ints) -> Floats:
        """What turns these nodes' excursions into scores."""
        gains: Floats = self._settings[GAINS + 2 * window + np.logical_not(rises), nodes]
        return gains

    def edge(self, sign: float, nodes: Ints) -> Floats:
        """The end of each node's usual interval that a change of this sign has to pass."""
        edges: Floats = sign * (sign * self._levels[:, nodes]).max(axis=0)
        return edges

    def step_sizes(self, nodes: Ints) -> Floats:
        sizes: Floats = self._settings[SLACK, nodes]
        return sizes

    def resume(self, nodes: Ints, levels: Floats) -> None:
        """Start again from these levels, as if the nodes had been there all along."""
        if self._learned:
            self._levels[:, nodes], self._peaks[1:, :, nodes] = levels, 0
            if self.ticks > 1:
                self._means[:, nodes] = np.nan

    def relearn(self, nodes: Ints) -> None:
        """Their noise may have changed with their level. How heavy their tails are is kept."""
        if self._learned:
            self._learning[:, nodes] = 0
            settle(self._learning, self._levels, self._peaks[0], self._settings)

    def learn_from_alarm(self, nodes: Ints, changes: Floats) -> None:
        """These changes, in the nodes' own units, keep coming and going. Take a step toward calling them usual."""
        unit = self._settings[UNIT, nodes]
        sizes = np.divide(np.abs(changes), unit, out=np.ones(len(nodes)), where=unit > 0)
        for row, normal in enumerate(np.repeat(NORMAL_SCALES, 2)):
            known = self._peaks[0, row, nodes]
            self._peaks[0, row, nodes] = np.clip(sizes, known, _LESSON_OF_AN_ALARM * np.maximum(known, KNEE * normal))

    def state(self) -> SavedArrays:
        arrays = {"means": self._means}
        if self._learned:
            arrays |= {"levels": self._levels, "learned": self._learning, "peaks": self._peaks}
            arrays |= {"doubts": self._doubts, "settings": self._settings}
        return {name: Saved(array, "node") for name, array in arrays.items()} | {"largest": Saved(self._usual_largest)}
