"""Spectra and diagonals of symmetric operators that are too large to write down. Imports no kernels."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh_tridiagonal

from topowatch.numerics.arrays import Floats
from topowatch.subgraph.filters.operator import Matrix
from topowatch.subgraph.limits import DENSE_UP_TO, SUBGRAPH_BLOCK

Operator = Callable[[Floats], Floats]
"""Multiplies columns by a symmetric matrix."""


class Spectrum(NamedTuple):
    """Eigenvalues, in rising order, and how many each stands for."""

    values: Floats
    counts: Floats


def signs(size: int, count: int, seed: int = 0) -> Floats:
    """Columns of random signs, the same on every call."""
    bits = np.unpackbits(np.frombuffer(np.random.default_rng(seed).bytes(size * count // 8 + 1), np.uint8))
    return 2 * bits[: size * count].reshape(size, count).astype(np.float32) - 1


def probe_blocks(size: int, work: float = 5e7) -> Iterator[Floats]:
    """From 256 to 4,096 columns of random signs, about `work` values in all, a block at a time."""
    for seed in range(int(min(max(work / size, 256), 4096)) // SUBGRAPH_BLOCK):
        yield signs(size, SUBGRAPH_BLOCK, seed)


def variances(operator: Operator, size: int, work: float = 5e7) -> Floats:
    """The diagonal of the operator's square: each row's variance when white noise goes in."""
    if size <= DENSE_UP_TO:
        return np.asarray(np.square(operator(np.eye(size))).sum(axis=1))
    total, count = np.zeros(size), 0
    for probes in probe_blocks(size, work):
        result = operator(probes)
        total, count = total + np.einsum("nt,nt->n", result, result), count + probes.shape[1]
    return total / count


def quadrature(operator: Operator, columns: Floats, steps: int) -> Spectrum:
    """A Gauss rule for the mean over the columns of x' f(operator) x. For random signs, that is the trace of f.

    All columns go through the Lanczos recurrence as one long vector, which gives one short rule.
    """

    def dot(a: Floats, b: Floats) -> float:
        return float(np.einsum("nt,nt->n", a, b).sum(dtype=float))

    energy = dot(columns, columns)
    vector, previous, diagonal, beside = columns / energy**0.5, np.zeros_like(columns), [], [0.0]
    for _step in range(steps):
        following = operator(vector) - beside[-1] * previous
        diagonal.append(dot(following, vector))
        following -= diagonal[-1] * vector
        beside.append(dot(following, following) ** 0.5)
        if beside[-1] <= 1e-6 * max(*map(abs, diagonal), *beside):
            break
        previous, vector = vector, following / beside[-1]
    values, vectors = eigh_tridiagonal(np.array(diagonal), np.array(beside[1:-1]))
    return Spectrum(values, energy / columns.shape[1] * vectors[0] ** 2)


def spectrum_of(matrix: Matrix, steps: int = 24, probes: int = 4) -> Spectrum:
    size = matrix.shape[0]
    if size <= DENSE_UP_TO:
        return Spectrum(np.linalg.eigvalsh(matrix.toarray()), np.ones(size))
    return quadrature(lambda columns: matrix @ columns, signs(size, max(200_000 // size, probes)).astype(float), steps)


def extent(matrix: Matrix) -> tuple[float, float]:
    """An interval that holds all eigenvalues and little more."""
    values = spectrum_of(matrix, steps=120, probes=1).values
    margin = 0.002 * float(values[-1] - values[0]) or 1e-6
    return float(values[0]) - margin, float(values[-1]) + margin
