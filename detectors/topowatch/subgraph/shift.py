"""A graph's shift operator, its spectrum, and polynomials in it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import eigh_tridiagonal

from topowatch.arrays import Floats, Ints
from topowatch.kernels import kernel
from topowatch.network import Network

EXACT_UP_TO = 600
"""Nodes. The spectrum of a larger graph is estimated."""
_HUB = 32


class Spectrum(NamedTuple):
    """Eigenvalues and how many each stands for."""

    values: Floats
    counts: Floats


@kernel
def _horner_step(
    offsets: Ints, columns: Ints, entries: Floats, inner: Floats, tap: np.float32, signal: Floats, out: Floats
) -> None:
    """out = S inner + tap signal."""
    for node in range(len(signal)):
        for tick in range(signal.shape[1]):
            out[node, tick] = tap * signal[node, tick]
        for slot in range(offsets[node], offsets[node + 1]):
            entry, other = entries[slot], np.uint32(columns[slot])
            for tick in range(signal.shape[1]):
                out[node, tick] += entry * inner[other, tick]


class Shift:
    """The Laplacian, scaled and moved so that its spectrum lies in [-1, 1].

    With hubs the Laplacian's few huge eigenvalues leave a polynomial no resolution, so it is normalised.
    """

    def __init__(self, network: Network) -> None:
        size, degree = network.size, network.degree.astype(float)
        adjacency = sparse.csr_array(
            (np.ones(len(network.neighbours)), network.neighbours, network.offsets), (size, size)
        )
        if degree.max() > _HUB:
            scale = sparse.diags_array(1 / np.sqrt(np.maximum(degree, 1)))
            matrix = -scale @ adjacency @ scale
        else:
            bound = (degree[network.first] + degree[network.second]).max(initial=1)
            matrix = sparse.diags_array(2 * degree / bound - 1) - 2 / bound * adjacency
        self.matrix = sparse.csr_array(matrix)
        self._arrays = (self.matrix.indptr, self.matrix.indices, self.matrix.data.astype(np.float32))

    def step(self, inner: Floats, tap: float, signal: Floats, out: Floats) -> None:
        _horner_step(*self._arrays, inner, np.float32(tap), signal, out)

    def polynomial(self, taps: Floats, signal: Floats) -> Floats:
        """sum(taps[k] S^k) applied to float32 columns."""
        result, spare = signal * np.float32(taps[-1]), np.empty_like(signal)
        for tap in taps[-2::-1]:
            self.step(result, tap, signal, spare)
            result, spare = spare, result
        return result

    @cached_property
    def spectrum(self) -> Spectrum:
        size = self.matrix.shape[0]
        if size <= EXACT_UP_TO:
            return Spectrum(np.linalg.eigvalsh(self.matrix.toarray()), np.ones(size))
        # Stochastic Lanczos quadrature. All probes form one long vector, which gives one short rule.
        probes = max(200_000 // size, 4)
        vector = np.random.default_rng(0).choice([-1.0, 1.0], (size, probes)) / np.sqrt(size * probes)
        previous, diagonal, beside = np.zeros_like(vector), [], [0.0]
        for _step in range(24):
            following = self.matrix @ vector - beside[-1] * previous
            diagonal.append(float((following * vector).sum()))
            following -= diagonal[-1] * vector
            beside.append(float(np.sqrt((following * following).sum())))
            if beside[-1] < 1e-8:
                break
            previous, vector = vector, following / beside[-1]
        values, vectors = eigh_tridiagonal(np.array(diagonal), np.array(beside[1:-1]))
        return Spectrum(values, size * vectors[0] ** 2)
