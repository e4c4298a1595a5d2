"""The ticks that a stream has closed, and the rules for jumps in time."""

from collections import deque
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

FAR = 1000
"""Ticks. A jump of this size needs more witnesses."""

_NEAR_WITNESSES = 3
_FAR_WITNESSES = 8


class Ticks(NamedTuple):
    """Consecutive closed ticks, a row for each."""

    first: int
    values: NDArray[np.float64]


class Timeline:
    def __init__(self, tolerance: float) -> None:
        self._tolerance = tolerance
        self.head: int | None = None
        """The first tick that is still open."""
        self._closed: list[tuple[int, list[NDArray[np.float64]]]] = []
        self._gaps: deque[tuple[int, int]] = deque(maxlen=64)
        self._doubts: set[int] = set()

    def witnesses(self, tick: int) -> int:
        """How many ticks with data, close together, make a jump to `tick` believable."""
        return _FAR_WITNESSES if self.head is not None and tick - self.head > FAR else _NEAR_WITNESSES

    def close(self, first: int, values: NDArray[np.float64]) -> None:
        if first != self.head:
            self._gaps.append((self.head or 0, first))
        if first != self.head or not self._closed or self._closed[-1][1][-1].shape[1] != values.shape[1]:
            self._closed.append((first, []))
        self._closed[-1][1].append(values)
        self.head = first + len(values)

    def close_those_with_data(self, first: int, values: NDArray[np.float64]) -> None:
        has_data = ~np.isnan(values).all(axis=1)
        for start, stop in np.flatnonzero(np.diff(has_data, prepend=False, append=False)).reshape(-1, 2).tolist():
            self.close(first + start, values[start:stop])

    def take(self) -> list[Ticks]:
        """What was closed since the last call."""
        closed, self._closed = self._closed, []
        return [Ticks(first, np.concatenate(blocks) if len(blocks) > 1 else blocks[0]) for first, blocks in closed]

    def was_skipped(self, tick: int) -> bool:
        return any(start <= tick < stop for start, stop in self._gaps)

    def note_timely(self) -> None:
        self._doubts.clear()

    def note_late(self, ticks: Iterable[int], written: float) -> bool:
        """Go back, and say so, if the stream has followed a clock that was ahead and is now set right.

        `written` is Kafka's time, as a tick, of the late records. If the stream is not beyond that, they are only
        history sent after the fact.
        """
        if self.head is None or self.head <= written + self._tolerance + _FAR_WITNESSES:
            return False
        self._doubts.update(tick for tick in ticks if self.was_skipped(tick) or self._undoes_a_jump(tick))
        if len(self._doubts) < _FAR_WITNESSES:
            return False
        self.head, self._doubts = None, set()
        self._gaps.clear()
        return True

    def _undoes_a_jump(self, tick: int) -> bool:
        """A clock that was ahead for longer than it was wrong by comes back among ticks that have data."""
        back, leeway = (self.head or 0) - tick, self._tolerance + _FAR_WITNESSES
        return any(stop - start > 2 * leeway and abs(stop - start - back) <= leeway for start, stop in self._gaps)

    def export(self) -> list[Any]:
        return [self.head, list(self._gaps), sorted(self._doubts)]

    def restore(self, exported: list[Any]) -> None:
        self.head, gaps, doubts = exported
        self._gaps.extend(gaps)
        self._doubts = set(doubts)
