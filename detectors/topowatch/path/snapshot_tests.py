"""The paper's tests as plain functions of one snapshot, which is standard normal white noise under the null."""

from collections.abc import Hashable
from dataclasses import dataclass
from math import exp, log
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from topowatch.graph.network import Network
from topowatch.path.options import LikelihoodRatio, LongestRun, PairCount, SnapshotOptions
from topowatch.path.statistics import chance_of_close, path_class, statistics

if TYPE_CHECKING:
    import networkx as nx

_LARGEST = 1e15
"""Squares of anything smaller stay finite in a link's score."""


@dataclass(frozen=True, slots=True)
class PathResult:
    """A test's verdict, with the strongest path that it saw. The path is empty if none stands out at all."""

    rejected: bool
    p_value: float
    """An upper bound that has paid for all paths, lengths, signs and parameters."""
    path: tuple[Hashable, ...]
    statistic: float
    """The path's close pairs, the links in its run, or its log likelihood ratio."""
    parameter: float
    """The t or psi that saw it."""
    sign: int
    capped: bool
    """The search reached its work cap. The level still holds, but a stronger path may exist."""


class SnapshotTest:
    """One test on one graph, set up once for many snapshots. Columns follow `graph.nodes`; NaN is missing."""

    def __init__(self, graph: "nx.Graph[Any]", options: SnapshotOptions, level: float = 0.05) -> None:
        if not 0 < level < 1:
            raise ValueError(f"level must be between 0 and 1, not {level!r}")
        self._network, self._options, self._level = Network(graph), options, level
        options.check(self._network, learned=False)
        self._paths = path_class(self._network, options)
        self._statistics = statistics(options, self._paths)

    def __call__(self, values: ArrayLike) -> PathResult:
        network, snapshot = self._network, np.asarray(values, float)
        if snapshot.shape != (network.size,):
            raise ValueError(f"values have shape {snapshot.shape}; one snapshot of this graph has ({network.size},)")
        snapshot = np.where(np.abs(snapshot) < _LARGEST, snapshot, np.nan)
        a, b = snapshot[network.first], snapshot[network.second]
        if np.isnan(a + b).all():
            raise ValueError("no link has a value at both of its ends")
        bests = [self._paths.best(it.scores(a, b), 1.0, it.tail) for it in self._statistics]
        evidence = np.nan_to_num([best.evidence for best in bests], nan=-np.inf)
        best, chosen = bests[evidence.argmax()], self._statistics[evidence.argmax()]
        p_value = exp(min(log(len(bests)) - evidence.max(), 0))
        statistic = float(chosen.scores(*snapshot[best.hops.T]).sum(dtype=float))
        if isinstance(self._options, LongestRun):
            statistic = round(max(statistic, 0) / -log(chance_of_close(chosen.parameter)))
        reference = isinstance(self._options, PairCount) and self._options.reference
        return PathResult(
            rejected=statistic > self._paths.longest / 2 if reference else p_value <= self._level,
            p_value=p_value,
            path=tuple(network.nodes[node] for node in best.nodes),
            statistic=statistic,
            parameter=chosen.parameter,
            sign=int(chosen.sign),
            capped=any(best.capped for best in bests),
        )


def _with_grid(options: dict[str, Any], name: str) -> dict[str, Any]:
    return options | {name: tuple(np.ravel(options[name]).tolist())} if name in options else options


def pair_count_test(graph: "nx.Graph[Any]", values: ArrayLike, level: float = 0.05, **options: Any) -> PathResult:
    """Test (2), with the options of `PairCount`. With `reference` it rejects above k / 2 pairs, whatever the level.

    >>> import networkx as nx, numpy as np
    >>> values = np.random.default_rng(0).standard_normal(100)
    >>> values[20:26] = values[20]
    >>> result = pair_count_test(nx.cycle_graph(100), values)
    >>> result.rejected, sorted(result.path)
    (True, [20, 21, 22, 23, 24, 25])
    """
    return SnapshotTest(graph, PairCount(**_with_grid(options, "t")), level)(values)


def longest_run_test(graph: "nx.Graph[Any]", values: ArrayLike, level: float = 0.05, **options: Any) -> PathResult:
    """Remark 3's test, with the options of `LongestRun`."""
    return SnapshotTest(graph, LongestRun(**_with_grid(options, "t")), level)(values)


def likelihood_ratio_test(graph: "nx.Graph[Any]", values: ArrayLike, level: float = 0.05, **options: Any) -> PathResult:
    """Section 2.3's scan, with the options of `LikelihoodRatio`."""
    return SnapshotTest(graph, LikelihoodRatio(**_with_grid(options, "psi")), level)(values)
