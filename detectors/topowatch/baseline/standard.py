"""The papers' null, taken at its word."""

import numpy as np

from topowatch.baseline.model import Baseline, Errors
from topowatch.numerics.arrays import Floats

_LARGEST = 1e8
"""Sums of squares of anything smaller stay finite in float32, also after a graph filter."""


class StandardNormal(Baseline):
    """Values are tested as they come."""

    def __init__(self, size: int) -> None:
        self.wander = np.full(size, np.sqrt(2 / np.pi), np.float32)
        self.swing = np.full(size, np.sqrt(4 / np.pi), np.float32)

    def forecast(self, rows: Floats, tick: int, errors: Errors) -> None:
        errors.steady[:] = np.clip(rows, -_LARGEST, _LARGEST, out=errors.local)
