"""Signal models. Each starts from white noise w, one value per node per tick.

path       x = w, the null of the path paper.
subgraph   x = H w, the null of the subgraph paper, with the low-pass filter H = (I - 0.8 L / c)^3,
           where L is the Laplacian and c is two more than its largest eigenvalue.
traffic    H w with heavy tails and memory, on a daily cycle, at levels from 1e6 to 1e9.

A path incident makes the path's values an AR(1) chain. A link incident changes the L in H.
"""

from collections.abc import Iterable
from itertools import pairwise
from typing import Literal, get_args

import networkx as nx
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import eigsh

from topowatchd.simulation.incidents import Incident

Model = Literal["traffic", "path", "subgraph"]
MODELS: tuple[Model, ...] = get_args(Model)
Rows = NDArray[np.float64]

SMOOTHING = 0.8
FILTER_DEGREE = 3
TAIL_FREEDOM = 8
MEMORY = 0.6
NOISE_SHARE = 0.05
DAILY_SWING = 0.4
DAY = 86_400


class Simulator:
    """An endless signal on `graph`, whose columns follow `graph.nodes`.

    `incidents` come in order of their start and may go on for ever. How the signal is cut into
    calls changes no value.
    """

    def __init__(
        self,
        graph: "nx.Graph[str]",
        model: Model = "traffic",
        incidents: Iterable[Incident] = (),
        *,
        period: float = 10.0,
        seed: int = 0,
    ) -> None:
        self.tick = 0
        self._model, self._period = model, period
        self._column = {node: column for column, node in enumerate(graph)}
        self._rng = np.random.default_rng(seed)
        self._incidents = iter(incidents)
        self._drawn: list[Incident] = []
        self._adjacency = nx.to_scipy_sparse_array(graph, dtype=np.dtype(float), format="csr")
        self._laplacian = sparse.diags_array(self._adjacency.sum(axis=1), format="csr") - self._adjacency
        # Adding a link raises the largest eigenvalue by at most 2, so H stays invertible.
        self._step = SMOOTHING / (self._largest_eigenvalue() + 2)
        self._level = 10 ** self._rng.uniform(6, 9, len(graph))
        self._phase = self._rng.uniform(0, 0.5, len(graph))
        self._memory = np.zeros(len(graph))

    def take(self, ticks: int) -> Rows:
        """The next `ticks` rows."""
        first, self.tick = self.tick, self.tick + ticks
        incidents = self._incidents_between(first, self.tick)
        changes = {row for incident in incidents for row in (incident.start, incident.stop) if first < row < self.tick}
        rows = np.empty((ticks, len(self._column)))
        for start, stop in pairwise(sorted({first, self.tick} | changes)):
            active = [incident for incident in incidents if incident.start <= start < incident.stop]
            rows[start - first : stop - first] = self._shocks(stop - start, active)
        return self._as_traffic(rows, first) if self._model == "traffic" else rows

    def _largest_eigenvalue(self) -> float:
        if not self._adjacency.nnz:
            return 0.0
        guess = self._rng.standard_normal(len(self._column))
        return float(eigsh(self._laplacian, k=1, v0=guess, tol=1e-3, return_eigenvectors=False)[0])

    def _incidents_between(self, start: int, stop: int) -> list[Incident]:
        while (not self._drawn or self._drawn[-1].start < stop) and (incident := next(self._incidents, None)):
            self._drawn.append(incident)
        self._drawn = [incident for incident in self._drawn if incident.stop > start]
        return self._drawn

    def _shocks(self, ticks: int, incidents: list[Incident]) -> Rows:
        shape = ticks, len(self._column)
        heavy = self._model == "traffic"
        shocks = self._rng.standard_t(TAIL_FREEDOM, shape) if heavy else self._rng.standard_normal(shape)
        if self._model != "path":
            laplacian = sum((self._link_change(link) for link in incidents if link.kind != "path"), self._laplacian)
            for _ in range(FILTER_DEGREE):
                shocks = shocks - self._step * (laplacian @ shocks.T).T
        for path in (incident for incident in incidents if incident.kind == "path"):
            own_share = np.sqrt(1 - path.correlation**2)
            for before, node in pairwise(self._column[node] for node in path.nodes):
                shocks[:, node] = path.correlation * shocks[:, before] + own_share * shocks[:, node]
        return shocks

    def _link_change(self, link: Incident) -> "sparse.csr_array[np.float64, tuple[int, int]]":
        """What the incident adds to the Laplacian."""
        a, b = (self._column[node] for node in link.nodes)
        weight = 1.0 if link.kind == "link added" else -float(self._adjacency[a, b])
        entries = weight * np.array([1.0, 1.0, -1.0, -1.0])
        return sparse.csr_array((entries, ([a, b, a, b], [a, b, b, a])), shape=self._laplacian.shape)

    def _as_traffic(self, shocks: Rows, first: int) -> Rows:
        for row in shocks:
            self._memory = MEMORY * self._memory + row
            row[:] = self._memory
        days = np.arange(first, first + len(shocks))[:, None] * self._period / DAY
        traffic: Rows = self._level * np.exp(
            DAILY_SWING * np.sin(2 * np.pi * days + self._phase) + NOISE_SHARE * shocks
        )
        return traffic
