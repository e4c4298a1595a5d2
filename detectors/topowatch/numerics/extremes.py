"""Minimum and maximum for kernels, written so that their loops vectorise."""

import numpy as np

from topowatch.numerics.kernels import inline


@inline
def smaller(value: np.float32, known: np.float32) -> np.float32:
    """`known` if `value` is NaN."""
    return value if value < known else known


@inline
def larger(value: np.float32, known: np.float32) -> np.float32:
    """`known` if `value` is NaN."""
    return value if value > known else known
