"""Turns the samples of many series into one value for each slot and tick. Counters become rates."""

import numpy as np
from numpy.typing import NDArray

from topowatchd.formats.collectors.mapping import SAMPLE
from topowatchd.ticks.counters import increases
from topowatchd.ticks.grid import assign_ticks

Samples = NDArray[np.void]

MEMBERSHIP_TICKS = 10
"""A series that has been silent this long no longer counts as a part of its slot."""


class SeriesTable:
    """Remembers the last sample of each live series."""

    def __init__(self, slots: int) -> None:
        self._slots = slots
        self.last = np.empty(0, SAMPLE)
        self.last_tick = np.empty(0)
        self.last_rate = np.empty(0)

    def keep(self, kept: NDArray[np.bool_]) -> None:
        self.last, self.last_tick, self.last_rate = self.last[kept], self.last_tick[kept], self.last_rate[kept]

    def close(self, samples: Samples, first: int, stop: int) -> tuple[NDArray[np.float64], Samples, int]:
        """A row for each tick from `first` up to `stop`; the samples that belong later; the number of duplicates."""
        remembered = len(self.last)
        rows = np.concatenate([self.last, samples], dtype=SAMPLE)
        order = np.lexsort((rows["time"], rows["series"]))
        series, times = rows["series"][order], rows["time"][order]
        order = order[np.append(True, (series[1:] != series[:-1]) | (times[1:] != times[:-1]))]
        duplicates = len(rows) - len(order)
        rows = rows.take(order)

        unknown = np.full(len(samples), np.nan)
        known, rates = np.append(self.last_tick, unknown)[order], np.append(self.last_rate, unknown)[order]
        begins = np.append(True, rows["series"][1:] != rows["series"][:-1])
        known = np.where(begins & np.isnan(known), np.floor(rows["position"] + 0.5), known)
        ticks = assign_ticks(rows["position"], known)
        later = rows.take(np.flatnonzero(ticks >= stop))
        if len(later):
            now = np.flatnonzero(ticks < stop)
            rows, ticks, rates, begins, order = rows.take(now), ticks[now], rates[now], begins[now], order[now]

        # A counter gives an increase over some seconds; a gauge gives a value, with weight one.
        amount, weight = rows["whole"] + rows["rest"], np.ones(len(rows))
        if (counter := rows["counter"] > 0).any():
            seconds = np.diff(rows["time"], prepend=np.nan)
            # Across a lost sample the rate would be an average, smoother than any real value.
            seconds[begins | (np.diff(ticks, prepend=np.nan) > 1)] = np.nan
            increase, rates = increases(rows["whole"], rows["rest"], seconds, rates)
            amount, weight = np.where(counter, increase, amount), np.where(counter, seconds, weight)
        values = self._sum_by_slot(
            rows["slot"], ticks - first, begins, order >= remembered, amount, weight, stop - first
        )

        alive = np.flatnonzero(np.roll(begins, -1) & (ticks > stop - MEMBERSHIP_TICKS))
        self.last, self.last_tick, self.last_rate = rows.take(alive), ticks[alive], rates[alive]
        return values, later, duplicates

    def _sum_by_slot(
        self,
        slots: NDArray[np.int32],
        rows: NDArray[np.float64],
        begins: NDArray[np.bool_],
        new: NDArray[np.bool_],
        amount: NDArray[np.float64],
        weight: NDArray[np.float64],
        height: int,
    ) -> NDArray[np.float64]:
        """Average each series within a tick, and add up a slot's series. If one is absent, the slot is missing."""
        if not len(rows):
            return np.full((height, self._slots), np.nan)
        groups = np.flatnonzero(begins | (np.diff(rows, prepend=np.nan) != 0))
        means = np.add.reduceat(amount, groups) / np.add.reduceat(weight, groups)
        slots, row, new = slots[groups], rows[groups].astype(np.int64), new[groups] & (rows[groups] >= 0)
        following = np.where(np.roll(begins[groups], -1), height, np.roll(row, -1))
        leaves = np.minimum(row + MEMBERSHIP_TICKS, following)

        def tally(
            at: NDArray[np.int64], slot: NDArray[np.int32], weights: NDArray[np.float64] | None = None
        ) -> NDArray[np.float64]:
            cells = np.clip(at, 0, height) * self._slots + slot
            return np.bincount(cells, weights, (height + 1) * self._slots).reshape(-1, self._slots)[:height]  # type: ignore[return-value]

        members = np.cumsum(tally(row, slots) - tally(leaves, slots), axis=0)
        reported = tally(row[new], slots[new])
        return np.where((reported == members) & (members > 0), tally(row[new], slots[new], means[new]), np.nan)
