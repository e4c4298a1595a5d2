"""The blind test, equation (9): T(x) = |R^-1 x|^2 / 2, summed over a window, two-sided.

It needs no suspect, and sees large changes of structure or of variance. It has little power against one link.
"""

import numpy as np
from scipy.special import log_ndtr

from topowatch.baseline.frame import Frame
from topowatch.contract.cover import Cover
from topowatch.contract.finding import Claim, Finding, Sighting, sighting_of
from topowatch.contract.scan import Scan, Test
from topowatch.correlation.pairs import LAG
from topowatch.graph.network import NO_NODES, Network
from topowatch.numerics.arrays import Bools, Floats, Ints
from topowatch.numerics.kernels import kernel
from topowatch.numerics.saved import Saved, SavedArrays, prefixed
from topowatch.numerics.windows.layout import stride_for
from topowatch.numerics.windows.sums import Pairs, WindowSums
from topowatch.subgraph.limits import SUBGRAPH_BLOCK
from topowatch.subgraph.options import SubgraphScan
from topowatch.subgraph.whitening.blocks import Whitening, covered_nodes

_MEMORY = 2048
_MOST_NAMED = 8
_MODEL_ERROR = 0.01
"""A learned model's energy drifts by about this share, which on a large graph exceeds its sampling error."""


@kernel
def _learn_usual(sums: Floats, watched: Bools, usual: Floats) -> None:
    squares, counts, means, history = sums[0], sums[1], usual[0], usual[1]
    for node in range(len(watched)):
        kept, ticks = np.float32(watched[node]), history[node] + counts[node] * np.float32(watched[node])
        means[node] += kept * (squares[node] - counts[node] * means[node]) / max(ticks, np.float32(1))
        history[node] = min(ticks, np.float32(_MEMORY))


@kernel
def _excess(sums: Floats, watched: Bools, usual: Floats, excess: Floats) -> tuple[float, float, float, float]:
    """Writes each node's energy beyond the usual.

    Returns the total energy, its usual value, the number of values, and the variance of that usual value as a share
    of the energy's own.
    """
    squares, counts, means, history = sums[0], sums[1], usual[0], usual[1]
    seen, expected, values, variance, doubt = 0.0, 0.0, 0.0, 1e-300, 0.0
    for node in range(len(watched)):
        kept = np.float32(watched[node] & (history[node] >= 64))
        energy, count = kept * squares[node], kept * counts[node]
        excess[node] = energy - count * means[node]
        seen, expected = seen + energy, expected + count * means[node]
        part = count * means[node] * means[node]
        values, variance, doubt = (
            values + count,
            variance + part,
            doubt + part * count / (history[node] + np.float32(1)),
        )
    return seen, expected, values, doubt / variance


class BlindScan(Scan):
    name, claim = "blind", Claim.MISFIT

    def __init__(self, network: Network, whitening: Whitening, options: SubgraphScan, learned: bool) -> None:
        self._network, self._whitening, self._learned = network, whitening, learned
        self._least_change, windows = options.least_change, sorted(options.windows)
        self.tests = [
            Test(str(w), w, stride_for(w, SUBGRAPH_BLOCK, network.size), 1 / len(windows), caution=1.5) for w in windows
        ]
        self._sums = WindowSums(
            network.size, Pairs("none", NO_NODES, NO_NODES, NO_NODES), SUBGRAPH_BLOCK, [*windows, LAG]
        )
        self._usual = np.zeros((2, network.size), np.float32)
        """Each node's mean energy, and the ticks that it was learned from."""
        if not learned:
            self._usual[0], self._usual[1] = whitening.energies(), _MEMORY
        self._spreads = np.array([[1.0, 0.0, np.nan]] * len(windows))
        """For each window: the mean squared score, the looks behind it, and the score held back since the last."""
        self._tick, self._observed = 0, int(whitening.observed.sum())

    def _watched(self, cover: Cover, window: int) -> Bools:
        observed = self._whitening.observed
        return observed & ~covered_nodes(self._network, cover, window) if cover.regions else observed

    def _energy(self, test: int, watched: Bools) -> tuple[float, float, Floats]:
        """The score before any learned spread, the ratio of energy to usual, and each node's excess."""
        window, excess = self.tests[test].window, np.empty(len(watched), np.float32)
        seen, expected, samples, doubt = _excess(self._sums.energies(window, self._tick), watched, self._usual, excess)
        if samples < window * max(np.count_nonzero(watched) / 8, 1) / 3 or not expected:
            return np.nan, np.nan, excess
        ratio, law = seen / expected, self._whitening.energy_law()
        # Nodes that are missing or covered make the window worth fewer whole snapshots.
        snapshots = samples / self._observed if self._learned else expected / law.mean
        score = law.score(max(ratio, 1e-9) * snapshots * law.mean, snapshots)
        if self._learned:
            relative_variance = (law.deviation / law.mean) ** 2 / snapshots
            score /= np.sqrt(1 + doubt + _MODEL_ERROR**2 / relative_variance)
        return score, ratio, excess

    def _evidence(self, test: int, score: float, ratio: float) -> float:
        if abs(ratio - 1) < self._least_change:
            return 0.0
        return -float(log_ndtr(-abs(score) / self._spread(test)) + np.log(2))

    def _spread(self, test: int) -> float:
        return float(np.sqrt(max(self._spreads[test, 0], 1)))

    def measure(self, frame: Frame, cover: Cover) -> Floats | None:
        if not self._whitening.add(frame, cover):
            return None
        self._tick = tick = cover.tick
        if self._learned and len(self._whitening.unsettled):
            self._usual[:, self._network.around(self._network.around(self._whitening.unsettled))] = 0
        self._sums.add(self._whitening.twice, tick)
        evidence = np.full(len(self.tests), np.nan)
        for number, test in enumerate(self.tests):
            if tick % test.stride == 0:
                score, ratio, _ = self._energy(number, self._watched(cover, test.window))
                if self._learned and tick % max(test.window // 2, test.stride) == 0:
                    self._learn_spread(number, score)
                evidence[number] = self._evidence(number, score, ratio)
        if self._learned:
            oldest = self._sums.energies(SUBGRAPH_BLOCK, tick - LAG + SUBGRAPH_BLOCK)
            _learn_usual(oldest, self._watched(cover, LAG), self._usual)
        return evidence

    def _learn_spread(self, test: int, score: float) -> None:
        mean, looks, held_back = self._spreads[test]
        if score == score and held_back == held_back:
            looks = min(looks + 1, 64)
            mean += (min(held_back**2, 16 * max(mean, 1) if looks > 4 else np.inf) - mean) / looks
        self._spreads[test] = mean, looks, score

    def locate(self, test: int, frame: Frame, cover: Cover) -> Finding | None:
        window = self.tests[test].window
        score, ratio, excess = self._energy(test, self._watched(cover, window))
        if score != score:
            return None
        excess = excess * np.sign(ratio - 1)
        top = np.argsort(-excess, kind="stable")[:_MOST_NAMED]
        nodes = tuple(top[excess[top] >= min(excess[top[0]] / 3, excess[top[0]])].tolist())
        return Finding(
            claim=self.claim,
            kind="coupling",
            evidence=self._evidence(test, score, ratio),
            score=abs(score) / self._spread(test),
            span=window,
            nodes=nodes,
            observed=ratio,
            usual=1.0,
            summary=f"Nodes vary {'more' if ratio > 1 else 'less'} than their neighbours account for, "
            f"most of all {self._network.names(nodes)}.",
            detail=f"The energy that the graph leaves unexplained is {ratio:.2f} times the usual, over {window} ticks.",
        )

    def follow(self, test: int, frame: Frame, finding: Finding, age: int) -> Sighting:
        score = self._energy(test, self._whitening.observed)[0]
        return sighting_of(finding, score / self._spread(test) * (1 if finding.observed > 1 else -1))

    def relearn(self, nodes: Ints) -> None:
        if self._learned:
            self._usual[:] = 0

    def state(self) -> SavedArrays:
        learned = {"usual": Saved(self._usual, "node"), "spreads": Saved(self._spreads)}
        return self._whitening.with_state(prefixed("sums", self._sums.state()) | (learned if self._learned else {}))
