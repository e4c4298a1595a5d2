"""How soon a monitor's path tests will see an incident, and what no test can see.

Only the nodes of an incident are simulated, against the thresholds and path prices of the configured tests, so a
forecast takes about as long on any graph.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from math import expm1, inf, nan
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.signal import lfilter

from topowatch.baseline.learned import Learned
from topowatch.baseline.timing import BLOCK
from topowatch.budget.shares import split_budget
from topowatch.correlation.pairs import LAG
from topowatch.correlation.scoring import MEMORY
from topowatch.detectors import scans_of
from topowatch.graph.network import Network
from topowatch.numerics.arrays import Floats, Ints
from topowatch.options import DEFAULT_DETECTORS, DetectorOptions, checked_detectors
from topowatch.path.bounds import bound_for
from topowatch.path.options import PathScan
from topowatch.path.snapshot_scan import SnapshotScan
from topowatch.path.windowed import WindowedPathScan
from topowatch.planning.trials import Looks, Trials
from topowatch.search.options import LONGEST_PATH, PathOptions
from topowatch.search.tails import normal_tail

if TYPE_CHECKING:
    import networkx as nx

_TRIALS = 128
_PHASES = 64
"""Incidents start at this many different ticks, so that they meet each window's looks at every phase."""


class _Planned(NamedTuple):
    options: PathOptions
    scan: WindowedPathScan | SnapshotScan
    floors: Floats


class Plan:
    """Takes a `Monitor`'s arguments. Incidents are the paper's, on white noise, where thresholds stay at their floors.

    >>> import networkx as nx
    >>> plan = Plan(nx.cycle_graph(100), 10_000)
    >>> plan.delay(nodes=8, psi=0.5) < plan.delay(nodes=8, psi=0.2) < plan.delay(nodes=8, psi=0.01)
    True
    """

    def __init__(
        self,
        graph: "nx.Graph[Any]",
        false_alarm_every: float = 10_000,
        *,
        detectors: Sequence[str | DetectorOptions] = DEFAULT_DETECTORS,
        baseline: str = "learned",
        on_links: bool = False,
    ) -> None:
        if not 0 < false_alarm_every < inf:
            raise ValueError(f"false_alarm_every must be a positive number, not {false_alarm_every!r}")
        network, self._learned = Network(graph), baseline == "learned"
        chosen = checked_detectors(network, detectors, baseline, on_links)
        scans = [(options, scans_of(network, options, self._learned, false_alarm_every)) for options in chosen]
        self._planned = [
            _Planned(watch.options, watch.scan, watch.thresholds.floors)
            for watch in split_budget(scans, 1 / false_alarm_every, self._learned, lambda: False)
            if isinstance(watch.scan, WindowedPathScan | SnapshotScan) and isinstance(watch.options, PathOptions)
        ]
        if not self._planned:
            raise ValueError("there is no path test among the detectors, so there is nothing to plan")
        window = max(test.window for planned in self._planned for test in planned.scan.tests)
        self.horizon = max(2 * window, 256)
        """The longest delay that is forecast, in ticks."""
        self._level = min(self.horizon / false_alarm_every, 0.5)
        self._history = max(window, int(MEMORY) * self._learned) // _PHASES * _PHASES + _PHASES

    @cached_property
    def lengths(self) -> list[int]:
        """A few lengths of path, in nodes, that span what the tests search."""
        options = self._planned[0].options
        if len(options.routes):
            lengths = np.unique([len(route) for route in options.routes])
            return sorted({int(length) for length in np.quantile(lengths, [0, 1 / 3, 2 / 3, 1], method="nearest")})
        longest = self._planned[0].scan.paths.longest
        return sorted({max(round(longest * third / 3), options.shortest) for third in range(4)})

    @cached_property
    def correlations(self) -> list[float]:
        """A few correlations that span what the tests can see."""
        windowed = any(isinstance(planned.options, PathScan) for planned in self._planned)
        sizes = [0.1, 0.15, 0.2, 0.3, 0.5, 0.8] if windowed else [0.99, 0.999, 0.9999, 0.99999]
        return [self._planned[0].options.signs[0] * size for size in sizes]

    def hidden_below(self, nodes: int) -> float:
        """The correlation below which no test within the budget finds half of the incidents by `horizon`.

        NaN if there is no such path.
        """
        bounds = (bound_for(planned.scan.paths, _checked(nodes)) for planned in self._planned)
        return next((bound.hidden_below(self.horizon, self._level) for bound in bounds if bound), nan)

    def delay(self, nodes: int, psi: float) -> float:
        """The median ticks from onset to alarm: infinite beyond `horizon`, and NaN if there is no such path."""
        return self.delays(nodes, [psi])[0]

    def delays(self, nodes: int, correlations: Sequence[float]) -> list[float]:
        """`delay` for each of several correlations, on the same paths and noise."""
        if not all(-1 < psi < 1 for psi in correlations):
            raise ValueError(f"a correlation must be between -1 and 1, not {max(correlations, key=abs)!r}")
        rng = np.random.default_rng(0)
        samples = (planned.scan.paths.sample(_checked(nodes), _TRIALS, rng) for planned in self._planned)
        if (paths := next((sample for sample in samples if len(sample)), None)) is None:
            return [nan] * len(correlations)
        paths = np.resize(paths, (_TRIALS, nodes))
        onsets, medians = self._history + np.arange(_TRIALS) % _PHASES, []
        trials = [Trials(planned.scan.paths, paths, onsets) for planned in self._planned]
        noise = rng.standard_normal((self._history + _PHASES + self.horizon, nodes, _TRIALS), np.float32)
        for psi in correlations:
            local, steady = self._errors(_with_incidents(noise, onsets, psi))
            first = np.full(_TRIALS, inf)
            for planned, trial in zip(self._planned, trials, strict=True):
                for looks in self._looks(planned, local, steady, 1.0 if psi >= 0 else -1.0):
                    trial.shorten(first, looks)
            median = float(np.median(first))
            medians.append(median if median <= self.horizon else inf)
        return medians

    def _errors(self, signal: Floats) -> tuple[Floats, Floats]:
        if not self._learned:
            return signal, signal
        rows = signal.reshape(len(signal), -1)
        local, steady = Learned(rows.shape[1], None, 0.0).errors(rows, len(rows))
        return np.nan_to_num(local).reshape(signal.shape), np.nan_to_num(steady).reshape(signal.shape)

    def _looks(self, planned: _Planned, local: Floats, steady: Floats, sign: float) -> Iterator[Looks]:
        options, scan, floors = planned
        if isinstance(scan, SnapshotScan):
            rows = steady[self._history :]
            ticks = self._history + 1 + np.arange(len(rows))
            for statistic, floor in zip(scan.statistics, floors, strict=True):
                if statistic.sign == sign:
                    yield Looks(ticks, statistic.scores(rows[:, :-1], rows[:, 1:]), statistic.tail, floor)
            return
        assert isinstance(options, PathScan)
        blocks = local.reshape(-1, BLOCK, *local.shape[1:])
        products, squares = _running(blocks[:, :, :-1], blocks[:, :, 1:]), _running(blocks, blocks)
        memory = float(MEMORY)
        usual = lfilter([1 / memory], [1, BLOCK / memory - 1], np.diff(products, axis=0), axis=0)
        for number, (test, floor) in enumerate(zip(scan.tests, floors, strict=True)):
            if options.signs[number % len(options.signs)] != sign:
                continue
            ticks = np.arange((self._history // test.stride + 1) * test.stride, len(local) + 1, test.stride)
            stops, starts = ticks // BLOCK, (ticks - test.window) // BLOCK
            energy, samples = squares[stops] - squares[starts], test.window - 1.5
            change = (products[stops] - products[starts]) / np.sqrt(energy[:, :-1] * energy[:, 1:])
            if self._learned:
                # Scores are scaled to their null spread, and a long window shares ticks with what is usual.
                change -= usual[stops - LAG // BLOCK - 1]
                shared = -expm1(-max(test.window - LAG, 0) / memory)
                samples /= 1 + samples / (2 * memory) - 2 * shared
            scores = sign * np.sign(change) * np.sqrt(-samples * np.log1p(-np.minimum(change**2, 0.99)))
            scores[np.abs(change) < options.least_change] = 0
            yield Looks(ticks, scores, normal_tail(scan.paths.longest), floor)


def _checked(nodes: int) -> int:
    if not 2 <= nodes <= LONGEST_PATH:
        raise ValueError(f"a path has from 2 to {LONGEST_PATH} nodes, not {nodes}")
    return nodes


def _with_incidents(noise: Floats, onsets: Ints, psi: float) -> Floats:
    signal, first = noise.copy(), onsets.min()
    strength = np.float32(psi) * (np.arange(first, len(noise))[:, None] >= onsets)
    rest = np.sqrt(1 - strength**2)
    for node in range(1, noise.shape[1]):
        signal[first:, node] = strength * signal[first:, node - 1] + rest * noise[first:, node]
    return signal


def _running(a: Floats, b: Floats) -> Floats:
    """Row k holds the sums of a x b over the first k blocks."""
    sums = np.einsum("ktnr,ktnr->knr", a, b)
    return np.concatenate([np.zeros_like(sums[:1]), sums.cumsum(axis=0)])
