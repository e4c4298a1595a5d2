"""A history's ticks in a temporary file, so that a drill can go through them again."""

import bisect
from typing import IO

import numpy as np

from topowatch.numerics.arrays import Doubles
from topowatchd.ticks.timeline import Ticks
from topowatchd.topology.slots import Slots


class Spool:
    """Rows are numbered from 0, and gaps have none."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._starts = file, [0]
        self._blocks: list[tuple[int, int, int]] = []
        """The first tick, the width and the place in the file of each."""

    def __len__(self) -> int:
        return self._starts[-1]

    def add(self, ticks: Ticks) -> None:
        self._blocks.append((ticks.first, ticks.values.shape[1], self._file.seek(0, 2)))
        self._starts.append(len(self) + len(ticks.values))
        self._file.write(ticks.values.tobytes())

    def read(self, start: int, stop: int, slots: Slots) -> tuple[Doubles, Doubles]:
        """Ticks and values of these rows."""
        start, stop = max(start, 0), min(stop, len(self))
        ticks, values, row = np.empty(stop - start), np.full((stop - start, len(slots)), np.nan), start
        while row < stop:
            block = bisect.bisect_right(self._starts, row) - 1
            (first, width, place), skipped = self._blocks[block], row - self._starts[block]
            count = min(stop, self._starts[block + 1]) - row
            self._file.seek(place + 8 * width * skipped)
            rows = slice(row - start, row - start + count)
            values[rows, :width] = np.frombuffer(self._file.read(8 * width * count)).reshape(count, width)
            ticks[rows], row = first + skipped + np.arange(count), row + count
        return ticks, values
