"""What a suspect does to the shift. Imports no kernels."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from topowatch.graph.lookup import find_pairs
from topowatch.graph.network import positions
from topowatch.subgraph.filters.operator import Matrix, ShiftOperator
from topowatch.subgraph.filters.response import dense_inverse, series_inverse
from topowatch.subgraph.hypothesis import Suspect
from topowatch.subgraph.limits import DENSE_UP_TO

MOST_LINKS = 32
"""In one suspect, on a graph without dense matrices."""


class Rewiring:
    """`difference` is the paper's S1. `links` are rows of node numbers: added, then removed, then reweighted."""

    def __init__(self, shift: ShiftOperator, suspect: Suspect) -> None:
        network, self.suspect = shift.network, suspect
        stated = [*suspect.added, *suspect.removed, *suspect.reweighted]
        self.links = find_pairs(network, stated)
        self.nodes, keys, added = np.unique(self.links), network.key(*self.links.T), len(suspect.added)
        if len(np.unique(keys)) < len(keys):
            raise ValueError("a link is listed twice")
        if len(keys) > MOST_LINKS and network.size > DENSE_UP_TO:
            raise ValueError(f"on a graph of over {DENSE_UP_TO} nodes it may have at most {MOST_LINKS} links")
        if len(there := self.links[:added][positions(network.keys, keys[:added]) >= 0]):
            raise ValueError(f"{network.names(there[0].tolist())} are linked already; use `reweighted`")
        steps = np.array([link[2] if len(link) == 3 else float(row < added) for row, link in enumerate(stated)], float)
        steps[added:] -= shift.weights[network.links(self.links[added:])]
        half = sparse.csr_array((steps, tuple(self.links.T)), shift.matrix.shape)
        difference = sparse.coo_array(shift.of(sparse.csr_array(shift.adjacency + half + half.T)) - shift.matrix)
        ends = network.mask(self.nodes)
        difference.data *= ends[difference.row] | ends[difference.col]  # elsewhere there is only rounding
        difference.eliminate_zeros()
        if not steps.any() and suspect.taps is None:
            raise ValueError("it changes nothing")
        self._shift, self.difference = shift, difference

    @property
    def matrix(self) -> Matrix:
        """The shift after the change."""
        return sparse.csr_array(self._shift.matrix + self.difference)


def _check_invertible(matrix: Matrix, taps: Sequence[float]) -> None:
    (dense_inverse if matrix.shape[0] <= DENSE_UP_TO else series_inverse)(matrix, taps)


def check_filters(shift: ShiftOperator, usual_taps: Sequence[float] | None, suspects: Sequence[Suspect]) -> None:
    """Raise ValueError for a singular filter, or a suspect that does not fit the graph."""
    if usual_taps is not None:
        _check_invertible(shift.matrix, usual_taps)
    for suspect in suspects:
        try:
            change, taps = Rewiring(shift, suspect), suspect.taps or usual_taps
            if taps is not None and not any(taps[1:]) and tuple(taps) == tuple(usual_taps or ()):
                raise ValueError("the taps ignore the graph, so no change of links would show")
            # With the same taps, a large graph's changed filter is never inverted as a whole.
            if taps is not None and (suspect.taps or shift.network.size <= DENSE_UP_TO):
                _check_invertible(change.matrix, taps)
        except ValueError as error:
            raise ValueError(f"suspect {suspect.name!r}: {error}") from None
