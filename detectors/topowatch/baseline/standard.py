"""The papers' null, taken at its word."""

import numpy as np

from topowatch.contract.scan import Cover, Errors
from topowatch.numerics.arrays import Floats, Ints
from topowatch.numerics.kernels import kernel
from topowatch.numerics.saved import SavedArrays

_LARGEST = 1e8
"""Sums of squares of anything smaller stay finite in float32, also after a graph filter."""


@kernel
def _narrow(rows: Floats, errors: Floats) -> int:
    missing = 0
    for tick in range(len(rows)):
        for node in range(rows.shape[1]):
            value = rows[tick, node]
            absent = not abs(value) < np.inf
            errors[tick, node] = np.nan if absent else min(max(value, -_LARGEST), _LARGEST)
            missing += absent
    return missing


class StandardNormal:
    """Values are tested as they come."""

    def __init__(self) -> None:
        self.missing_share = np.zeros(1)

    def errors(self, rows: Floats, cover: Cover) -> Errors:
        errors = np.empty(rows.shape, np.float32)
        self.missing_share[0] = _narrow(rows, errors) / rows.size
        return Errors(errors, errors)

    def wild(self) -> bool:
        return False

    def relearn(self, nodes: Ints) -> None:
        """There is nothing learned to forget."""

    def state(self) -> SavedArrays:
        return {}
