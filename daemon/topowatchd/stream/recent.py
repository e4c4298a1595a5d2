"""The latest values of every node and port. A row is written once, so a reader shares it without a copy or a lock."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from topowatch.graph.cabling import Cabling
from topowatch.numerics.arrays import Doubles
from topowatchd.stream.signals import Measure, Series, Signals, Times, Values, no_signals

_PAGES = 8
"""A tape drops its past a page at a time, so it holds up to an eighth more than it promises."""


class Page(NamedTuple):
    columns: Mapping[str, int]
    """Each page has its own, since ports turn up and topologies change."""
    times: Times
    values: Values


class Tape:
    """Holds at least the last `ticks` rows."""

    def __init__(self, ticks: int) -> None:
        self._ticks = ticks
        self._full: deque[Page] = deque()
        self._open, self._used = Page({}, np.empty(0), np.empty((0, 0), np.float32)), 0

    def append(self, columns: Mapping[str, int], times: Times, values: Doubles | Values) -> None:
        if self._used and times[0] <= self._open.times[self._used - 1]:  # The clock has been set back.
            self._full.clear()
            self._open, self._used = self._open._replace(columns={}), 0
        while len(times):
            if self._used == len(self._open.times) or columns is not self._open.columns:
                self._turn(columns)
            fits = min(len(times), len(self._open.times) - self._used)
            self._open.times[self._used : self._used + fits] = times[:fits]
            with np.errstate(over="ignore"):
                self._open.values[self._used : self._used + fits] = values[:fits]
            times, values, self._used = times[fits:], values[fits:], self._used + fits

    def _turn(self, columns: Mapping[str, int]) -> None:
        self._full = deque(self.pages())
        while sum(len(page.times) for page in list(self._full)[1:]) >= self._ticks:
            self._full.popleft()
        rows = max(self._ticks // _PAGES, 1)
        self._open, self._used = Page(columns, np.empty(rows), np.empty((rows, len(columns)), np.float32)), 0

    def pages(self) -> tuple[Page, ...]:
        columns, times, values = self._open
        return (*self._full, Page(columns, times[: self._used], values[: self._used])) if self._used else ()

    def export(self, most_ticks: int, most_values: int) -> list[Any]:
        """As many of the last rows as fit."""
        if not (pages := self.pages()) or not (ticks := min(most_ticks, most_values // len(pages[-1].columns))):
            return []
        names, pages = list(pages[-1].columns), _last(pages, ticks)
        times = np.concatenate([page.times for page in pages])
        return [names, times.astype("<f8").tobytes(), _gather(pages, names).astype("<f4").tobytes()]

    def restore(self, exported: list[Any]) -> None:
        if exported:
            names, times, values = exported
            columns = {name: column for column, name in enumerate(names)}
            self.append(columns, np.frombuffer(times, "<f8"), np.frombuffer(values, "<f4").reshape(-1, len(names)))


def _last(pages: Sequence[Page], ticks: int) -> tuple[Page, ...]:
    kept: list[Page] = []
    for columns, times, values in reversed(pages):
        if ticks > 0:
            kept.append(Page(columns, times[-ticks:], values[-ticks:]))
        ticks -= len(times)
    return tuple(reversed(kept))


def _gather(pages: Sequence[Page], names: Sequence[str]) -> Values:
    blocks, known, columns = [np.empty((0, len(names)), np.float32)], None, np.empty(0, np.intp)
    for page in pages:
        if page.columns is not known:
            known, columns = page.columns, np.array([page.columns.get(name, -1) for name in names], np.intp)
        blocks.append(np.where(columns >= 0, page.values[:, columns], np.float32(np.nan)))
    return np.vstack(blocks)


@dataclass(frozen=True, slots=True, eq=False)
class Recent:
    """What the tapes held at one moment."""

    tapes: Mapping[Measure, tuple[Page, ...]] = field(default_factory=dict)
    cabling: Cabling | None = None
    """With signals on links, once ports have had values."""

    def last(self, ticks: int) -> "Recent":
        return Recent({measure: _last(pages, ticks) for measure, pages in self.tapes.items()}, self.cabling)

    def take(self, series: Sequence[Series]) -> Signals:
        """NaN for whatever was not seen."""
        if not (pages := self.tapes.get("")) or not series:
            return no_signals(series)
        times, values = np.concatenate([page.times for page in pages]), _gather(pages, [it.name for it in series])
        for column, (name, measure) in enumerate(series):
            if measure:
                values[:, column] = self._of_ports(name, measure, times)
        return Signals(tuple(series), times, np.where(np.isfinite(values), values, np.float32(np.nan)))

    def _of_ports(self, name: str, measure: Measure, times: Times) -> Values:
        cabling = self.cabling
        own = self.ports_of(name) if cabling and name not in cabling.index else [name]
        if measure != "loss":
            return self._sum(own, measure, times)
        if cabling and name in cabling.index:
            far = [cabling.ports[peer]] if (peer := cabling.peer[cabling.index[name]]) >= 0 else []
            return self._sum(own, "out", times) - self._sum(far, "in", times)
        return self._sum(own, "in", times) - self._sum(own, "out", times)

    def ports_of(self, router: str) -> list[str]:
        """Without bundles and the like, whose traffic is counted on other ports too."""
        if (cabling := self.cabling) is None or router not in cabling.routers:
            return []
        counted = (cabling.router == cabling.routers.index(router)) & (~cabling.logical | (cabling.direction >= 0))
        return [cabling.ports[port] for port in np.flatnonzero(counted).tolist()]

    def _sum(self, names: Sequence[str], measure: Measure, times: Times) -> Values:
        """One missing port makes a sum missing, unless that port has no values at all."""
        total = np.full(len(times), np.nan, np.float32)
        pages = self.tapes.get(measure, ())
        values = _gather(pages, names)
        if (reporting := ~np.isnan(values).all(axis=0)).any():
            own_times = np.concatenate([page.times for page in pages])
            _, here, there = np.intersect1d(times, own_times, assume_unique=True, return_indices=True)
            total[here] = values[np.ix_(there, reporting)].sum(axis=1)
        return total
