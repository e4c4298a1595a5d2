"""The paper's statistics and thresholds for signals that follow its model, x = H w."""

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike
from scipy.special import ndtr

from topowatch.graph.lookup import find_nodes
from topowatch.graph.network import Network
from topowatch.numerics.arrays import Floats
from topowatch.numerics.quadratic import Law
from topowatch.subgraph.filters.model import FilterModel
from topowatch.subgraph.hypothesis import ShiftName, Suspect, SuspectTest
from topowatch.subgraph.options import SubgraphScan
from topowatch.subgraph.suspects.change import Rewiring
from topowatch.subgraph.suspects.forms import known_form

if TYPE_CHECKING:
    import networkx as nx


def _columns(values: ArrayLike, size: int) -> Floats:
    rows = np.asarray(values, float)
    if rows.ndim not in (1, 2) or rows.shape[-1] != size:
        raise ValueError(f"values have shape {rows.shape}; {size} nodes need ({size},) or (snapshots, {size})")
    if not np.isfinite(rows).all():
        raise ValueError("values must be finite; a Monitor copes with missing ones")
    return np.atleast_2d(rows).T


class QuadraticTest:
    """A statistic with its law under the null. Over several snapshots, the statistics add up."""

    def __init__(self, model: FilterModel, of_white: Callable[[Floats], Floats], law: Law) -> None:
        self._model, self._of_white, self.law = model, of_white, law

    def statistic(self, values: ArrayLike) -> Floats:
        """Of one snapshot, shape (n,), or of each of several, shape (snapshots, n)."""
        white = self._model.whiten(_columns(values, self._model.size))
        return self._of_white(white).reshape(np.shape(values)[:-1])

    def threshold(self, false_alarm: float, snapshots: int = 1) -> float:
        """What the sum over this many snapshots exceeds with probability `false_alarm` under the null."""
        return self.law.threshold(false_alarm, snapshots)

    def p_value(self, values: ArrayLike, two_sided: bool = False) -> float:
        """Of all the snapshots together."""
        statistics = self.statistic(values)
        score = self.law.score(float(statistics.sum()), statistics.size)
        return float(2 * ndtr(-abs(score)) if two_sided else ndtr(-score))


class GraphFilter:
    """H = sum(taps[k] S^k), and the tests that a graph's signal still comes from it.

    Snapshots follow `graph.nodes` or, if there are any, `sensors`. A singular filter raises ValueError.

    >>> import networkx as nx, numpy as np
    >>> usual, taps = nx.path_graph(30), (1, -0.2)
    >>> signal = GraphFilter(nx.cycle_graph(30), taps).colour(np.random.default_rng(0).standard_normal((300, 30)))
    >>> GraphFilter(usual, taps).neyman_pearson(Suspect("ring", added=[(0, 29)])).p_value(signal) < 1e-9
    True
    """

    def __init__(
        self,
        graph: "nx.Graph[Any]",
        taps: Sequence[float],
        shift: ShiftName = "laplacian",
        *,
        weighted: bool = False,
        sensors: Sequence[Hashable] = (),
    ) -> None:
        self._options = SubgraphScan(taps=tuple(taps), shift=shift, weighted=weighted, sensors=tuple(sensors))
        self._network = network = Network(graph)
        self._options.check(network, learned=False)
        self.shift = self._options.chosen_shift(network)
        self.model = FilterModel(self.shift.matrix, taps, find_nodes(network, sensors))

    def colour(self, white: ArrayLike) -> Floats:
        """x = H w, from a value for every node of the graph."""
        signal = self.model.colour(_columns(white, self._network.size))[self.model.observed]
        return signal.T.reshape(*np.shape(white)[:-1], -1)

    def whiten(self, values: ArrayLike) -> Floats:
        """H^-1 x; on sensors, R^-1/2 x."""
        return self.model.whiten(_columns(values, self.model.size)).T.reshape(np.shape(values))

    def neyman_pearson(self, suspect: Suspect) -> QuadraticTest:
        """Equation (5): x' (R0^-1 - R1^-1) x."""
        return self._against(suspect, "neyman-pearson")

    def locally_most_powerful(self, suspect: Suspect) -> QuadraticTest:
        """Equation (8): x' R0^-1 (H0 H1' + H1 H0') R0^-1 x / 2."""
        return self._against(suspect, "locally-most-powerful")

    def blind(self) -> QuadraticTest:
        """Equation (9): x' R0^-2 x / 2. A change can move it either way, so test both sides."""
        law = self.model.energy_law
        halved = Law(law.weights / 2, law.degrees, law.mean / 2, law.slack / 2)
        return QuadraticTest(self.model, lambda white: np.square(self.model.whiten(white)).sum(axis=0) / 2, halved)

    def change(self, suspect: Suspect) -> Rewiring:
        replace(self._options, suspects=(suspect,)).check(self._network, learned=False)
        return Rewiring(self.shift, suspect)

    def _against(self, suspect: Suspect, test: SuspectTest) -> QuadraticTest:
        form = known_form(self.change(replace(suspect, test=test)), self.model, trim=False)
        return QuadraticTest(self.model, form.values, form.law)
