"""The last few snapshots, laid out node by node so that a pair's product is one short dot product."""

import numpy as np

from topowatch.numerics.arrays import Floats, Ints, aligned
from topowatch.numerics.kernels import inline, kernel, scratch
from topowatch.numerics.saved import Saved, SavedArrays
from topowatch.numerics.simd import load, store

LANE = 8
"""The ticks in one vector."""
_MOST_TICKS = 32
"""A node's presence is one bit for each tick in a 32-bit word."""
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
    if len(rows) == LANE:
        # With constant strides the compiler transposes in registers, so a wider block is filled through a tile.
        tile = scratch(LANE * _TILE)
        for start in range(0, size, _TILE):
            count, turned = min(_TILE, size - start), into[LANE * start :] if width == LANE else tile
            for node in range(count):
                for tick in range(LANE):
                    turned[LANE * node + tick] = _or_zero(source[np.uint64(tick * size + start + node)])
            for node in range(count if width > LANE else 0):
                store(into, width * (start + node), load(tile, LANE * node, LANE))
        return
    for node in range(size):
        for tick in range(len(rows)):
            into[np.uint64(width * node + tick)] = _or_zero(source[np.uint64(tick * size + node)])


class Block:
    """`values[node, tick]` is 0 where missing; bit `tick` of `present[node]` says which."""

    def __init__(self, size: int, ticks: int) -> None:
        if ticks % LANE or not 0 < ticks <= _MOST_TICKS:
            raise ValueError(f"a block has a multiple of {LANE} ticks, up to {_MOST_TICKS}, not {ticks}")
        self.ticks = ticks
        self.values = aligned((size, ticks), 0)
        self.present = np.zeros(size, np.uint32)

    def fill(self, rows: Floats, tick: int) -> bool:
        """Add the rows that end before `tick`. Returns whether that completes the block."""
        column = (tick - len(rows)) % self.ticks
        if column + len(rows) > self.ticks or rows.shape[1] != len(self.present):
            raise ValueError(f"rows of shape {rows.shape} do not fit into the block at its tick {column}")
        _write(rows, column, self.values, self.present)
        return tick % self.ticks == 0

    def state(self) -> SavedArrays:
        return {"values": Saved(self.values, "node", axis=0), "present": Saved(self.present, "node")}
