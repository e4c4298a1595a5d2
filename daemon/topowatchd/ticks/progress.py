"""How far in event time each partition has been read."""

import math
from collections import deque
from collections.abc import Collection, Iterable

from topowatchd.formats.records import Partition


class Progress:
    """A tick may close only once every partition is past it, so poll order cannot change what is in it."""

    def __init__(self) -> None:
        self.assigned: set[Partition] = set()
        self.forget()

    def forget(self) -> None:
        self.reached: dict[Partition, float] = {}
        self._credited: dict[Partition, float] = {}
        self._idle: set[Partition] = set()
        self._earlier = deque([-math.inf, -math.inf], maxlen=2)

    def assign(self, partitions: Iterable[Partition]) -> None:
        self.assigned = set(partitions)
        self.reached = {partition: at for partition, at in self.reached.items() if partition in self.assigned}

    def mark_idle(self, partitions: Collection[Partition], now: float) -> None:
        """Credit partitions that are read to their end with the stream's time as of two calls ago.

        What is being written to them now may not have arrived, but what was written back then has.
        """
        self._idle = set(partitions)
        self._credited.update(dict.fromkeys(partitions, self._earlier[0]))
        self._earlier.append(now)

    def slowest(self, partitions: Iterable[Partition]) -> float:
        return min(map(self._position, partitions), default=-math.inf)

    def ahead(self, partitions: Collection[Partition], margin: float) -> set[Partition]:
        """Those that should wait for another that still has records to read."""
        busy = [partition for partition in partitions if partition not in self._idle]
        limit = self.slowest(busy) + margin if busy else math.inf
        return {partition for partition in busy if self._position(partition) > limit}

    def _position(self, partition: Partition) -> float:
        return max(self.reached.get(partition, -math.inf), self._credited.get(partition, -math.inf))
