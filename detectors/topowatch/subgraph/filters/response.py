"""A given filter's frequency response, checked to be invertible, and its inverse. Imports no kernels."""

from collections.abc import Sequence

import numpy as np
from numpy.polynomial.chebyshev import Chebyshev
from numpy.polynomial.polynomial import polyval

from topowatch.numerics.arrays import Floats
from topowatch.subgraph.filters.operator import Matrix
from topowatch.subgraph.filters.spectrum import extent

WIDEST_RANGE = 1e5
"""Of a filter's gains. Streams are tested in float32, whose rounding a wider range would turn into signal."""
_MOST_TERMS = 400
_ACCURACY = 1e-8


def _singular(where: float, how: str) -> ValueError:
    return ValueError(
        f"the filter is singular, or nearly so: its response {how} near the shift's eigenvalue {round(where, 9):z.4g}, "
        "so it cannot be undone; check the taps and `shift` (on a graph with hubs, try normalised-laplacian)"
    )


def _checked_response(taps: Sequence[float], eigenvalues: Floats) -> Floats:
    response: Floats = polyval(eigenvalues, np.array(taps, float))
    sizes = np.abs(response)
    if not sizes.min() * WIDEST_RANGE > sizes.max():
        raise _singular(float(eigenvalues[sizes.argmin()]), f"falls below {1 / WIDEST_RANGE:g} of its peak")
    if not 1e-4 <= sizes.max() <= 1e7:
        raise ValueError(f"the filter's peak gain is {sizes.max():.3g}; scale taps and values to put it in 1e-4 to 1e7")
    return response


def dense_inverse(matrix: Matrix, taps: Sequence[float]) -> Floats:
    values, vectors = np.linalg.eigh(matrix.toarray())
    return np.asarray(vectors / _checked_response(taps, values) @ vectors.T)


def series_inverse(matrix: Matrix, taps: Sequence[float]) -> Chebyshev:
    """1 / h as a series on the spectrum. Unlike a factorisation, it does not fill in on expanders."""
    interval = extent(matrix)
    grid = np.linspace(*interval, 4001)
    response = _checked_response(taps, grid)
    weakest = float(grid[np.abs(response).argmin()])
    if response.min() < 0 < response.max():
        raise _singular(weakest, "passes through zero")
    inverse = Chebyshev.interpolate(lambda at: 1 / polyval(at, np.array(taps, float)), 2 * _MOST_TERMS, interval)
    sizes = np.abs(inverse.coef)
    terms = np.flatnonzero(sizes > max(_ACCURACY / np.abs(response).max(), 1e-11 * sizes.max()))[-1] + 1
    if terms > _MOST_TERMS:
        raise _singular(weakest, "dips too sharply")
    return Chebyshev(inverse.coef[: max(terms, 2)], interval)
