"""Names for the array types in use, and arrays laid out for kernels."""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Doubles = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def aligned(shape: tuple[int, ...], fill: float | None = None, dtype: DTypeLike = np.float32) -> Array:
    """A new array that starts on a cache line. Otherwise each wide load of a kernel would touch two."""
    size = prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    array = memory[start : start + size].view(dtype).reshape(shape)
    if fill is not None:
        array.fill(fill)
    return array
