"""Keeps a recording in a temporary file, so that it can be of any size and in any order."""

import bisect
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from topowatch.numerics.arrays import Doubles, Ints

Rows = NDArray[np.void]
"""Each has a time, the line that it came from, and `values` of the series numbered from `first` on."""
_FOLLOWED_SERIES, _FOLLOWED_CELLS = 256, 400_000


class Spill:
    """Each block is sorted by time as it is stored, and the blocks are merged as they are read."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._ends, self._starts = file, [0], list[int]()
        self.series = 0
        self._followed: Ints | None = None
        self._cells: list[Doubles] = []

    def add(self, times: Doubles, firsts: Ints | int, values: Doubles, lines: Ints | int) -> None:
        self._row = np.dtype([("time", "f8"), ("first", "i4"), ("line", "u4"), ("values", "f8", values.shape[1:])])
        rows = np.empty(len(times), self._row)
        rows["time"], rows["first"], rows["line"], rows["values"] = times, firsts, lines, values
        self._file.write((rows.take(np.argsort(times, kind="stable")) if (np.diff(times) < 0).any() else rows).data)
        self._starts.append(self._ends[-1])
        self._ends.append(self._ends[-1] + len(rows))
        self.series = max(self.series, int(np.max(firsts)) + values.shape[1])
        if sum(map(len, self._cells)) < _FOLLOWED_CELLS:
            self._follow(rows)

    def _follow(self, rows: Rows) -> None:
        width = rows["values"].shape[1]
        if self._followed is None:
            firsts = np.unique(rows["first"])
            self._followed = firsts[:: 1 + len(firsts) // _FOLLOWED_SERIES]
        rows, columns = rows[np.isin(rows["first"], self._followed)], np.arange(0, width, 1 + width // _FOLLOWED_SERIES)
        cells = np.broadcast_arrays(rows["first"][:, None] + columns, rows["time"][:, None], rows["values"][:, columns])
        self._cells.append(np.stack(cells, axis=-1)[~np.isnan(cells[2])][:_FOLLOWED_CELLS])

    def sample(self) -> tuple[Ints, Doubles, Doubles]:
        """Series, time and value of some series' first cells, in that order."""
        series, times, values = np.concatenate(self._cells).T
        order = np.lexsort((times, series))
        return series[order].astype(np.intp), times[order], values[order]

    def _mapped(self) -> Any:
        """Mapped anew for each batch, so that pages already read do not count as the process's memory."""
        self._file.flush()
        return np.memmap(self._file, self._row, mode="r").view(np.ndarray)

    @property
    def progress(self) -> float:
        return 1 - (sum(self._ends[1:]) - sum(self._starts)) / self._ends[-1]

    def earliest(self) -> float:
        """The time of the next row; infinite if there is none."""
        unread = [start for start, end in zip(self._starts, self._ends[1:], strict=True) if start < end]
        return float(self._mapped()["time"][unread].min(initial=np.inf))

    def take(self, before: float) -> Rows:
        """The unread rows up to a time, in order."""
        stored, pieces = self._mapped(), []
        for run, end in enumerate(self._ends[1:]):
            start, self._starts[run] = (
                self._starts[run],
                bisect.bisect_left(stored["time"], before, self._starts[run], end),
            )
            pieces.append(stored[start : self._starts[run]].view(np.uint8))
        rows: Rows = np.concatenate(pieces).view(self._row)
        return rows.take(np.argsort(rows["time"], kind="stable")) if (np.diff(rows["time"]) < 0).any() else rows
