"""Sums of squares per node and of products per pair, over sliding windows.

Sums are kept per block, in rings, and a window is added up afresh at each look: subtracting the oldest block
would leave a spike's rounding behind. Longer windows use coarser blocks, so memory grows with their logarithm.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from topowatch.arrays import Floats, Ints
from topowatch.kernels import inline, kernel
from topowatch.state import Slot, Slots
from topowatch.windows.block import Block
from topowatch.windows.layout import COARSER, block_for

_CHUNK = 512


class Pairs(NamedTuple):
    """Pairs of nodes, sorted by `Network.key`."""

    name: str
    keys: Ints
    first: Ints
    second: Ints

    def slot(self, array: Floats | Ints) -> Slot:
        return Slot(array, "pair", pairs=self.name, keys=self.keys)


class Ring(NamedTuple):
    """Block `b` is in row `b % rows` of each array."""

    products: Floats
    together: Ints
    squares: Floats
    counts: Ints


@inline
def _bits(word: np.uint32) -> np.uint32:
    word = np.uint32(word - ((word >> np.uint32(1)) & np.uint32(0x55555555)))
    word = np.uint32((word & np.uint32(0x33333333)) + ((word >> np.uint32(2)) & np.uint32(0x33333333)))
    word = np.uint32((word + (word >> np.uint32(4))) & np.uint32(0x0F0F0F0F))
    return np.uint32(np.uint32(word * np.uint32(0x01010101)) >> np.uint32(24))


@inline
def _dot(values: Floats, a: np.uint32, b: np.uint32) -> np.float32:
    total = np.float32(0)
    for tick in range(values.shape[1]):
        total += values[a, tick] * values[b, tick]
    return total


@kernel
def _sum_block(values: Floats, present: Ints, first: Ints, second: Ints, ring: Ring, row: int) -> None:
    products, together, squares, counts = ring.products[row], ring.together[row], ring.squares[row], ring.counts[row]
    for node in range(len(present)):
        squares[node] = _dot(values, np.uint32(node), np.uint32(node))
    for node in range(len(present)):
        counts[node] = _bits(present[node])
    for pair in range(len(first)):
        products[pair] = _dot(values, np.uint32(first[pair]), np.uint32(second[pair]))
    for pair in range(len(first)):
        together[pair] = _bits(present[np.uint32(first[pair])] & present[np.uint32(second[pair])])


@kernel
def _add_rows(ring: Floats | Ints, stop: int, blocks: int, column: int, total: Floats | Ints) -> None:
    """Sum the `blocks` blocks before block `stop`, for the columns from `column` on."""
    for index in range(len(total)):
        total[index] = 0
    for block in range(stop - blocks, stop):
        row = ring[block % len(ring), column:]
        for index in range(len(total)):
            total[index] += row[index]


@kernel
def _coarsen(fine: Ring, stop: int, coarse: Ring, row: int) -> None:
    _add_rows(fine.products, stop, COARSER, 0, coarse.products[row])
    _add_rows(fine.together, stop, COARSER, 0, coarse.together[row])
    _add_rows(fine.squares, stop, COARSER, 0, coarse.squares[row])
    _add_rows(fine.counts, stop, COARSER, 0, coarse.counts[row])


@kernel
def _node_sums(ring: Ring, stop: int, blocks: int, sums: Floats) -> None:
    _add_rows(ring.squares, stop, blocks, 0, sums[0])
    _add_rows(ring.counts, stop, blocks, 0, sums[1])


@kernel
def _correlate(ring: Ring, stop: int, blocks: int, first: Ints, second: Ints, sums: Floats, out: Floats) -> None:
    _node_sums(ring, stop, blocks, sums)
    scale, root = sums[0], sums[1]
    for node in range(len(scale)):
        scale[node] = np.float32(1) / np.sqrt(scale[node]) if scale[node] > 0 else np.float32(np.nan)
        root[node] = np.sqrt(root[node])
    for start in range(0, len(first), _CHUNK):
        a, b = first[start : start + _CHUNK], second[start : start + _CHUNK]
        correlation, together = out[0, start : start + _CHUNK], out[1, start : start + _CHUNK]
        either = out[2, start : start + _CHUNK]
        _add_rows(ring.products, stop, blocks, start, correlation)
        _add_rows(ring.together, stop, blocks, start, together)
        for pair in range(len(a)):
            correlation[pair] *= scale[np.uint32(a[pair])] * scale[np.uint32(b[pair])]
            either[pair] = root[np.uint32(a[pair])] * root[np.uint32(b[pair])]


class WindowSums:
    """Rings deep enough for `windows`, fed one block at a time."""

    def __init__(self, size: int, pairs: Pairs, block: int, windows: Iterable[int]) -> None:
        self.pairs, self.block = pairs, block
        rows = {block: 1}
        for window in windows:
            ticks = block_for(window, block)
            rows[ticks] = max(rows.get(ticks, 0), window // ticks)
            while (ticks := ticks // COARSER) >= block:
                rows[ticks] = max(rows.get(ticks, 0), COARSER)
        count = len(pairs.keys)
        self.rings = {
            ticks: Ring(
                np.zeros((depth, count), np.float32),
                np.zeros((depth, count), np.uint8),
                np.zeros((depth, size), np.float32),
                np.zeros((depth, size), np.uint8),
            )
            for ticks, depth in sorted(rows.items())
        }
        self._node_sums, self._pair_sums = np.empty((2, size), np.float32), np.empty((3, count), np.float32)

    def add(self, block: Block, tick: int) -> None:
        """Take in the block that ends before `tick`."""
        finer = None
        for ticks, ring in self.rings.items():
            if tick % ticks:
                break
            row = (tick // ticks - 1) % len(ring.squares)
            if finer is None:
                _sum_block(block.values, block.present, self.pairs.first, self.pairs.second, ring, row)
            else:
                _coarsen(finer, tick // ticks * COARSER, ring, row)
            finer = ring

    def energies(self, window: int, tick: int) -> Floats:
        """Two rows, valid until the next call: each node's sum of squares, and its number of values."""
        ticks = block_for(window, self.block)
        _node_sums(self.rings[ticks], tick // ticks, window // ticks, self._node_sums)
        return self._node_sums

    def correlations(self, window: int, tick: int) -> Floats:
        """Three rows, valid until the next call, for the window that ends before `tick`.

        Each pair's correlation with missing values as 0; the ticks at which both nodes were present; and the
        geometric mean of the ticks at which each was. The second over the third is what gaps shrink the first by.
        """
        ticks, pairs = block_for(window, self.block), self.pairs
        ring = self.rings[ticks]
        _correlate(ring, tick // ticks, window // ticks, pairs.first, pairs.second, self._node_sums, self._pair_sums)
        return self._pair_sums

    def history(self, chosen: Ints, window: int, tick: int) -> tuple[Floats, Floats]:
        """The chosen pairs' correlations and their shrinkage over the last one, two, ... blocks of a window."""
        ticks = block_for(window, self.block)
        ring = self.rings[ticks]
        rows = (tick // ticks - 1 - np.arange(window // ticks))[:, None] % len(ring.squares)

        def running(array: Floats | Ints, columns: Ints) -> Floats:
            return np.cumsum(array[rows, columns], axis=0, dtype=float)

        def both(array: Floats | Ints) -> Floats:
            product = running(array, self.pairs.first[chosen]) * running(array, self.pairs.second[chosen])
            return np.sqrt(np.maximum(product, 1e-300))

        return running(ring.products, chosen) / both(ring.squares), running(ring.together, chosen) / both(ring.counts)

    def slots(self) -> Slots:
        slots = {}
        for ticks, ring in self.rings.items():
            slots[f"{ticks}.products"] = self.pairs.slot(ring.products)
            slots[f"{ticks}.together"] = self.pairs.slot(ring.together)
            slots[f"{ticks}.squares"] = Slot(ring.squares, "node")
            slots[f"{ticks}.counts"] = Slot(ring.counts, "node")
        return slots
