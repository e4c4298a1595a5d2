"""Chebyshev series in a sparse matrix, applied to columns."""

import numpy as np
from scipy import sparse

from topowatch.numerics.arrays import Floats, Ints, aligned
from topowatch.numerics.kernels import kernel
from topowatch.numerics.simd import load, prefetch, store
from topowatch.subgraph.filters.operator import Matrix
from topowatch.subgraph.limits import SUBGRAPH_BLOCK as WIDTH

Term = tuple[float, Floats]
_AHEAD = 32


@kernel
def _combine(
    offsets: Ints,
    columns: Ints,
    entries: Floats,
    a: float,
    x: Floats,
    b: float,
    y: Floats,
    c: float,
    z: Floats,
    out: Floats,
) -> None:
    """out = a S x + b y + c z, for one block."""
    last = len(columns) - 1
    for node in range(len(out)):
        here = node * WIDTH
        product = np.float32(0) * load(y, here, WIDTH)
        for slot in range(np.int64(np.uint32(offsets[node])), np.int64(np.uint32(offsets[node + 1]))):
            coming = np.int64(columns[min(slot + _AHEAD, last)]) * WIDTH
            prefetch(x, coming)
            prefetch(x, coming + WIDTH // 2)
            product = product + entries[slot] * load(x, np.int64(columns[slot]) * WIDTH, WIDTH)
        rest = np.float32(b) * load(y, here, WIDTH) + np.float32(c) * load(z, here, WIDTH)
        store(out, here, np.float32(a) * product + rest)


class ChebyshevSeries:
    """S, moved and scaled so that `interval` becomes [-1, 1]. A float32 block of ticks takes a compiled path."""

    def __init__(self, matrix: Matrix, interval: tuple[float, float]) -> None:
        centre, radius = (interval[1] + interval[0]) / 2, (interval[1] - interval[0]) / 2
        moved = sparse.csr_array((matrix - centre * sparse.eye_array(matrix.shape[0], format="csr")) / radius)
        moved.data[np.abs(moved.data) < 1e-14] = 0
        moved.eliminate_zeros()
        self.matrix: Matrix = moved
        self._arrays = (moved.indptr.astype(np.int32), moved.indices.astype(np.int32), moved.data.astype(np.float32))

    def _step(self, shifted: Term, plain: Term, spent: Term, reuse: bool = False) -> Floats:
        (a, x), (b, y), (c, z) = shifted, plain, spent
        if x.dtype != np.float32 or x.shape[1] != WIDTH:
            return np.asarray(a * (self.matrix.astype(x.dtype, copy=False) @ x) + b * y + c * z)
        out = z if reuse else aligned(x.shape)
        _combine(*self._arrays, a, x, b, y, c, z, out)
        return out

    def apply(self, coefficients: Floats, columns: Floats) -> Floats:
        """sum(coefficients[k] T_k(S)) times the columns, by Clenshaw's recurrence. Needs two coefficients."""
        columns, (first, *middle, last) = np.ascontiguousarray(columns), coefficients.tolist()
        newer, older = (last, columns), (0.0, columns)
        for factor, coefficient in (*((2, it) for it in reversed(middle)), (1, first)):
            shifted, spent = (factor * newer[0], newer[1]), (-older[0], older[1])
            newer, older = (1.0, self._step(shifted, (coefficient, columns), spent, older[1] is not columns)), newer
        return newer[1]

    def times(self, columns: Floats) -> Floats:
        return self._step((1.0, columns), (0.0, columns), (0.0, columns))

    def terms(self, count: int, columns: Floats) -> list[Floats]:
        """T_k(S) times the columns, for each k below `count`."""
        terms = [columns, self.times(columns)]
        while len(terms) < count:
            terms.append(self._step((2.0, terms[-1]), (-1.0, terms[-2]), (0.0, terms[-2])))
        return terms
