"""The most likely taps for a recording, x = D H w, and how well they fit."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from numpy.polynomial.chebyshev import chebvander
from numpy.typing import ArrayLike

from topowatch.graph.network import Network
from topowatch.numerics.arrays import Array, Bools, Floats
from topowatch.subgraph.filters.gaps import fill_gaps, solve
from topowatch.subgraph.filters.model import FilterModel
from topowatch.subgraph.filters.series import ChebyshevSeries
from topowatch.subgraph.filters.spectrum import Spectrum, extent, quadrature, spectrum_of
from topowatch.subgraph.hypothesis import ShiftName
from topowatch.subgraph.limits import DENSE_UP_TO, MOST_TAPS, SUBGRAPH_BLOCK
from topowatch.subgraph.options import SubgraphScan

if TYPE_CHECKING:
    import networkx as nx

LEAST_SNAPSHOTS = 32
_ROUNDS = 12
_WIDEST_RANGE = 300
"""Of the fitted gains. A response that dips further would make the tests hang on noise."""


@dataclass(frozen=True, slots=True)
class Fit:
    taps: tuple[float, ...]
    shift: ShiftName
    log_likelihood: float
    """Per snapshot, less that of independent nodes. It compares topologies on the same recording."""
    snapshots: int
    correlation: float
    """The root mean square of the correlation across links."""
    residual: float
    """The same after whitening. With the right model it comes down to `chance`."""
    chance: float

    @property
    def explained(self) -> float:
        """The share of the links' squared correlation, beyond chance, that the filter accounts for."""
        beyond = self.correlation**2 - self.chance**2
        return float(np.clip((self.correlation**2 - self.residual**2) / beyond, 0, 1)) if beyond > 0 else 0.0


def _most_likely_response(graph: Spectrum, signal: Spectrum, start: Floats) -> tuple[Floats, float]:
    """Minimise sum(log h) over the graph's spectrum plus sum(1 / 2 h^2) over the signal's, by Fisher scoring.

    Eigenvalues are scaled to [-1, 1], and h is a Chebyshev series. Also returns the minimum.
    """
    at_graph, at_signal, at_grid = (
        chebvander(values, len(start) - 1) for values in (graph.values, signal.values, np.linspace(-1, 1, 401))
    )

    def loss(series: Floats) -> float:
        if not (response := at_grid @ series).min() * _WIDEST_RANGE > response.max() > 0:
            return np.inf
        return float(graph.counts @ np.log(at_graph @ series) + signal.counts @ (at_signal @ series) ** -2 / 2)

    series, least = start, loss(start)
    for _step in range(300):
        scaled = at_graph / (at_graph @ series)[:, None]
        gradient = graph.counts @ scaled - (signal.counts * (at_signal @ series) ** -3) @ at_signal
        step = np.linalg.lstsq(2 * (scaled.T * graph.counts) @ scaled, gradient, rcond=1e-12)[0]
        value, size = min((loss(series - size * step), size) for size in 0.5 ** np.arange(12))
        if not value < least - 1e-10:
            break
        series, least = series - size * step, value
    return series, least


def _gain_step(model: FilterModel, blocks: list[Floats]) -> Floats:
    """A Newton step on the log of each node's gain. It is damped, since two blocks tell the curvature roughly."""

    sampled = sum(block.shape[1] for block in blocks[:2])

    def pull(block: Floats, moved: Floats) -> Floats:
        return np.asarray(np.einsum("nt,nt->n", block, model.whiten(model.whiten(moved)), dtype=float))[:, None]

    def curvature(step: Floats) -> Floats:
        return step + sum(pull(block, block * step.astype(np.float32)) for block in blocks[:2]) / sampled

    excess = sum(pull(block, block) for block in blocks) / sum(block.shape[1] for block in blocks) - 1
    step = solve(curvature, np.asarray(excess), np.ones(1), 1e-6 * model.size)[0]
    return np.asarray(np.clip(-0.7 * step[:, 0], -0.3, 0.3))


def _blocks(columns: Array) -> list[Array]:
    return np.hsplit(columns, list(range(SUBGRAPH_BLOCK, columns.shape[1], SUBGRAPH_BLOCK)))


def _link_correlation(network: Network, columns: Floats, present: Bools) -> tuple[float, float]:
    """The root mean square correlation across links, and what chance alone would make it."""
    columns, squares, chances = columns * present, [], []
    for links in np.array_split(np.arange(len(network.keys)), len(network.keys) * columns.shape[1] // 10**6 + 1):
        a, b = network.first[links], network.second[links]
        both = present[a] & present[b]
        x, y, counts = columns[a] * both, columns[b] * both, both.sum(axis=1)
        energy = np.square(x, dtype=float).sum(axis=1) * np.square(y, dtype=float).sum(axis=1)
        used = (energy > 0) & (counts >= LEAST_SNAPSHOTS / 2)
        squares += ((x * y).sum(axis=1, dtype=float)[used] ** 2 / energy[used]).tolist()
        chances += (1 / counts[used]).tolist()
    if not squares:
        raise ValueError("no two linked nodes have values at the same ticks")
    return float(np.mean(squares)) ** 0.5, float(np.mean(chances)) ** 0.5


def _usable(values: ArrayLike, size: int) -> tuple[Floats, Bools]:
    """A column for each snapshot that has a fair share of the nodes, with 0 in the gaps."""
    rows = np.asarray(values, np.float32)
    if rows.ndim != 2 or rows.shape[1] != size:
        raise ValueError(f"values have shape {rows.shape}; a graph of {size} nodes needs (snapshots, {size})")
    present = np.isfinite(rows) & (np.abs(np.nan_to_num(rows)).max(axis=0, initial=0) > 0)
    kept = present.mean(axis=1) >= 0.25
    if kept.sum() < LEAST_SNAPSHOTS:
        raise ValueError(
            f"a fit needs {LEAST_SNAPSHOTS} snapshots in which a quarter of the nodes have usable values; "
            f"there are {kept.sum()}"
        )
    columns, present = np.where(present, rows, 0)[kept].T.copy(), present[kept].T.copy()
    offsets = (
        columns.sum(axis=1, dtype=float) ** 2 > np.square(columns, dtype=float).sum(axis=1) * present.sum(axis=1) / 4
    )
    if offsets.mean() > 0.25:
        raise ValueError(
            "the model needs values around 0, and these are not; centre them, as the learned baseline does"
        )
    return columns, present


def fit_filter(
    graph: "nx.Graph[Any]",
    values: ArrayLike,
    length: int = 4,
    shift: ShiftName | None = None,
    *,
    weighted: bool = False,
    own_units: bool = True,
) -> Fit:
    """Fit `length` taps to zero-mean snapshots, shape (snapshots, n), in which NaN is missing.

    With `own_units` each node has a scale of its own, and the first tap comes out as 1. The response is positive.
    """
    if not 2 <= length <= MOST_TAPS:
        raise ValueError(f"a filter can be fitted with 2 to {MOST_TAPS} taps, not {length}")
    network = Network(graph)
    columns, present = _usable(values, network.size)
    correlation, chance = _link_correlation(network, columns, present)
    chosen = SubgraphScan(shift=shift, weighted=weighted).chosen_shift(network)
    interval = extent(chosen.matrix)
    series = ChebyshevSeries(chosen.matrix, interval)
    if network.size <= DENSE_UP_TO:
        eigenvalues, vectors = np.linalg.eigh(series.matrix.toarray())
    spectrum = spectrum_of(series.matrix, steps=40, probes=SUBGRAPH_BLOCK)

    seen, squares = present.mean(axis=1), np.square(columns, dtype=float).mean(axis=1)
    sizes = np.sqrt(np.where(seen > 0, squares, 1) / np.where(seen > 0, seen, 1))
    unit = 1.0 if own_units else float(np.sqrt(squares.sum() / seen.sum()))
    gains = 1 / sizes if own_units else np.full(network.size, 1 / unit)
    response, signal, before = np.eye(length)[0], columns * gains[:, None].astype(np.float32), np.inf
    for done in range(_ROUNDS):
        if network.size <= DENSE_UP_TO:
            measured = Spectrum(eigenvalues, np.square(vectors.T @ signal).mean(axis=1))
        else:
            measured = quadrature(series.times, signal, 40)
        response, loss = _most_likely_response(spectrum, measured, response)
        taps = Chebyshev(response, interval).convert(kind=Polynomial).coef.astype(float)
        model = FilterModel(chosen.matrix, taps.tolist())
        # Filled gaps have the model's density, not the recording's, so their part is taken out.
        loss -= seen @ np.log(gains) + ((1 - seen) @ (1 - np.log(model.precisions)) / 2 if seen.min() < 1 else 0)
        if own_units and done < 2:
            gains = np.sqrt(model.variances) / sizes
        elif own_units:
            gains *= np.exp(_gain_step(model, _blocks(signal)))
        parts = zip(_blocks(columns * gains[:, None].astype(np.float32)), _blocks(~present), strict=True)
        signal = np.hstack([fill_gaps(model, *part, seed)[0] for seed, part in enumerate(parts)])
        if done > 2 and abs(before - loss) < 2e-5 * network.size:
            break
        before = loss

    white = np.hstack([model.whiten(block) for block in _blocks(signal)])
    return Fit(
        taps=tuple((taps / taps[0] if own_units else taps * unit).tolist()),
        shift=chosen.name,
        log_likelihood=float(seen @ (np.log(sizes) + 0.5) - loss),
        snapshots=columns.shape[1],
        correlation=correlation,
        residual=_link_correlation(network, white, present)[0],
        chance=chance,
    )
