"""Holds the samples of ticks that are still open."""

import heapq
import itertools
import math

import numpy as np

from topowatchd.formats.samples import SAMPLE, Samples

_SOON = 64


class Pool:
    """Chunks of samples, ordered by their earliest, so that closing a tick touches none that lie far ahead."""

    def __init__(self) -> None:
        self._chunks: list[tuple[float, int, Samples]] = []
        self._serial = itertools.count()
        self.size = 0

    @property
    def earliest(self) -> float:
        return self._chunks[0][0] if self._chunks else math.inf

    def add(self, samples: Samples) -> None:
        if len(samples):
            heapq.heappush(self._chunks, (float(samples["position"].min()), next(self._serial), samples))
            self.size += len(samples)

    def take(self, before: float = math.inf) -> Samples:
        """Remove and return the samples at positions before the given one."""
        chunks = []
        while self.earliest < before:
            chunks.append(heapq.heappop(self._chunks)[2])
        samples = _joined(chunks)
        self.size -= len(samples)
        positions = samples["position"]
        self.add(samples.compress((positions >= before) & (positions < before + _SOON)))
        self.add(samples.compress(positions >= before + _SOON))
        return samples.compress(positions < before)

    def peek(self) -> Samples:
        return _joined([chunk for _, _, chunk in self._chunks])


def _joined(chunks: list[Samples]) -> Samples:
    # Joining them as bytes spares numpy from comparing the fields of each pair.
    return np.concatenate([np.empty(0, np.uint8), *(chunk.view(np.uint8) for chunk in chunks)]).view(SAMPLE)
