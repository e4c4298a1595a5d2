"""Finds the few values that pass a limit among many that do not."""

import numpy as np

from topowatch.numerics.arrays import Floats, Ints
from topowatch.numerics.kernels import kernel
from topowatch.numerics.simd import bits_above, load, lowest_bit

_WIDTH = 64
_AT_ONCE = 4
"""So many places are written whether or not they passed. A branch for each would be mispredicted."""


@kernel
def places_above(values: Floats, sign: float, limit: float) -> Ints:
    """Where `sign * values` is above `limit`, in order."""
    places, count = np.empty(len(values) + _AT_ONCE, np.uint32), 0
    factor, least, whole = np.float32(sign), np.float32(limit), len(values) // _WIDTH * _WIDTH
    for start in range(0, whole, _WIDTH):
        bits = bits_above(factor * load(values, start, _WIDTH), least)
        while True:
            for _ in range(_AT_ONCE):
                places[np.uint64(count)] = start + lowest_bit(bits)
                count, bits = count + (bits != 0), bits & (bits - 1)
            if not bits:
                break
    for place in range(whole, len(values)):
        places[count] = place
        count += factor * values[place] > least
    return places[:count]
