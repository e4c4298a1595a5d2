"""Standard normal scores for how far each pair's correlation is from its usual one, on sliding windows."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from topowatch.baseline.timing import WARM_UP
from topowatch.contract.cover import Cover
from topowatch.correlation.scoring import MEMORY, drop_small, learn_spread, learn_usual, score_pairs, standardise
from topowatch.numerics.arrays import Bools, Floats, Ints, aligned
from topowatch.numerics.saved import SavedArrays, prefixed
from topowatch.numerics.windows.block import Block
from topowatch.numerics.windows.layout import LARGE, block_for, stride_for
from topowatch.numerics.windows.sums import Pairs, WindowSums

LAG = 128
"""What is usual is learned from ticks this old, so that an incident is covered before it can teach."""
_PLAIN_CORRELATION = 0.2
"""A usual correlation above this is no accident of a short history."""
_GONE = 3.5
"""In standard deviations."""


class Departure(NamedTuple):
    """Mean correlations of some pairs, over the last `span` ticks and as a rule."""

    span: int
    observed: float
    usual: float
    premature: bool
    """The correlation has faded, and was only known from the warm-up."""


class Correlations:
    """`scores[window]` holds the scores as of that window's last look, with NaN for pairs short of data.

    `covering` turns covered nodes and links into a mask of pairs. Unless `learned`, the usual correlation is 0.
    """

    def __init__(
        self,
        size: int,
        pairs: Pairs,
        block: int,
        windows: Sequence[int],
        learned: bool,
        least_change: float,
        covering: Callable[[Ints, Ints], Bools],
    ) -> None:
        count = len(pairs.keys)
        self.pairs, self.strides = pairs, {window: stride_for(window, block, size) for window in windows}
        self.scores = {window: aligned((count,), np.nan) for window in windows}
        self._sums = WindowSums(size, pairs, block, [*windows, LAG] if learned else windows)
        self._learned, self._least_change, self._covering = learned, np.float32(least_change), covering
        self._rings = [list(ring) for _, ring in groupby(sorted(windows), lambda window: block_for(window, block))]
        self._lesson = 32 if size <= LARGE else 64
        """Ticks that are learned at once."""
        self._usual = aligned((2, count), 0)
        if not learned:
            self._usual[1] = 1e20
        self._spreads = {window: aligned((4, count), 1) for window in windows if learned}
        for spread in self._spreads.values():
            spread[1], spread[2] = 0, np.nan
        self._nothing = np.zeros(count, bool)
        self._last_mask = (b"", b"", self._nothing)

    def add(self, block: Block, cover: Cover) -> list[int]:
        """Take in the block that ends before `cover.tick`, and score the windows that are due. Returns those."""
        tick = cover.tick
        self._sums.add(block, tick)
        all_due = []
        for ring in self._rings:
            if due := [window for window in ring if tick % self.strides[window] == 0]:
                all_due += due
                for window, sums in zip(due, self._sums.correlations(due, tick), strict=True):
                    self._score(window, sums, cover)
        if self._learned and tick % self._lesson == 0:
            oldest = self._sums.correlations([self._lesson], tick - LAG + self._lesson)[0]
            learn_usual(oldest, self._mask(cover, LAG), self._usual)
        if self._learned and tick % LAG == 0:
            self._forget_faded(tick)
        return all_due

    def _forget_faded(self, tick: int) -> None:
        """A correlation that came and went within a pair's warm-up was an incident, so the pair starts again."""
        usual, history = self._usual
        if len(young := np.flatnonzero((history <= WARM_UP) & (np.abs(usual) > _PLAIN_CORRELATION))):
            now, together, _ = self._sums.correlations([LAG], tick)[0][:, young]
            gone = (np.abs(now) < np.abs(usual[young]) / 3) & (np.abs(now - usual[young]) * np.sqrt(together) > _GONE)
            self._usual[:, young[gone]] = 0
            for spread in self._spreads.values():
                spread[:, young[gone]] = np.array([[1], [0], [np.nan], [1]])

    def _score(self, window: int, sums: Floats, cover: Cover) -> None:
        scores = self.scores[window]
        score_pairs(sums, self._usual, window, LAG, scores)
        if self._learned:
            self._standardise(window, cover)
        if self._least_change:
            drop_small(sums, self._usual, self._least_change, scores)

    def _standardise(self, window: int, cover: Cover) -> None:
        spread, stride = self._spreads[window], self.strides[window]
        every = max(window // 2 // stride, self._lesson // stride, 1) * stride
        if cover.tick % every == 0:
            # Squared scores of half-overlapping windows are correlated, and count for less.
            weight = 1.0 if every >= window else 4 / 3 * every / window
            memory = max(2 * float(MEMORY) / every * weight, 16.0)
            covered = self._mask(cover, window + every)
            learn_spread(self.scores[window], covered, weight, memory, spread)
        standardise(self.scores[window], spread[3], self._mask(cover, window))

    def _mask(self, cover: Cover, window: int, firm: bool = False) -> Bools:
        covered = cover.within(window, firm) if cover.regions else None
        if covered is None:
            return self._nothing
        nodes, links = covered[0].tobytes(), covered[1].tobytes()
        if (nodes, links) != self._last_mask[:2]:
            self._last_mask = (nodes, links, self._covering(*covered))
        return self._last_mask[2]

    def uncovered(self, window: int, cover: Cover, vague_falls: bool = False) -> Floats:
        """A window's scores, with NaN for covered pairs. With `vague_falls`, vague regions hide falls too."""
        scores, covered = self.scores[window], self._mask(cover, window)
        if covered is self._nothing:
            return scores
        if any(region.vague for region in cover.regions):
            covered = covered & (scores < 0) & vague_falls | self._mask(cover, window, firm=True)
        return np.where(covered, np.nan, scores)

    def departure(self, chosen: Ints, sign: float, window: int, tick: int) -> Departure:
        """Since when, within a window, the chosen pairs have most likely been off, and by how much."""
        correlations, kept = self._sums.history(chosen, window, tick)
        usual, blocks = self._usual[0, chosen], np.arange(1, len(kept) + 1)
        last = int(np.argmax(sign * (correlations - kept * usual).sum(axis=1) * np.sqrt(blocks)))
        observed = np.clip(correlations[last].sum() / max(kept[last].sum(), 1e-9), -1, 1)
        faded = abs(observed) < abs(usual.mean()) / 2 and abs(usual.mean()) > _PLAIN_CORRELATION
        premature = bool(faded and self._usual[1, chosen].max() <= WARM_UP)
        return Departure((last + 1) * window // len(blocks), float(observed), float(usual.mean()), premature)

    def relearn(self, nodes: Ints) -> None:
        if self._learned:
            covered = self._covering(nodes, np.empty((0, 2), np.int32))
            self._usual[:, covered] = 0
            for spread in self._spreads.values():
                spread[2, covered] = np.nan

    def state(self) -> SavedArrays:
        slots = prefixed("sums", self._sums.state())
        if self._learned:
            slots["usual"] = self.pairs.saved(self._usual)
        return slots | {f"spread.{window}": self.pairs.saved(spread) for window, spread in self._spreads.items()}
