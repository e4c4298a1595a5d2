"""The paper's null with known taps, x = H w, seen at all nodes or at a few sensors."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from topowatch.numerics.arrays import Floats, Ints
from topowatch.numerics.quadratic import Law
from topowatch.subgraph.filters.operator import Matrix, polynomial, unit_columns
from topowatch.subgraph.filters.response import dense_inverse, series_inverse
from topowatch.subgraph.filters.series import ChebyshevSeries
from topowatch.subgraph.filters.spectrum import Operator, probe_blocks, quadrature, signs, variances
from topowatch.subgraph.limits import DENSE_UP_TO, SUBGRAPH_BLOCK


def estimated_law(form: Operator, size: int) -> Law:
    """The law of w' form w. A few probes give its shape, and many its mean and variance."""
    weights, degrees = quadrature(form, signs(size, SUBGRAPH_BLOCK), 20)
    values, squares = [], []
    for probes in probe_blocks(size):
        image = form(probes)
        values += np.einsum("nt,nt->t", probes, image, dtype=float).tolist()
        squares += np.einsum("nt,nt->t", image, image, dtype=float).tolist()
    weights = weights * np.sqrt(np.mean(squares) / (weights**2 @ degrees))
    rounding = 1e-6 * float(np.abs(weights) @ degrees)
    return Law(weights, degrees, float(np.mean(values)), 3 * float(np.std(values)) / len(values) ** 0.5 + rounding)


class FilterModel:
    """`whiten` takes a row for each of the `observed` nodes, and is symmetric: twice over, it applies R^-1."""

    def __init__(self, matrix: Matrix, taps: Sequence[float], sensors: Ints | None = None) -> None:
        self.matrix, self.taps, nodes = matrix, tuple(taps), matrix.shape[0]
        self.sampled = sensors is not None and len(sensors) > 0
        self.observed: Ints = sensors if sensors is not None and self.sampled else np.arange(nodes)
        self.size = len(self.observed)
        self._dense: Floats | None = None
        if self.sampled:
            columns = self.columns(self.observed)
            values, vectors = np.linalg.eigh((columns.T @ columns).toarray())
            self._dense = vectors / np.sqrt(values) @ vectors.T
        elif nodes <= DENSE_UP_TO:
            self._dense = dense_inverse(matrix, taps)
        else:
            inverse = series_inverse(matrix, taps)
            self._series = ChebyshevSeries(matrix, (inverse.domain[0], inverse.domain[1]))
            self._coefficients = inverse.coef.astype(float)

    def columns(self, nodes: Ints) -> Matrix:
        """These columns of H."""
        columns: Matrix = polynomial(self.matrix, self.taps, unit_columns(self.matrix.shape[0], nodes))
        return columns

    def colour(self, white: Floats) -> Floats:
        """H w, at all nodes."""
        return np.asarray(polynomial(self.matrix.astype(white.dtype, copy=False), self.taps, white))

    def whiten(self, signal: Floats) -> Floats:
        if self._dense is not None:
            return (self._dense @ signal).astype(signal.dtype, copy=False)
        # Terms below float32's rounding are not worth their time.
        sizes = np.abs(self._coefficients)
        terms = np.flatnonzero(sizes > 2e-7 * sizes.max())[-1] + 2 if signal.dtype == np.float32 else None
        return self._series.apply(self._coefficients[:terms], signal)

    @cached_property
    def variances(self) -> Floats:
        """The diagonal of R."""
        if self.sampled:
            return np.asarray(self.columns(self.observed).power(2).sum(axis=0))
        return variances(self.colour, self.size, work=2e8)

    @cached_property
    def precisions(self) -> Floats:
        """The diagonal of R^-1."""
        return variances(self.whiten, self.size)

    @cached_property
    def energy_law(self) -> Law:
        """Of |R^-1 x|^2."""
        if self._dense is not None:
            return Law.exact(np.linalg.eigvalsh(self._dense) ** 2)
        return estimated_law(lambda columns: self.whiten(self.whiten(columns)), self.size)
