"""All samples of some series up to a time, as a time-series database gives them."""

from typing import NamedTuple

import numpy as np

from topowatch.numerics.arrays import Doubles, Ints
from topowatchd.formats.collectors.formats import Series
from topowatchd.formats.collectors.points import Points
from topowatchd.formats.records import Record


class Window(NamedTuple):
    """The samples are by series, and within each in order of time."""

    until: float
    """No more will come for this time or before it."""
    series: list[Series]
    counts: Ints
    times: Doubles
    values: Doubles

    def points(self) -> Points:
        """As if each series had been one record."""
        owners = np.repeat(np.arange(len(self.series)), self.counts).tolist()
        records = [Record("", 0, number, None, series[2], 0) for number, series in enumerate(self.series)]
        series, sources = [self.series[it] for it in owners], [records[it] for it in owners]
        return Points(series, sources, self.times, self.values, np.zeros(len(owners)), [])
