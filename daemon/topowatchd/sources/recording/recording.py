"""A recording, whatever its shape, as ticks in order."""

import math
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from topowatch.numerics.arrays import Doubles
from topowatch.wording import OCTETS
from topowatchd.errors import InputError
from topowatchd.formats.samples import IDENTITY, identity
from topowatchd.sources.recording.guesses import are_counters, usual_step
from topowatchd.sources.recording.layout import BY_INTERFACE, Table
from topowatchd.sources.recording.naming import Naming
from topowatchd.sources.recording.options import TableOptions
from topowatchd.sources.recording.range_query import RangeQuery
from topowatchd.sources.recording.spill import Rows, Spill
from topowatchd.text.files import open_bytes
from topowatchd.text.names import list_names
from topowatchd.text.times import format_duration, format_time
from topowatchd.ticks.grid import REACH
from topowatchd.ticks.series import SeriesTable
from topowatchd.topology.model import Topology
from topowatchd.topology.slots import Slots

_CELLS_AT_ONCE = 500_000
_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*[{\]]|\{\s*"\w+"\s*:)')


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
    naming = Naming(Slots(topology), options.node)
    with tempfile.TemporaryFile() as scratch:
        with open_bytes(path) as (file, share_read):
            opening, spill = file.peek(1000), Spill(scratch)
            try:
                table = (
                    RangeQuery(path, file, naming)
                    if _JSON.match(opening)
                    else Table(path, None if opening.startswith(b"PAR1") else file, naming, options)
                )
                table.load(spill, lambda: on_progress(share_read()))
            except UnicodeDecodeError:
                raise
            except (ValueError, NotImplementedError) as error:  # Arrow's own errors are of these kinds
                raise InputError(f"{path}: {error}") from None
        if not spill.series:
            raise InputError(f"{path}: no rows of data below the header")
        yield Recording(path, spill, table, naming.slots, options.kind, period)


class Recording:
    """Iterate, once, for batches of times and of values by slot. `notes` says what the user should know."""

    def __init__(
        self, path: Path, spill: Spill, table: Table | RangeQuery, slots: Slots, kind: str | None, period: float | None
    ) -> None:
        self._path, self._spill, self._series, self._by_interface = path, spill, table.series, table.by_interface
        self.slots, self.notes = slots, table.notes
        found = self._find_slots(merge=table.long)

        series, times, values = spill.sample()
        if (step := usual_step(series, times)) is None and period is None:
            raise InputError(f"{path}: one row does not show the period; give more rows, or the period")
        self.period = period or step or 0.0
        if step and not 0.8 < step / self.period < 1.25:
            effect = "values within a tick are averaged" if step < self.period else "ticks between them are empty"
            self.notes.append(f"rows are {format_duration(step)} apart, not {format_duration(self.period)}: {effect}")

        traffic = (np.array([it.role in (None, "out", "in") for it in self._series]) & (found >= 0))[series]
        counters = kind == "counter" or (kind is None and are_counters(series[traffic], values[traffic]))
        if counters and kind is None:
            self.notes.append("the values only rise, so they are read as counters and turned into rates; see --kind")
        if any(it.role in ("out", "in") for it in self._series):
            slots.unit = OCTETS if counters else "bit/s"
        self._table, self._numbers = SeriesTable(self.period), np.full(len(found), -1, np.intp)
        self._numbers[found >= 0] = self._table.numbers(self._identities(found, counters))

    @property
    def progress(self) -> float:
        return self._spill.progress

    def _find_slots(self, merge: bool) -> np.ndarray:
        """Each series' slot, or -1. With `merge`, a series may be listed under several spellings."""
        slots, series = self.slots, self._series
        found = np.array([slots.find(it.name, it.role) for it in series], np.intp)
        guessed = np.array([it.guessed for it in series])
        found[guessed & np.isin(found, found[~guessed])] = -1
        if taken := [slots.name(slot) for slot in found[guessed & (found >= 0)].tolist()]:
            self.notes.append(f"titles are matched by the names in them: {list_names(taken, limit=3)}")
        given = np.full(len(slots), np.nan)
        given[found[found >= 0]] = 0
        free = [name for name, value in zip(slots.cabled_names, given, strict=False) if value != 0]
        strangers = (it.name for it, slot in zip(series, found, strict=True) if slot < 0)
        unknown = [name for name in dict.fromkeys(strangers) if not slots.split(name)]
        if not any(slots.knows(it.name) for it in series):
            names = list_names(list(dict.fromkeys(it.name for it in series)), free)
            raise InputError(f"{self._path}: none of its names is in the topology: {names}{self._hint(unknown)}")
        seen = set()
        for it, slot in zip(series, found.tolist(), strict=True):
            if slot >= 0 and not merge and (slot, it.reader) in seen:
                cause = f"several series belong to {slots.name(slot)!r}; keep one, or export their sum"
                raise InputError(f"{self._path}: {cause}{self._hint([])}")
            seen.add((slot, it.reader))
        if unknown:
            self.notes.append(f"not in the topology, so left out: {list_names(unknown, free)}")
        self._note_absent(given)
        return found

    def _note_absent(self, given: Doubles) -> None:
        slots = self.slots
        heard = {port[1:] for port, value in zip(slots.ports, given[slots.nodes :], strict=True) if value == 0}
        if heard:
            routers = {router for router, _ in heard}
            cabled = slots.ports[: slots.cabled]
            if ports := [it.port for it in cabled if it.router in routers and it[1:] not in heard]:
                self.notes.append(f"cabled ports without data: {list_names(ports)}")
            if silent := sorted({it.router for it in cabled} - routers):
                self.notes.append(f"routers without data: {list_names(silent)}")
        elif absent := [slots.name(slot) for slot in np.flatnonzero(np.isnan(slots.to_nodes(given))).tolist()]:
            self.notes.append(f"nodes without data: {list_names(absent)}")

    def _hint(self, names: list[str]) -> str:
        ports = not self.slots.topology.circuits and any(self.slots.node(it.partition(":")[0]) >= 0 for it in names)
        return f"; {BY_INTERFACE}" if self._by_interface or ports else ""

    def _identities(self, found: np.ndarray, counters: bool) -> np.ndarray:
        slots, numbers, readers, packed = self.slots, dict[tuple[int, str], int](), dict[tuple[str, str], int](), []
        for it, slot in zip(self._series, found.tolist(), strict=True):
            if slot >= 0:
                device = slots.name(slot) if slot < slots.nodes else slots.ports[slot - slots.nodes].router
                reader = readers.setdefault((device, it.reader), len(readers))
                packed.append(
                    identity(
                        series=1 + numbers.setdefault((slot, it.reader), len(numbers)),
                        slot=slot,
                        device=reader,
                        part=0,
                        reader=reader,
                        respelled=False,
                        counter=counters and it.role != "speed",
                        factor=it.factor,
                    )
                )
        self._devices = [device for device, _ in readers]
        return np.frombuffer(b"".join(packed), IDENTITY)

    def coarse_devices(self) -> dict[str, str]:
        """After the last batch: the devices that were polled faster than they refresh their counters."""
        return {self._devices[device]: sign for device, sign in self._table.coarse_devices(-math.inf).items()}

    def __iter__(self) -> Iterator[tuple[Doubles, Doubles]]:
        height, stop = max(_CELLS_AT_ONCE // len(self._series), 2), -1
        later = self._spill.take(-math.inf)
        while len(later) or self._spill.earliest() < math.inf:
            first = stop if len(later) else max(stop, math.floor(self._spill.earliest() / self.period + 1 - REACH))
            stop = first + height
            rows = self._spill.take((stop - 1 + REACH) * self.period)
            rows = np.concatenate([later, rows]) if len(later) else rows
            values = rows["values"].copy()
            closed = self._table.close(
                self._numbers,
                (rows["first"].astype(np.intp), rows["time"].copy(), values),
                range(first, stop),
                len(self.slots),
            )
            if closed.conflicts:
                raise self._conflict(rows, *closed.conflict)
            unused = np.flatnonzero(rows["time"] >= (stop - REACH) * self.period)
            later = rows[unused]
            later["values"] = values[unused]
            later = later[~np.isnan(later["values"]).all(axis=1)]
            if len(ticks := np.flatnonzero(~np.isnan(closed.values).all(axis=1))):
                times = (first + ticks.astype(np.float64)) * self.period
                yield times, closed.values if len(ticks) == height else closed.values[ticks]

    def signals(self) -> Iterator[tuple[Doubles, Doubles]]:
        """The same by node."""
        return ((times, self.slots.to_nodes(values)) for times, values in self)

    def _conflict(self, rows: Rows, row: int, column: int) -> InputError:
        time, series = rows["time"][row], rows["first"][row] + column
        same = (rows["time"] == time) & (self._numbers[rows["first"] + column] == self._numbers[series])
        where = f", lines {rows['line'][same][0]} and {rows['line'][row]}" if rows["line"][row] else ""
        advice = "; keep one metric, export times with their seconds, or, if summer time ended then, pass --timezone"
        name = self._series[series].name
        return InputError(
            f"{self._path}{where}: {name!r} has two values at {format_time(time)}{self._hint([]) or advice}"
        )
