"""The last few snapshots, laid out node by node so that a pair's product is one short dot product."""

import numpy as np

from topowatch.numerics.arrays import Floats, Ints, aligned
from topowatch.numerics.kernels import inline, kernel, scratch
from topowatch.numerics.saved import Saved, SavedArrays
from topowatch.numerics.simd import load, store

_TILE = 256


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
    if len(rows) == 8:
        # With constant strides the compiler transposes in registers, so a wider block is filled through a tile.
        tile = scratch(8 * _TILE)
        for start in range(0, size, _TILE):
            count, turned = min(_TILE, size - start), into[8 * start :] if width == 8 else tile
            for node in range(count):
                for tick in range(8):
                    turned[8 * node + tick] = _or_zero(source[np.uint64(tick * size + start + node)])
            for node in range(count if width > 8 else 0):
                store(into, width * (start + node), load(tile, 8 * node, 8))
        return
    for node in range(size):
        for tick in range(len(rows)):
            into[np.uint64(width * node + tick)] = _or_zero(source[np.uint64(tick * size + node)])


class Block:
    """`values[node, tick]` is 0 where missing; bit `tick` of `present[node]` says which. 8 or 32 ticks."""

    def __init__(self, size: int, ticks: int) -> None:
        self.ticks = ticks
        self.values = aligned((size, ticks), 0)
        self.present = np.zeros(size, np.uint32)

    def fill(self, rows: Floats, tick: int) -> bool:
        """Add the rows that end before `tick`. Returns whether that completes the block."""
        _write(rows, (tick - len(rows)) % self.ticks, self.values, self.present)
        return tick % self.ticks == 0

    def state(self) -> SavedArrays:
        return {"values": Saved(self.values, "node", axis=0), "present": Saved(self.present, "node")}
