"""A graph's shift operator S, and polynomials in it. Imports no kernels."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from topowatch.graph.network import Network
from topowatch.numerics.arrays import Floats
from topowatch.subgraph.hypothesis import ShiftName

Matrix: TypeAlias = "sparse.csr_array[Any, tuple[int, int]]"
_HUB = 32


def default_shift(network: Network) -> ShiftName:
    """For estimating a filter. With hubs, the Laplacian's few huge eigenvalues leave a polynomial no resolution."""
    return "normalised-laplacian" if network.degree.max() > _HUB else "laplacian"


class ShiftOperator:
    """`matrix` is S. Its eigenvalues lie within `bounds`."""

    def __init__(self, network: Network, name: ShiftName, weighted: bool) -> None:
        self.network, self.name = network, name
        self.weights = network.weights if weighted else np.ones(len(network.keys))
        entries = (self.weights[network.slot_links], network.neighbours, network.offsets)
        self.adjacency: Matrix = sparse.csr_array(entries, (network.size, network.size), copy=True)
        self.adjacency.sort_indices()
        self.matrix = self.of(self.adjacency)
        degree = self.adjacency.sum(axis=1)
        reach = float((degree[network.first] + degree[network.second]).max(initial=0)) or 1.0
        self.bounds = {"laplacian": (0.0, reach), "adjacency": (-reach / 2, reach / 2)}.get(name, (0.0, 2.0))

    def of(self, adjacency: Matrix) -> Matrix:
        """The same kind of shift, for any links."""
        if self.name == "adjacency":
            return adjacency
        degree = adjacency.sum(axis=1)
        laplacian = sparse.diags_array(degree, format="csr") - adjacency
        if self.name == "laplacian":
            return sparse.csr_array(laplacian)
        scale = sparse.diags_array(1 / np.sqrt(np.where(degree > 1e-12 * degree.max(), degree, np.inf)), format="csr")
        return sparse.csr_array(scale @ laplacian @ scale)

    def smooths(self, rough: float, even: float) -> bool:
        """Whether links make their ends more alike, given a filter's gain at a high and at a low eigenvalue."""
        return abs(even) <= abs(rough) if self.name == "adjacency" else abs(even) >= abs(rough)


def polynomial(matrix: Matrix, taps: Sequence[float] | Floats, columns: Any) -> Any:
    """sum(taps[k] matrix^k) times dense or sparse columns."""
    result = float(taps[-1]) * columns
    for tap in taps[-2::-1]:
        result = matrix @ result + float(tap) * columns
    return result


def unit_columns(size: int, nodes: Any) -> Matrix:
    return sparse.csr_array((np.ones(len(nodes)), (nodes, np.arange(len(nodes)))), (size, len(nodes)))
