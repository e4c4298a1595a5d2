"""Keeps a recording in a temporary file, so that it can be of any size and in any order."""

import bisect
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from topowatch.numerics.arrays import Doubles

_CELLS_AT_ONCE = 1_000_000
_STEPS_KEPT = 20_000


class Conflict(Exception):
    """One series has two different values at one time."""

    def __init__(self, series: int, time: float, lines: tuple[int, int]) -> None:
        self.series, self.time, self.lines = series, time, lines


class Grid(NamedTuple):
    """Groups times by tick. `phase` is where in the period they tend to lie."""

    period: float
    phase: float

    def ticks(self, times: Doubles) -> Doubles:
        return np.floor(times / self.period - self.phase + 0.5)


class Spill(ABC):
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.series = 0
        self.steps: list[Doubles] = []
        """Some of the times from one value of a series to its next."""
        self.some_times = np.empty(0)

    def _sample_steps(self, times: Doubles) -> None:
        if sum(map(len, self.steps)) < _STEPS_KEPT:
            self.steps.append(np.diff(np.unique(times)[:2000]))

    def _mapped(self, dtype: Any) -> NDArray[Any]:
        """Mapped anew for each batch, so that pages already read do not count as the process's memory."""
        self._file.flush()
        return np.memmap(self._file, dtype, mode="r").view(np.ndarray)

    @abstractmethod
    def batches(self, grid: Grid) -> Iterator[tuple[Doubles, Doubles, float]]:
        """Times, a row of all series for each, and the share done. Values within one tick are averaged."""


class WideRows(Spill):
    """For a table with a column for each series."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self._times: list[Doubles] = []
        self._lines: list[NDArray[np.int64]] = []

    def add(self, times: Doubles, values: Doubles, lines: NDArray[np.int64]) -> None:
        self.series = values.shape[1]
        self._file.write(np.ascontiguousarray(values).data)
        self._times.append(times)
        self._lines.append(lines)
        if not len(self.some_times):
            self.some_times = times[:_STEPS_KEPT]
        for column in values.T[:: 1 + self.series // 16]:
            self._sample_steps(times[~np.isnan(column)])
        if not any(map(len, self.steps)):
            self._sample_steps(np.concatenate(self._times[-2:]))

    def batches(self, grid: Grid) -> Iterator[tuple[Doubles, Doubles, float]]:
        times, lines = np.concatenate(self._times), np.concatenate(self._lines)
        order = np.argsort(times, kind="stable")
        times = times[order]
        ticks = grid.ticks(times)
        start = 0
        while start < len(times):
            last = min(start + max(_CELLS_AT_ONCE // self.series, 8), len(times)) - 1
            stop = int(np.searchsorted(ticks, ticks[last], "right"))
            values = self._mapped(np.float64).reshape(-1, self.series)[order[start:stop]]
            groups = np.flatnonzero(np.diff(ticks[start:stop], prepend=-np.inf))
            if len(groups) < len(values):
                again = np.flatnonzero(np.diff(times[start:stop]) == 0)
                for row, series in np.argwhere(np.abs(values[again] - values[again + 1]) > 0)[:1].tolist():
                    at = start + again[row]
                    raise Conflict(series, times[at], (lines[order[at]], lines[order[at + 1]]))
                present = ~np.isnan(values)
                values = _mean(
                    np.add.reduceat(np.nan_to_num(values), groups), np.add.reduceat(present, groups, dtype=int)
                )
            yield times[start + groups], values, stop / len(times)
            start = stop


class Cells(Spill):
    """For a row, or a JSON pair, for each value. Each block is sorted by time as it is stored."""

    _CELL = np.dtype([("time", "f8"), ("value", "f8"), ("series", "i8"), ("line", "i8")])

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self._run_ends = [0]

    def add(self, times: Doubles, series: NDArray[np.intp], values: Doubles, lines: NDArray[np.int64]) -> None:
        cells = np.empty(len(times), self._CELL)
        cells["time"], cells["value"], cells["series"], cells["line"] = times, values, series, lines
        self._file.write(cells.take(np.argsort(times, kind="stable")).tobytes())
        self._run_ends.append(self._run_ends[-1] + len(cells))
        self.series = max(self.series, int(series.max()) + 1)
        if len(self._run_ends) == 2:
            self.some_times = times[:_STEPS_KEPT]
            self._followed = {int(number): list[Doubles]() for number in np.unique(series)[:16]}
        if len(self._run_ends) < 100:
            for number, seen in self._followed.items():
                seen.append(times[series == number][:2000])
            self.steps = [np.diff(np.unique(np.concatenate(seen))) for seen in self._followed.values()]

    def batches(self, grid: Grid) -> Iterator[tuple[Doubles, Doubles, float]]:
        starts, ends = self._run_ends[:-1], self._run_ends[1:]
        height = max(_CELLS_AT_ONCE // self.series, 8)
        while unread := [run for run, start in enumerate(starts) if start < ends[run]]:
            stored = self._mapped(self._CELL)
            first = grid.ticks(stored["time"][[starts[run] for run in unread]]).min()
            pieces = []
            for run in unread:
                stop = bisect.bisect_left(stored["time"], first + height, starts[run], ends[run], key=grid.ticks)
                pieces.append(stored[starts[run] : stop])
                starts[run] = stop
            cells = np.concatenate(pieces)
            ticks, rows = np.unique(grid.ticks(cells["time"]), return_inverse=True)
            yield (
                np.round((ticks + grid.phase) * grid.period, 3),
                self._spread(cells, rows, len(ticks)),
                1 - (sum(ends) - sum(starts)) / ends[-1],
            )

    def _spread(self, cells: NDArray[Any], rows: NDArray[np.intp], height: int) -> Doubles:
        present = ~np.isnan(cells["value"])
        cells, places = cells[present], (rows * self.series + cells["series"])[present]
        counts = np.bincount(places, minlength=height * self.series)
        shared = np.sort(cells[counts[places] > 1], order=["series", "time", "line"])
        same = (np.diff(shared["series"]) == 0) & (np.diff(shared["time"]) == 0)
        for at in np.flatnonzero(same & (np.diff(shared["value"]) != 0))[:1]:
            raise Conflict(shared["series"][at], shared["time"][at], (shared["line"][at], shared["line"][at + 1]))
        return _mean(np.bincount(places, cells["value"], len(counts)), counts).reshape(height, self.series)


def _mean(sums: NDArray[Any], counts: NDArray[Any]) -> Doubles:
    means: Doubles = np.divide(sums, counts, out=np.full(sums.shape, np.nan), where=counts > 0)
    return means
