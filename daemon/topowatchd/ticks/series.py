"""The one way from samples to ticks, for collectors, Prometheus and files alike. Loads its kernels on first use."""

from typing import NamedTuple

import numpy as np

from topowatch.numerics.arrays import Doubles, Ints
from topowatchd.formats.samples import IDENTITY, RESPELLED, Samples
from topowatchd.state import State
from topowatchd.ticks.grid import MEMORY

POLLED_TOO_FAST = "is polled faster than it refreshes its counters"
_COLUMNS = {"last": 5, "rates": 8, "heard": 2}
"""What is kept for each series, by `counters`, `retiming` and `sums`."""
_CLOCK_COLUMNS = 15
_NEVER = -1e18
_NO_RESTS = np.empty(0)


class Closed(NamedTuple):
    values: Doubles
    """Ticks by slots."""
    conflicts: int
    """Samples that contradict another of the same series and time."""
    conflict: tuple[int, int]
    """The row and column of one."""


class SeriesTable:
    """Remembers what it takes to turn each live series' next sample into a value."""

    def __init__(self, period: float) -> None:
        self._period = period
        self.series = np.empty(0, IDENTITY)
        self._state = {name: np.empty((0, columns)) for name, columns in _COLUMNS.items()}
        self._readers, self._clocks = np.empty(0, np.uint32), np.empty((0, _CLOCK_COLUMNS))
        self._arrange(self.series, self._state)

    def __len__(self) -> int:
        return len(self.series)

    def live(self, now: float) -> int:
        """How many series have had a sample of late."""
        return int(np.count_nonzero(self._state["heard"][:, 0] >= now - MEMORY / 4))

    def numbers(self, identities: Samples, now: float = -np.inf) -> Ints:
        """The row of each series, until the next call. New ones are added, and those long silent by tick `now` go."""
        keys = identities["series"]
        at = np.searchsorted(self._keys, keys)
        new = self._keys[np.minimum(at, len(self) - 1)] != keys if len(self) else np.ones(len(keys), bool)
        if not new.any():
            return self._adopt(identities, self._by_key[at])
        fresh = identities[list(IDENTITY.names or ())][new][np.unique(keys[new], return_index=True)[1]]
        kept = (self._state["heard"][:, 0] >= now - MEMORY) | np.isin(self.series["series"], keys)
        state = {
            name: np.vstack([rows[kept], _unheard(len(fresh), rows.shape[1])]) for name, rows in self._state.items()
        }
        self._arrange(np.concatenate([self.series[kept], fresh.astype(IDENTITY)]), state)
        return self.numbers(identities)

    def _adopt(self, identities: Samples, rows: Ints) -> Ints:
        """After an upgrade or a change of config, a series is what its latest sample says."""
        if all(np.array_equal(self.series[column][rows], identities[column]) for column in ("reader", "counter")):
            return rows
        for column in IDENTITY.names or ():
            self.series[column][rows] = identities[column]
        self._arrange(self.series, self._state)
        return self._by_key[np.searchsorted(self._keys, identities["series"])]

    def _arrange(self, series: Samples, state: dict[str, Doubles]) -> None:
        order = np.lexsort([series[column] for column in ("series", "reader", "part", "slot")])
        self.series, self._state = series[order], {name: rows[order] for name, rows in state.items()}
        self._by_key = np.argsort(self.series["series"]).astype(np.intp)
        self._keys = self.series["series"][self._by_key]
        self._counter, self._factors = self.series["counter"] > 0, self.series["factor"].astype(float)
        self._slots, self._parts = (self.series[column].astype(np.intp) for column in ("slot", "part"))

        counters = np.flatnonzero(self._counter)
        own = self.series["reader"][counters] & ~np.uint32(RESPELLED)
        readers, counts = np.unique(own, return_counts=True)
        clocks = _unheard(len(readers), _CLOCK_COLUMNS)
        clocks[np.isin(readers, self._readers)] = self._clocks[np.isin(self._readers, readers)]
        self._readers, self._clocks = readers, clocks
        self._members = counters[np.lexsort([self.series["series"][counters], own])]
        self._starts = np.append(0, np.cumsum(counts))

    def close_samples(self, samples: Samples, ticks: range, slots: int) -> tuple[Closed, Samples]:
        """Takes samples in any order. Also returns those that belong to later ticks."""
        samples = samples.take(np.lexsort((samples["value"], samples["time"])))
        numbers, values = self.numbers(samples, ticks.start), samples["value"][:, None].copy()
        rows = (np.arange(len(samples)), samples["time"].copy(), values)
        return self.close(numbers, rows, ticks, slots, samples["rest"].copy()), samples[~np.isnan(values[:, 0])]

    def close(
        self,
        numbers: Ints,
        rows: tuple[Ints, Doubles, Doubles],
        ticks: range,
        slots: int,
        rests: Doubles = _NO_RESTS,
    ) -> Closed:
        """`rows` are first columns, times and values, as `counters.add_up` takes and leaves them."""
        from topowatchd.ticks import counters, retiming, sums

        state, period, first = self._state, self._period, ticks.start
        amounts, weights = np.empty((len(ticks), len(self))), np.full((len(ticks), len(self)), np.nan)
        conflicts, row, column = counters.add_up(
            *rows, rests, numbers, self._counter, state["last"], period, first, amounts, weights
        )
        if len(self._members):
            retiming.retime(amounts, weights, self._members, self._starts, state["rates"], self._clocks, period, first)
        values = np.full((len(ticks), slots), np.nan)
        sums.add_parts(amounts, weights, self._slots, self._parts, self._factors, state["heard"], first, values)
        return Closed(values, conflicts, (row, column))

    def coarse_devices(self, now: float) -> dict[int, str]:
        """The devices whose counters cannot keep up with the polling, each with how that shows."""
        if not len(self._readers):
            return {}
        from topowatchd.ticks.retiming import ACTIVE, OFTEN_STALE, SEEN, STALE

        clocks, found = self._clocks, {}
        coarse = (clocks[:, SEEN] >= now - MEMORY) & ((clocks[:, STALE] > OFTEN_STALE) | (clocks[:, ACTIVE] > 0))
        for reader in np.flatnonzero(coarse).tolist():
            stale = clocks[reader, STALE] > OFTEN_STALE
            device = int(self.series["device"][self._members[self._starts[reader]]])
            found[device] = "its counters often stand still" if stale else "its readings are older than their times"
        return found

    def resume(self, last: Samples, ticks: Doubles, rates: Doubles) -> None:
        """Begin from each series' last sample, its tick, and the rate that led to it."""
        rows = self.numbers(last)
        self._state["last"][rows] = np.column_stack([last["time"], ticks, last["value"], last["rest"], rates])
        self._state["heard"][rows, 0] = ticks

    def export_state(self) -> State:
        state: State = {
            "series": self.series.view(np.uint8),
            "readers": self._readers,
            "clocks": self._clocks,
            **self._state,
        }
        return {name: array.copy() for name, array in state.items()}

    def restore_state(self, state: State, slots: Ints, devices: Ints) -> None:
        """`slots` and `devices` give the present number of each exported one."""
        series = state["series"].copy().view(IDENTITY)
        series["slot"], series["device"] = slots[series["slot"]], devices[series["device"]]
        self._readers, self._clocks, kept = state["readers"].copy(), state["clocks"].copy(), series["slot"] >= 0
        self._arrange(series[kept], {name: state[name][kept] for name in _COLUMNS})


def _unheard(rows: int, columns: int) -> Doubles:
    """Each kind of state begins with a time or a tick, and is set up by the first sample after a long silence."""
    state = np.zeros((rows, columns))
    state[:, : 2 if columns == _COLUMNS["last"] else 1] = _NEVER
    return state
