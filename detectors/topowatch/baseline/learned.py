"""The default baseline: each node's level, memory, cycles and tails, learned from the stream."""

import numpy as np

from topowatch.baseline.forecast import (
    COUNT,
    DRIFT,
    FAST,
    FIELDS,
    HELD,
    SETTLE,
    SLOW,
    STEP_SIZE,
    TAILS,
    WANDER,
    WANDER_FAST,
    forecast,
)
from topowatch.baseline.model import Baseline, Errors, Recent
from topowatch.baseline.timing import BLOCK, DAY, RECENT, WEEK
from topowatch.graph.network import NO_NODES
from topowatch.numerics.arrays import Floats, Ints, aligned
from topowatch.numerics.gaps import mean_of, median_of
from topowatch.numerics.saved import Saved, SavedArrays

_CYCLES = ((DAY, 96), (WEEK, 84))
"""Each cycle's length in seconds, and the most slots in its profile."""
_CYCLES_REMEMBERED = 6
_LONGEST_SHOCK = 32
"""Ticks at which most nodes are far off would correlate them all, so they give no errors, up to this many in a row."""
_LONGEST_PATH = 12
"""A shock takes more nodes than this, so that a path on a small graph is not taken for one."""
_COPY_EVERY = 64
"""Ticks. An alarm takes its nodes back to the older of two copies, made before the incident could teach."""
_COPIED = np.array([COUNT, SLOW, TAILS, STEP_SIZE, WANDER, DRIFT])
_FRESH = 16
"""What a node has learned counts for this many values once it has a new normal."""
_SPOILED = 100
"""A scale of this many times a node's median step comes from a glitch."""
_KNOWN = 128
"""Values after which a node's tails are known."""
_HEAVY = 1.25
"""A mean squared error above this, in units where normal tails give 1, marks heavy tails."""


class Learned(Baseline):
    def __init__(self, size: int, period: float | None, start: float) -> None:
        self._levels = aligned((2, size), np.nan, float)
        self._estimates = aligned((FIELDS, size), 0)
        self.wander, self.swing = self._estimates[WANDER], self._estimates[STEP_SIZE]
        self._copied_levels = np.full((2, size), np.nan)
        self._copied = np.zeros((2, len(_COPIED), size), np.float32)
        """The older copy, then the newer."""
        self._counters = np.zeros(2)
        """Ticks of shock in a row, and ticks with errors since the last copy."""
        self._held: Ints | None = None
        self._period, self._start = period or 0.0, start
        seasonal = 0 < self._period <= DAY / 4
        self._slots = np.array([min(most, round(length / self._period)) if seasonal else 0 for length, most in _CYCLES])
        self._lengths = np.array([length for length, _ in _CYCLES])
        self._profiles = aligned((int(self._slots.sum()), size), 0)
        self._rates = (self._slots * self._period / self._lengths / _CYCLES_REMEMBERED).astype(np.float32)
        self._no_seasons, self._last_slots = np.zeros((0, 4), np.int64), np.zeros(2, np.int64)

    def forecast(self, rows: Floats, tick: int, errors: Errors) -> None:
        census, seasons = np.zeros((len(rows), 2), np.int64), self._seasons(tick - len(rows), tick)
        forecast(rows, self._levels, self._estimates, self._profiles, seasons, self._rates, *errors, census)
        shock_ticks, since_copy = self._counters.tolist()
        for row, (usable, far) in enumerate(census.tolist()):
            since_copy += usable > 0
            if far > max(usable / 2, min(_LONGEST_PATH, 0.9 * usable), 3):
                shock_ticks = min(shock_ticks + 1, 2 * _LONGEST_SHOCK)
                if shock_ticks <= _LONGEST_SHOCK:
                    errors.local[row] = errors.steady[row] = np.nan
            elif usable:
                shock_ticks = max(shock_ticks - 0.25, 0)
        if since_copy >= _COPY_EVERY:
            self._copy()
        self._counters[:] = shock_ticks, since_copy % _COPY_EVERY

    def errors(self, rows: Floats, tick: int) -> Errors:
        """`forecast`, for a caller without a frame."""
        errors = Errors(*aligned((2, *rows.shape)))
        self.forecast(np.ascontiguousarray(rows, float), tick, errors)
        return errors

    def _seasons(self, start: int, stop: int) -> Ints:
        """For each tick, the rows of the daily and the weekly profile."""
        if not len(self._profiles):
            return self._no_seasons
        middles = self._start + (np.arange(start - 1, stop)[:, None] + 0.5) * self._period
        slots = (middles / self._lengths * self._slots).astype(np.int64)
        slots[0], self._last_slots[:] = self._last_slots, slots[-1]
        return np.hstack([slots[1:] % self._slots + [0, self._slots[0]], slots[1:] != slots[:-1]])

    def _copy(self) -> None:
        held = NO_NODES if self._held is None else self._held
        for copies, current in ((self._copied, self._estimates[_COPIED]), (self._copied_levels, self._levels[1])):
            kept = copies[0][..., held]
            copies[0], copies[1] = copies[1], current
            copies[0][..., held] = copies[1][..., held] = kept

    def restart_spoiled(self, recent: Recent) -> None:
        """A node's first values have nothing to bound them, so a glitch among them spoils every estimate."""
        estimates = self._estimates
        if len(young := np.flatnonzero((estimates[COUNT] > 0) & (estimates[COUNT] <= RECENT))):
            steps = np.abs(np.diff(recent(young, RECENT), axis=0))
            moving = np.count_nonzero(steps > 0, axis=0) > BLOCK
            spoiled = young[
                moving & (estimates[SLOW, young] > _SPOILED * median_of(np.where(steps > 0, steps, np.nan)))
            ]
            estimates[:HELD, spoiled], self._levels[:, spoiled] = 0, np.nan

    def hold(self, nodes: Ints, recent: Recent) -> None:
        if nodes is self._held or (self._held is not None and np.array_equal(nodes, self._held)):
            return
        was_held, self._held = np.flatnonzero(self._estimates[HELD]), nodes
        self._estimates[HELD] = 0
        self._estimates[HELD, nodes] = 1
        self._take_back(np.setdiff1d(nodes, was_held))
        self._release(np.setdiff1d(was_held, nodes), recent)

    def _take_back(self, nodes: Ints) -> None:
        """Unlearn the ticks before the alarm. A node that is too young for that keeps what it has."""
        young = nodes[self._copied[0, 0, nodes] < SETTLE]
        self._copied[0][:, young] = self._estimates[_COPIED[:, None], young]
        self._copied_levels[0, young] = self._levels[1, young]
        self._estimates[_COPIED[:, None], nodes] = self._copied[0][:, nodes]
        self._copied[1][:, nodes] = self._copied[0][:, nodes]
        self._copied_levels[1, nodes] = self._copied_levels[0, nodes]

    def _release(self, nodes: Ints, recent: Recent) -> None:
        """Drop what the forecast needed in order to follow the incident. The old level holds if it still fits."""
        estimates, now = self._estimates, mean_of(recent(nodes, BLOCK))
        leeway = estimates[WANDER, nodes]
        self._levels[1, nodes] = np.fmin(np.fmax(self._copied_levels[0, nodes], now - leeway), now + leeway)
        estimates[DRIFT, nodes] = self._copied[0, -1, nodes]
        estimates[FAST, nodes], estimates[WANDER_FAST, nodes] = estimates[SLOW, nodes], leeway

    def wild(self) -> bool:
        known = self._estimates[COUNT] >= _KNOWN
        return bool(np.count_nonzero(known & (self._estimates[TAILS] > _HEAVY)) > max(known.sum() / 4, 2))

    def relearn(self, nodes: Ints) -> None:
        self._estimates[COUNT, nodes] = np.minimum(self._estimates[COUNT, nodes], _FRESH)
        self._copied[:, 0, nodes] = 0
        self._copied_levels[:, nodes] = self._levels[0, nodes]

    def state(self) -> SavedArrays:
        return {
            "levels": Saved(self._levels, "node"),
            "estimates": Saved(self._estimates, "node"),
            "copied_levels": Saved(self._copied_levels, "node"),
            "copied_estimates": Saved(self._copied, "node"),
            "profiles": Saved(self._profiles, "node"),
            "last_slots": Saved(self._last_slots),
            "counters": Saved(self._counters),
        }
