"""The ticks that a stream has closed, and the rules for jumps in time."""

from collections import deque
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

FAR = 1000
"""Ticks. Waiting out a mistaken jump of this size would take longer than learning the stream again."""

_NEAR_WITNESSES = 3
_FAR_WITNESSES = 8


class Ticks(NamedTuple):
    """Consecutive closed ticks, a row for each."""

    first: int
    values: NDArray[np.float64]


class Timeline:
    def __init__(self) -> None:
        self.head: int | None = None
        """The first tick that is still open."""
        self._closed: list[tuple[int, list[NDArray[np.float64]]]] = []
        self._gaps: deque[tuple[int, int]] = deque(maxlen=64)
        self._far_gap: tuple[int, int] | None = None
        self._doubts: set[int] = set()

    def witnesses(self, tick: int) -> int:
        """How many ticks with data, close together, make a jump to `tick` believable."""
        return _FAR_WITNESSES if self.head is not None and tick - self.head > FAR else _NEAR_WITNESSES

    def close(self, first: int, values: NDArray[np.float64]) -> None:
        if first != self.head:
            self._gaps.append((self.head or 0, first))
            if self.head is not None and first - self.head > FAR:
                self._far_gap = (self.head, first)
        if first != self.head or not self._closed:
            self._closed.append((first, []))
        self._closed[-1][1].append(values)
        self.head = first + len(values)

    def take(self) -> list[Ticks]:
        """What was closed since the last call."""
        closed, self._closed = self._closed, []
        return [Ticks(first, np.concatenate(blocks) if len(blocks) > 1 else blocks[0]) for first, blocks in closed]

    def was_skipped(self, tick: int) -> bool:
        return any(start <= tick < stop for start, stop in self._gaps)

    def note_timely(self) -> None:
        self._doubts.clear()

    def note_late(self, ticks: Iterable[int], written: float) -> bool:
        """Start over, and say so, if the stream has followed a clock that was far ahead and is now set right.

        `written` is Kafka's time, as a tick, of the late records. If the stream is not far beyond that, they are
        only history sent after the fact.
        """
        if self.head is None or self.head < written + FAR:
            return False
        start, stop = self._far_gap or (written - FAR / 2, written + FAR / 2)
        self._doubts.update(tick for tick in ticks if start <= tick < stop and self.was_skipped(tick))
        if len(self._doubts) < _FAR_WITNESSES:
            return False
        self.head, self._far_gap, self._doubts = None, None, set()
        return True

    def export(self) -> list[Any]:
        return [self.head, list(self._gaps), self._far_gap, sorted(self._doubts)]

    def restore(self, exported: list[Any]) -> None:
        self.head, gaps, self._far_gap, doubts = exported
        self._gaps.extend(gaps)
        self._doubts = set(doubts)
