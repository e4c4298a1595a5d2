"""The last few snapshots, laid out node by node so that a pair's product is one short dot product."""

import numpy as np

from topowatch.arrays import Floats, Ints
from topowatch.kernels import inline, kernel
from topowatch.state import Slot, Slots


@inline
def _or_zero(value: np.float32) -> np.float32:
    return value if value == value else np.float32(0)


@kernel
def _write(rows: Floats, column: int, values: Floats, present: Ints) -> None:
    keep = np.uint32((1 << column) - 1)
    for node in range(len(present)):
        present[node] &= keep
    for tick in range(len(rows)):
        row, bit = rows[tick], np.uint32(1 << (column + tick))
        for node in range(len(present)):
            present[node] |= bit if row[node] == row[node] else np.uint32(0)
    size, width = values.shape
    into, source = values.reshape(-1)[column:], rows.reshape(-1)
    if len(rows) == 8 and width == 8:
        # With constant strides the compiler transposes in registers.
        for node in range(size):
            for tick in range(8):
                into[8 * node + tick] = _or_zero(source[np.uint64(tick * size + node)])
        return
    for node in range(size):
        for tick in range(len(rows)):
            into[np.uint64(width * node + tick)] = _or_zero(source[np.uint64(tick * size + node)])


class Block:
    """`values[node, tick]` is 0 where missing; bit `tick` of `present[node]` says which. 8 or 32 ticks."""

    def __init__(self, size: int, ticks: int) -> None:
        self.ticks = ticks
        self.values = np.zeros((size, ticks), np.float32)
        self.present = np.zeros(size, np.uint32)

    def fill(self, rows: Floats, tick: int) -> bool:
        """Add the rows that end before `tick`. Returns whether that completes the block."""
        _write(rows, (tick - len(rows)) % self.ticks, self.values, self.present)
        return tick % self.ticks == 0

    def slots(self) -> Slots:
        return {"values": Slot(self.values, "node", axis=0), "present": Slot(self.present, "node")}
