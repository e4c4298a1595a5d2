"""Makes ticks from whole windows of samples. The source says how far they are complete, so no clock is in doubt."""

import math
from collections.abc import Collection

import numpy as np

from topowatchd.formats.records import MAX_MAGNITUDE, Partition, Rejection
from topowatchd.formats.samples import IDENTITY, SAMPLE
from topowatchd.formats.window import Window
from topowatchd.state import State
from topowatchd.ticks.grid import REACH
from topowatchd.ticks.routing import Batch
from topowatchd.ticks.series_ticks import CELLS_AT_ONCE, SeriesTicks

_IDENTITY = list(IDENTITY.names or ())


class WindowTicks(SeriesTicks):
    @property
    def waiting(self) -> bool:
        return False

    def mark_idle(self, partitions: Collection[Partition]) -> None:
        """Only a window moves the time on."""

    def ahead(self) -> set[Partition]:
        return set()

    def feed(self, batch: Batch) -> None:
        window: Window | None = batch.window
        assert window is not None
        identities, held = self._mapping.identities(window.series), self._pool.take()
        troubles = self._mapping.troubles(window.series, identities, window.counts)
        self.rejections += [trouble.of(None) for _, trouble in troubles]

        # A row for each sample, which points at its series: those held from the last window, then this one's.
        ours, held = identities["series"] != 0, held[np.argsort(held["time"], kind="stable")]
        known = np.concatenate([held[_IDENTITY].astype(IDENTITY), identities[ours]])
        owners = np.repeat(np.arange(len(known)), np.append(np.ones(len(held), np.intp), window.counts[ours]))
        kept = slice(None) if ours.all() else np.repeat(ours, window.counts)
        times, values = np.append(held["time"], window.times[kept]), np.append(held["value"], window.values[kept])
        if not len(times):
            return
        if (infinite := np.abs(values) > MAX_MAGNITUDE).any():
            self.rejections += [Rejection("infinite", "a value is infinite", None)] * int(infinite.sum())
            values[infinite] = np.nan

        first = max(math.floor(times.min() / self.period + 1 - REACH), self.timeline.head or 0)
        stop = min(math.floor(window.until / self.period - REACH + 1e-6), math.ceil(times.max() / self.period)) + 1
        numbers, slots = self._series.numbers(known, first), len(self._mapping.slots)
        height = 1 + CELLS_AT_ONCE // max(slots, len(self._series))
        for start in range(first, stop, height):
            ticks = range(start, min(start + height, stop))
            closed = self._series.close(numbers, (owners, times, values[:, None]), ticks, slots)
            self.timeline.close_those_with_data(start, closed.values)

        left = np.flatnonzero(values == values)
        later = np.zeros(len(left), SAMPLE)
        later[_IDENTITY] = known[owners[left]]
        later["time"], later["position"], later["value"] = times[left], times[left] / self.period, values[left]
        self._pool.add(later)

    def restore_state(self, state: State) -> None:
        self._restore_series(state)
