"""One reading of one series: what every source of counters and gauges is turned into."""

import struct

import numpy as np
from numpy.typing import NDArray

IDENTITY = np.dtype(
    [
        ("series", "<u8"),  # never 0
        ("slot", "<i4"),
        ("device", "<i4"),
        ("part", "<u4"),  # a slot is the sum of its parts
        ("reader", "<u4"),  # a collector's view of a device; of a part's series, the lowest with a value counts
        ("counter", "<i4"),
        ("factor", "<f4"),
    ]
)
SAMPLE = np.dtype(
    [
        *IDENTITY.descr,
        ("position", "<f8"),  # the time, in periods
        ("time", "<f8"),
        ("value", "<f8"),
        ("rest", "<f8"),  # the last digits of a 64-bit counter, which `value` lacks
    ]
)
Samples = NDArray[np.void]
RESPELLED = 1 << 31
"""Set in the reader of a series whose name is not exactly the topology's, so that it comes second to one that is."""
_pack = struct.Struct("<QiiIIif").pack


def identity(
    *, series: int, slot: int, device: int, part: int, reader: int, respelled: bool, counter: bool, factor: float
) -> bytes:
    return _pack(series or 1, slot, device, part % 2**32, reader % RESPELLED + RESPELLED * respelled, counter, factor)
