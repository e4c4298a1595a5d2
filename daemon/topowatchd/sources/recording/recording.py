"""A recording, whatever its shape, as rows in time order with a column for each node."""

import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from topowatch.numerics.arrays import Doubles
from topowatchd.errors import InputError
from topowatchd.sources.recording.delimited import DelimitedTable
from topowatchd.sources.recording.naming import Naming
from topowatchd.sources.recording.options import TableOptions
from topowatchd.sources.recording.range_query import RangeQuery
from topowatchd.sources.recording.spill import Conflict, Grid, Spill
from topowatchd.text.files import open_text
from topowatchd.text.names import list_names
from topowatchd.text.times import format_duration, format_time
from topowatchd.ticks.counters import increases
from topowatchd.topology.model import Topology

_ROUND_PERIODS = np.array([0.1, 0.2, 0.25, 0.5, 1, 2, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1800, 3600, 86_400])


@contextmanager
def open_recording(
    path: Path,
    topology: Topology,
    options: TableOptions | None = None,
    period: float | None = None,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Iterator["Recording"]:
    """Read the whole file first, so that a fault in its last line is found before its first is used."""
    options = options or TableOptions()
    naming = Naming(topology, options.node)
    with tempfile.TemporaryFile() as scratch:
        with open_text(path) as (file, share_read):
            opening = file.read(1000)
            try:
                table = (
                    RangeQuery(path, file, opening, naming)
                    if re.match(r'\s*(\[\s*[{\]]|\{\s*"\w+"\s*:)', opening)
                    else DelimitedTable(path, file, opening, naming, options)
                )
                spill = table.load(scratch, lambda: on_progress(share_read()))
            except UnicodeDecodeError:
                raise
            except ValueError as error:
                raise InputError(f"{path}: {error}") from None
        if not spill.series:
            raise InputError(f"{path}: no rows of data below the header")
        yield Recording(path, spill, table.names, naming, options.kind, period, table.notes)


class Recording:
    """Iterate for batches of times and values. `notes` says what the user should know about the reading."""

    def __init__(
        self,
        path: Path,
        spill: Spill,
        names: list[str],
        naming: Naming,
        kind: str | None,
        period: float | None,
        notes: list[str],
    ) -> None:
        self._path, self._spill, self._names, self._slots = path, spill, names, naming.slots
        self.notes = notes
        self.progress = 0.0
        slots = np.array([naming.slot(name) for name in names])
        self._used = np.flatnonzero(slots >= 0)
        self._used_slots = slots[self._used]
        self._check_names([name for name, slot in zip(names, slots, strict=True) if slot < 0])

        step = _usual_step(np.concatenate(spill.steps))
        if period is None and step is None:
            raise InputError(f"{path}: one row does not show the period; give more rows, or the period")
        self.period = period or step or 0.0
        if step and not 0.8 < step / self.period < 1.25:
            effect = "values within a tick are averaged" if step < self.period else "ticks between them are empty"
            notes.append(f"rows are {format_duration(step)} apart, not {format_duration(self.period)}: {effect}")
        turn = np.exp(2j * np.pi * (spill.some_times / self.period % 1)).mean()
        self._grid = Grid(self.period, float(np.angle(turn)) / (2 * np.pi) if abs(turn) > 0.5 else 0.0)

        self._counters = kind == "counter"
        if kind is None and _only_rises(next(self._batches())[1][:, self._used]):
            self._counters = True
            notes.append("the values only rise, so they are read as counters and turned into rates; see --kind")
        self.progress = 0.0

    def _check_names(self, unknown: list[str]) -> None:
        slots = self._slots
        given = np.full(len(slots), np.nan)
        given[self._used_slots] = 0
        absent = [slots.names[column] for column in np.flatnonzero(np.isnan(slots.to_nodes(given)))]
        free = [name for name, value in zip(slots.names, given, strict=True) if value != 0]
        if not len(self._used):
            raise InputError(f"{self._path}: none of its names is in the topology: {list_names(unknown, free)}")
        if (repeated := np.flatnonzero(np.bincount(self._used_slots) > 1)).size:
            name = slots.names[repeated[0]]
            raise InputError(f"{self._path}: several series belong to {name!r}; keep one, or export their sum")
        if unknown:
            self.notes.append(f"not in the topology, so left out: {list_names(unknown, free)}")
        if absent:
            self.notes.append(f"nodes without data: {list_names(absent)}")

    def _batches(self) -> Iterator[tuple[Doubles, Doubles]]:
        try:
            for times, values, share in self._spill.batches(self._grid):
                self.progress = share
                yield times, values
        except Conflict as conflict:
            where = ", lines {} and {}".format(*conflict.lines) if conflict.lines[0] else ""
            raise InputError(
                f"{self._path}{where}: {self._names[conflict.series]!r} has two values at {format_time(conflict.time)};"
                " keep one metric, export times with their seconds, or, if summer time ended then, pass --timezone"
            ) from None

    def __iter__(self) -> Iterator[tuple[Doubles, Doubles]]:
        rates = _Rates(self.period) if self._counters else None
        in_order = np.array_equal(self._used_slots, np.arange(len(self._slots))) and self._spill.series == len(
            self._slots
        )
        for times, values in self._batches():
            if not in_order:
                stored, values = values, np.full((len(times), len(self._slots)), np.nan)
                values[:, self._used_slots] = stored[:, self._used]
            yield times, self._slots.to_nodes(rates.of(times, values) if rates else values)


class _Rates:
    """Turns successive batches of counters into rates."""

    def __init__(self, period: float) -> None:
        self._period = period
        self._before: tuple[Doubles, Doubles] | None = None

    def of(self, times: Doubles, counters: Doubles) -> Doubles:
        count = len(times)
        if self._before is not None:
            times, counters = np.append(self._before[0], times), np.vstack([self._before[1], counters])
        self._before = (times[-2:], counters[-2:])  # two rows give the rate by which a wrap is judged
        whole = np.floor(np.clip(np.nan_to_num(counters), 0, np.nextafter(2.0**64, 0)))
        seconds = np.diff(times, prepend=np.nan)[:, None]
        seconds[seconds > 1.5 * self._period] = np.nan
        increase, _ = increases(whole.astype(np.uint64), counters - whole, seconds, np.full(1, np.nan))
        rates: Doubles = (increase / seconds)[-count:]
        return rates


def _only_rises(values: Doubles) -> bool:
    steps = np.diff(values, axis=0)
    rises, falls = int((steps > 0).sum()), int((steps < 0).sum())
    return len(steps) >= 7 and rises >= 200 and falls < rises / 10


def _usual_step(steps: Doubles) -> float | None:
    """The period that the times suggest: their commonest step or, if they jitter, a round one near the median."""
    steps = np.round(steps[steps >= 0.0005], 3)
    if not len(steps):
        return None
    distinct, counts = np.unique(steps, return_counts=True)
    commonest = float(distinct[counts.argmax()])
    if counts.max() > 0.8 * counts[np.abs(distinct / commonest - 1) < 0.4].sum() and counts.max() > len(steps) / 4:
        return commonest
    median = float(np.median(steps))
    nearest = float(_ROUND_PERIODS[np.abs(_ROUND_PERIODS - median).argmin()])
    return nearest if abs(nearest / median - 1) < 0.1 else float(f"{median:.2g}")
