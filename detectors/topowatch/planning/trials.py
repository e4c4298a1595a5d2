"""When simulated incidents, known by the scores of their own links alone, would raise an alarm."""

from math import inf
from typing import NamedTuple

import numpy as np

from topowatch.numerics.arrays import Floats, Ints
from topowatch.search.classes import PathClass
from topowatch.search.tails import Tail, least_sums


class Looks(NamedTuple):
    """One test's link scores, as looks by links by trials. Each look sees the rows before its tick."""

    ticks: Ints
    scores: Floats
    tail: Tail
    floor: float


class Trials:
    """An incident on each of the `planted` paths, as one class of paths sees them."""

    def __init__(self, paths: PathClass, planted: Ints, onsets: Ints) -> None:
        self._onsets = onsets
        # For each stretch of links, its price in each trial; infinite where it is no member of the class.
        self._prices: dict[tuple[int, int], Floats] = {}
        for trial, path in enumerate(planted):
            for start, stop, price in paths.stretches(path):
                self._prices.setdefault((start, stop), np.full(len(planted), inf))[trial] = price

    def shorten(self, delays: Floats, looks: Looks) -> None:
        """Lower each trial's delay to the first look at which some stretch of its path is above the threshold."""
        waits = looks.ticks[:, None] - 1.0 - self._onsets
        # Once most incidents have been seen, later looks cannot move the median.
        waits = waits[waits.min(axis=1) <= np.sort(delays)[len(delays) // 2]]
        scores = np.nan_to_num(looks.scores[: len(waits)], nan=-1e6)
        sums = np.concatenate([np.zeros_like(scores[:, :1]), scores], axis=1).cumsum(axis=1, dtype=float)
        fired = np.zeros(waits.shape, bool)
        for (start, stop), price in self._prices.items():
            fired |= sums[:, stop] - sums[:, start] > least_sums(looks.tail, stop - start, looks.floor + price)
        np.minimum(delays, waits.min(axis=0, where=fired & (waits >= 0), initial=inf), out=delays)
