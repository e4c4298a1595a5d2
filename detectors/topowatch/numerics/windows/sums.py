"""Sums of squares per node and of products per pair, over sliding windows.

Sums are kept per block, in rings, and a window is added up afresh at each look: subtracting the oldest block
would leave a spike's rounding behind. Longer windows use coarser blocks, so memory grows with their logarithm.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from topowatch.numerics.arrays import Array, Floats, Ints, aligned
from topowatch.numerics.kernels import inline, kernel, scratch
from topowatch.numerics.saved import Saved, SavedArrays
from topowatch.numerics.simd import load, prefetch, store, total
from topowatch.numerics.windows.block import LANE, Block
from topowatch.numerics.windows.layout import COARSER, block_for

_CHUNK = 512
"""Columns that are summed at once, so that the running sums stay in the first-level cache."""
_AHEAD = 32
"""How many pairs ahead a node's values are prefetched."""
_WIDE = 4 * LANE


class Pairs(NamedTuple):
    """Pairs of nodes, sorted by `Network.key`."""

    name: str
    keys: Ints
    first: Ints
    second: Ints

    def saved(self, array: Floats | Ints) -> Saved:
        return Saved(array, "pair", pairs=self.name, keys=self.keys)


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
def _dot(values: Floats, a: int, b: int) -> np.float32:
    width = values.shape[1]
    # The two widths in use are unrolled; the loop is right for any other.
    if width == LANE:
        return np.float32(total(load(values, a * LANE, LANE) * load(values, b * LANE, LANE)))
    if width == _WIDE:
        return np.float32(total(load(values, a * _WIDE, _WIDE) * load(values, b * _WIDE, _WIDE)))
    product = np.float32(0)
    for tick in range(0, width, LANE):
        product += total(load(values, a * width + tick, LANE) * load(values, b * width + tick, LANE))
    return product


@kernel
def _sum_block(values: Floats, present: Ints, first: Ints, second: Ints, ring: Ring, row: int) -> None:
    products, together, squares, counts = ring.products[row], ring.together[row], ring.squares[row], ring.counts[row]
    for node in range(len(present)):
        squares[node] = _dot(values, node, node)
    for node in range(len(present)):
        counts[node] = _bits(present[node])
    ticks, everything = values.shape[1], np.uint32((1 << values.shape[1]) - 1)
    for pair in range(len(first)):
        a, b = np.uint32(first[pair]), np.uint32(second[pair])
        coming = second[min(pair + _AHEAD, len(second) - 1)] * ticks
        prefetch(values, coming)
        prefetch(values, coming + ticks // 2)
        products[pair] = _dot(values, int(a), int(b))
        both = np.uint32(present[a] & present[b])
        together[pair] = ticks if both == everything else _bits(both)


@inline
def _add_rows(ring: Floats | Ints, start: int, stop: int, column: int, into: Floats | Ints) -> None:
    """Add blocks `start` to `stop`, for the columns from `column` on. Two at a time halves the stores."""
    depth = len(ring)
    for block in range(start, stop - 1, 2):
        row, following = ring[block % depth, column:], ring[(block + 1) % depth, column:]
        for index in range(len(into)):
            into[index] += np.float32(row[index]) + np.float32(following[index])
    if (stop - start) % 2:
        row = ring[(stop - 1) % depth, column:]
        for index in range(len(into)):
            into[index] += np.float32(row[index])


@kernel
def _coarsen(fine: Array, stop: int, into: Array) -> None:
    into[:] = 0
    for block in range(stop - COARSER, stop):
        row = fine[block % len(fine)]
        for index in range(len(into)):
            into[index] += row[index]


@kernel
def _node_sums(ring: Ring, stop: int, blocks: int, sums: Floats) -> None:
    sums[:] = 0
    _add_rows(ring.squares, stop - blocks, stop, 0, sums[0])
    _add_rows(ring.counts, stop - blocks, stop, 0, sums[1])


@kernel
def _correlate(
    products: Floats,
    together: Ints,
    squares: Floats,
    counts: Ints,
    stop: int,
    depths: Ints,
    first: Ints,
    second: Ints,
) -> Floats:
    """Windows of `depths` blocks, shortest first, so that each continues the sums of the one before."""
    norms = scratch(len(depths) * 2 * squares.shape[1]).reshape(len(depths), 2 * squares.shape[1])
    out = scratch(len(depths) * 3 * len(first)).reshape(len(depths), 3, len(first))
    running, both = scratch(2 * _CHUNK).reshape(2, _CHUNK), scratch(2 * _CHUNK)
    for start in range(0, squares.shape[1], _CHUNK):
        size, done = min(_CHUNK, squares.shape[1] - start), 0
        energy, present = running[0, :size], running[1, :size]
        running[:] = 0
        for window in range(len(depths)):
            _add_rows(squares, stop - depths[window], stop - done, start, energy)
            _add_rows(counts, stop - depths[window], stop - done, start, present)
            done, norm = depths[window], norms[window, 2 * start :]
            for node in range(size):
                norm[2 * node] = np.float32(1) / np.sqrt(energy[node]) if energy[node] > 0 else np.float32(np.nan)
                norm[2 * node + 1] = np.sqrt(present[node])
    for start in range(0, len(first), _CHUNK):
        a, b, done = first[start : start + _CHUNK], second[start : start + _CHUNK], 0
        product, present = running[0, : len(a)], running[1, : len(a)]
        running[:] = 0
        for window in range(len(depths)):
            _add_rows(products, stop - depths[window], stop - done, start, product)
            _add_rows(together, stop - depths[window], stop - done, start, present)
            done, norm = depths[window], norms[window]
            for pair in range(len(a)):
                store(both, 2 * pair, load(norm, 2 * a[pair], 2) * load(norm, 2 * b[pair], 2))
            correlation, shared, either = out[window, 0, start:], out[window, 1, start:], out[window, 2, start:]
            for pair in range(len(a)):
                correlation[pair], either[pair] = product[pair] * both[2 * pair], both[2 * pair + 1]
            for pair in range(len(a)):
                shared[pair] = present[pair]
    return out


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
        if max(rows) > np.iinfo(np.uint8).max:
            raise ValueError(f"ticks are counted in bytes, so no ring can have blocks of {max(rows)} ticks")
        count = len(pairs.keys)
        self.rings = {
            ticks: Ring(
                aligned((depth, count), 0),
                aligned((depth, count), 0, np.uint8),
                aligned((depth, size), 0),
                aligned((depth, size), 0, np.uint8),
            )
            for ticks, depth in sorted(rows.items())
        }
        self._size = size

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
                for fine, coarse in zip(finer, ring, strict=True):
                    _coarsen(fine, tick // ticks * COARSER, coarse[row])
            finer = ring

    def energies(self, window: int, tick: int) -> Floats:
        """Two rows: each node's sum of squares, and its number of values."""
        ticks = block_for(window, self.block)
        sums = np.empty((2, self._size), np.float32)
        _node_sums(self.rings[ticks], tick // ticks, window // ticks, sums)
        return sums

    def correlations(self, windows: Sequence[int], tick: int) -> Floats:
        """Three rows for each window that ends before `tick`. The windows are in one ring, shortest first.

        Each pair's correlation with missing values as 0; the ticks at which both nodes were present; and the
        geometric mean of the ticks at which each was. The second over the third is what gaps shrink the first by.
        """
        ticks, pairs = block_for(windows[0], self.block), self.pairs
        depths = np.array([window // ticks for window in windows])
        return _correlate(*self.rings[ticks], tick // ticks, depths, pairs.first, pairs.second)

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

    def state(self) -> SavedArrays:
        slots = {}
        for ticks, ring in self.rings.items():
            slots[f"{ticks}.products"] = self.pairs.saved(ring.products)
            slots[f"{ticks}.together"] = self.pairs.saved(ring.together)
            slots[f"{ticks}.squares"] = Saved(ring.squares, "node")
            slots[f"{ticks}.counts"] = Saved(ring.counts, "node")
        return slots
