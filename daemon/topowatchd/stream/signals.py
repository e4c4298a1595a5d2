"""Series of values for charts, and how they are kept within a bounded size."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Times = NDArray[np.float64]
Values = NDArray[np.float32]
Measure = Literal["", "out", "in", "errors", "discards", "loss"]


class Series(NamedTuple):
    name: str
    measure: Measure = ""
    """Empty for a node's own signal. Otherwise `name` is a port, or a router for the sum of its ports."""


@dataclass(frozen=True, slots=True, eq=False)
class Signals:
    series: tuple[Series, ...]
    times: Times
    values: Values
    """A row for each time and a column for each series. NaN is missing."""
    thinned: tuple[float, float] | None = None
    """From the first of these times to the second, only highs and lows are kept."""

    @property
    def nodes(self) -> tuple[str, ...]:
        return tuple(series.name for series in self.series)

    def rows(self, chosen: slice) -> "Signals":
        return replace(self, times=self.times[chosen], values=self.values[chosen])

    def extended(self, later: "Signals") -> "Signals":
        """If the clock has been set back, the new rows replace those that they overlap."""
        kept = self.rows(slice(np.searchsorted(self.times, later.times[0])))
        return replace(self, times=np.append(kept.times, later.times), values=np.vstack([kept.values, later.values]))

    def thin(self, start: int, stop: int, rows: int) -> "Signals":
        """Reduce the rows from `start` up to `stop` to at most `rows`, and lose no peak."""
        if stop - start <= rows:
            return self
        times, values = extremes(self.times[start:stop], self.values[start:stop], rows // 2)
        span = [float(times[0]), float(times[-1]), *(self.thinned or ())]
        return Signals(
            self.series,
            np.concatenate([self.times[:start], times, self.times[stop:]]),
            np.vstack([self.values[:start], values, self.values[stop:]]),
            (min(span), max(span)),
        )


def extremes(times: Times, values: Values, buckets: int) -> tuple[Times, Values]:
    """Two rows for each equal stretch of time: every column's lowest and highest value, in the order they came."""
    firsts = np.unique(np.searchsorted(times, np.linspace(times[0], times[-1], buckets + 1)[:-1]))
    rows, kept, columns = [], [], np.arange(values.shape[1])
    lows, highs = np.fmin(values, np.inf), np.fmax(values, -np.inf)  # A missing value is never the peak.
    for first, stop in pairwise([*firsts.tolist(), len(times)]):
        peaks = lows[first:stop].argmin(axis=0), highs[first:stop].argmax(axis=0)
        rows += [first, stop - 1][: stop - first]
        kept += [values[first + order(*peaks), columns] for order in (np.minimum, np.maximum)][: stop - first]
    return times[rows], np.array(kept, np.float32)


def no_signals(series: Sequence[Series] = ()) -> Signals:
    return Signals(tuple(series), np.empty(0), np.empty((0, len(series)), np.float32))
