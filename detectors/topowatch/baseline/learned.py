"""The default baseline: each node's level, memory, cycles and tails, learned from the stream."""

import numpy as np

from topowatch.baseline.forecast import COUNT, FIELDS, HELD, TAILS, forecast
from topowatch.contract.scan import BLOCK, Cover, Errors
from topowatch.numerics.arrays import Floats, Ints, aligned
from topowatch.numerics.saved import Saved, SavedArrays

DAY = 86_400
_CYCLES = ((DAY, 96), (7 * DAY, 84))
"""Each cycle's length in seconds, and the most slots in its profile."""
_CYCLES_REMEMBERED = 6
_LONGEST_SHOCK = 32
"""A network-wide shock that lasts longer than this many ticks is a change, and is tested."""


class Learned:
    """Forecast errors, with stuck nodes, filled gaps, glitches and network-wide shocks marked missing."""

    def __init__(self, size: int, period: float | None, start: float) -> None:
        self._levels = aligned((2, size), np.nan, float)
        self._state = aligned((FIELDS, size), 0)
        self._shock_ticks = np.zeros(1)
        self.missing_share = np.zeros(1)
        self._period, self._start = period or 0.0, start
        seasonal = 0 < self._period <= DAY / 4
        self._slots = np.array([min(most, round(length / self._period)) if seasonal else 0 for length, most in _CYCLES])
        self._lengths = np.array([length for length, _ in _CYCLES])
        self._profiles = aligned((int(self._slots.sum()), size), 0)
        self._rates = (self._slots * self._period / self._lengths / _CYCLES_REMEMBERED).astype(np.float32)
        self._no_seasons, self._last_slots = np.zeros((0, 4), np.int64), np.zeros(2, np.int64)
        self._local, self._steady = aligned((2, BLOCK, size))

    def errors(self, rows: Floats, cover: Cover) -> Errors:
        held = cover.within(len(rows))
        if held is not None:
            self._state[HELD, held[0]] = 1
        local, steady, census = self._local[: len(rows)], self._steady[: len(rows)], np.zeros((len(rows), 2), np.int64)
        seasons = self._seasons(cover.tick - len(rows), cover.tick)
        forecast(rows, self._levels, self._state, self._profiles, seasons, self._rates, local, steady, census)
        if held is not None:
            self._state[HELD] = 0

        shock_ticks, all_usable = self._shock_ticks.item(), 0
        for tick, (usable, far) in enumerate(census.tolist()):
            all_usable += usable
            # More nodes than the longest path, so that a path on a small graph is not taken for a shock.
            if far > max(usable / 2, min(12, 0.9 * usable), 3):
                shock_ticks = min(shock_ticks + 1, 2 * _LONGEST_SHOCK)
                if shock_ticks <= _LONGEST_SHOCK:
                    local[tick] = steady[tick] = np.nan
            elif usable:
                shock_ticks = max(shock_ticks - 0.25, 0)
        self._shock_ticks[0], self.missing_share[0] = shock_ticks, 1 - all_usable / rows.size
        return Errors(local, steady)

    def _seasons(self, start: int, stop: int) -> Ints:
        """For each tick, the rows of the daily and the weekly profile."""
        if not len(self._profiles):
            return self._no_seasons
        middles = self._start + (np.arange(start - 1, stop)[:, None] + 0.5) * self._period
        slots = (middles / self._lengths * self._slots).astype(np.int64)
        slots[0], self._last_slots[:] = self._last_slots, slots[-1]
        return np.hstack([slots[1:] % self._slots + [0, self._slots[0]], slots[1:] != slots[:-1]])

    def wild(self) -> bool:
        """Whether so many nodes have heavy tails that the stream is plainly not the papers' null."""
        settled = self._state[COUNT] >= 128
        return bool(np.count_nonzero(settled & (self._state[TAILS] > 1.25)) > max(settled.sum() / 4, 2))

    def relearn(self, nodes: Ints) -> None:
        self._state[COUNT, nodes] = np.minimum(self._state[COUNT, nodes], 16)

    def state(self) -> SavedArrays:
        return {
            "levels": Saved(self._levels, "node"),
            "estimates": Saved(self._state, "node"),
            "profiles": Saved(self._profiles, "node"),
            "last_slots": Saved(self._last_slots),
            "shock_ticks": Saved(self._shock_ticks),
        }
