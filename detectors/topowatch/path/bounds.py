"""What no test can do: lower bounds on the risk, which is the chance of a false alarm plus that of a miss.

Any prior on the class of paths gives such a bound. Here it is uniform on a list of paths, and every pair of them is
summed, each path with itself too: a sample of pairs would miss the rare large overlaps, and claim too much.
"""

from collections.abc import Hashable, Sequence
from math import expm1, inf, sqrt
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import csr_array
from scipy.special import logsumexp

from topowatch.graph.network import Network
from topowatch.numerics.arrays import Floats, Ints
from topowatch.path.options import PathScan
from topowatch.path.statistics import path_class
from topowatch.search.classes import PathClass

if TYPE_CHECKING:
    import networkx as nx

_MOST_PATHS = 20_000
_MOST_MEETINGS = 2_000_000
_MOST_ENTRIES = 1_000_000
"""In all of the matrices whose determinants make up one second moment."""


def theorem_1_exponent(psi: float) -> float:
    """The paper's lambda(psi). The theorem says nothing from |psi| = 1/9 on."""
    size = abs(psi)
    return (sqrt((1 - size) / (1 - 9 * size)) - (1 + size) / (1 - size)) / 4 if size < 1 / 9 else inf


def precision(nodes: int, psi: float) -> Floats:
    """Lemma 1: the inverse of the covariance psi^|i - j| along a path."""
    diagonal = np.full(nodes, 1 + psi**2)
    diagonal[[0, -1]] = 1
    return (np.diag(diagonal) - psi * (np.eye(nodes, k=1) + np.eye(nodes, k=-1))) / (1 - psi**2)


class LowerBound:
    """Bounds for telling white noise from an autoregressive signal on one of `paths`, which are equally long.

    >>> bound = LowerBound([range(start, start + 8) for start in range(1000)])
    >>> bound.theorem_1(0.05) < bound.second_moment(0.05) < 1
    True
    """

    def __init__(self, paths: Sequence[Sequence[Hashable]] | Ints) -> None:
        numbers: dict[Hashable, int] = {}
        rows = [[numbers.setdefault(node, len(numbers)) for node in path] for path in paths]
        if not rows or not all(len(set(row)) == len(row) == len(rows[0]) >= 2 for row in rows):
            raise ValueError("a bound needs self-avoiding paths that all have the same number of nodes, two or more")
        members = np.array(rows)
        self.paths, self.nodes = members.shape
        # How two paths meet is all that matters about them. Sums of products of random codes tell the ways apart.
        codes = np.random.default_rng(0).integers(1, 2**28, (2, self.nodes))
        starts = np.arange(self.paths + 1) * self.nodes
        left, right = (csr_array((np.tile(code, self.paths), members.ravel().copy(), starts)) for code in codes)
        meetings = (left @ right.T).tocoo()
        _, examples, counts = np.unique(meetings.data, return_index=True, return_counts=True)
        self._shares = counts / self.paths**2
        self._apart = 1 - meetings.nnz / self.paths**2
        self._members, self._examples = members, (meetings.row[examples], meetings.col[examples])

    @property
    def ways_to_meet(self) -> int:
        return len(self._shares)

    def _shared(self) -> Floats:
        """For each way to meet, 1 where node i of one path is node j of the other."""
        first, second = (self._members[rows] for rows in self._examples)
        shared: Floats = (first[:, :, None] == second[:, None, :]).astype(float)
        return shared

    def _variance(self, logs: Floats, window: int) -> float:
        """The null variance of the prior's likelihood ratio. `logs` are one snapshot's log E[L_S L_T]."""
        if window < 1:
            raise ValueError(f"a window has at least one snapshot, not {window}")
        moment = float(logsumexp(np.append(window * logs, 0), b=np.append(self._shares, self._apart)))
        return max(expm1(moment), 0) if moment < 700 else inf

    def _exact_variance(self, psi: float, window: int) -> float:
        if not -1 < psi < 1:
            raise ValueError(f"psi must be between -1 and 1, not {psi!r}")
        inverse, identity = precision(self.nodes, psi), np.eye(self.nodes)
        # It is finite if inverse(Gamma_S) + inverse(Gamma_T) - I is positive, and S = T is the worst case.
        if np.linalg.eigvalsh(2 * inverse - identity)[0] <= 0:
            return inf
        # E[L_S L_T] = det(I - K P K P')^(-1/2), with K = Gamma - I and P the nodes that are shared.
        excess, shared = np.linalg.inv(inverse) - identity, self._shared()
        _, logs = np.linalg.slogdet(identity - excess @ shared @ excess @ shared.transpose(0, 2, 1))
        return self._variance(-logs / 2, window)

    def theorem_1(self, psi: float, window: int = 1) -> float:
        """The least risk of any test on `window` independent snapshots, by Theorem 1."""
        exponent = theorem_1_exponent(psi)
        return _risk(self._variance(exponent * self._shared().sum(axis=(1, 2)), window)) if exponent < inf else 0.0

    def second_moment(self, psi: float, window: int = 1) -> float:
        """The same from section 4.2's determinants, which Theorem 1 only bounds. It is never lower."""
        return _risk(self._exact_variance(psi, window))

    def most_power(self, psi: float, window: int = 1, level: float = 0.05) -> float:
        """No test of this level finds more of the incidents: by Cauchy-Schwarz, from the same second moment."""
        if not 0 < level < 1:
            raise ValueError(f"level must be between 0 and 1, not {level!r}")
        return min(level + sqrt(level * (1 - level) * self._exact_variance(psi, window)), 1.0)

    def hidden_below(self, window: int = 1, level: float = 0.05) -> float:
        """The correlation below which no test of this level, on `window` snapshots, finds half of the incidents."""
        low, high = 0.0, 1.0
        for _halving in range(14):
            middle = (low + high) / 2
            low, high = (middle, high) if self.most_power(middle, window, level) < 0.5 else (low, middle)
        return low


def _risk(variance: float) -> float:
    """Inequality (8)."""
    return max(1 - sqrt(variance) / 2, 0.0)


def bound_for(paths: PathClass, nodes: int, seed: int = 0) -> LowerBound | None:
    """From as many random members of a class as is quick, or None if it has none of this many nodes."""
    sample = paths.sample(nodes, _MOST_PATHS, np.random.default_rng(seed))
    sample = sample[np.sort(np.unique(sample, axis=0, return_index=True)[1])]
    while len(sample):
        if np.square(np.bincount(sample.ravel())).sum() <= _MOST_MEETINGS:
            bound = LowerBound(sample)
            if bound.ways_to_meet * nodes**2 <= _MOST_ENTRIES:
                return bound
        sample = sample[: len(sample) // 2]
    return None


def lower_bound(graph: "nx.Graph[Any]", nodes: int, starts: Sequence[Hashable] = (), seed: int = 0) -> LowerBound:
    """Bounds for the paths of this many nodes in a graph, from anywhere or from `starts`."""
    paths = path_class(Network(graph), PathScan(shortest=nodes, longest=nodes, starts=tuple(starts)))
    if (bound := bound_for(paths, nodes, seed)) is None:
        raise ValueError(f"found no path of {nodes} nodes in the graph")
    return bound
