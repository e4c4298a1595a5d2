"""The JSON that Prometheus returns for a range query, and that `promtool query range -o json` prints."""

import codecs
import io
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import ijson
import msgspec
import numpy as np

from topowatchd.errors import InputError
from topowatchd.formats.records import MAX_MAGNITUDE
from topowatchd.sources.recording.naming import Named, Naming, interface_among
from topowatchd.sources.recording.spill import Spill
from topowatchd.text.times import LAST_EPOCH_SECOND

_BYTES_AT_ONCE = 1 << 20
_CELLS_AT_ONCE = 500_000


class _Series(msgspec.Struct):
    metric: dict[str, str]
    values: list[tuple[float, str | float | None]] | None = None
    histograms: list[Any] = []


class RangeQuery:
    long = False

    def __init__(self, path: Path, file: io.BufferedReader, naming: Naming) -> None:
        self._path, self._file, self._naming = path, file, naming
        self.series: list[Named] = []
        self.notes: list[str] = []
        self.by_interface = False

    def load(self, spill: Spill, on_block: Callable[[], None]) -> None:
        labels: list[dict[str, str]] = []
        pending: list[Any] = []
        opening, waiting, histograms = self._file.peek(200)[:200].decode(errors="replace"), 0, 0

        def store() -> None:
            times, values, series = np.concatenate(pending).T
            if not ((times >= 0) & (times < LAST_EPOCH_SECOND)).all():
                raise InputError(f"{self._path}: a time is not in epoch seconds")
            values[np.abs(values) > MAX_MAGNITUDE] = np.nan
            spill.add(times, series.astype(np.intp), values[:, None], 0)
            pending.clear()
            on_block()

        for series in self._series():
            if series.values is None and not series.histograms:
                raise InputError(f"{self._path}: not the result of a range query: a series has no `values`")
            histograms += bool(series.histograms)
            if series.values:
                pending.append(np.insert(np.array(series.values, np.float64), 2, len(labels), axis=1))
                labels.append(series.metric)
                waiting += len(series.values)
            if waiting > _CELLS_AT_ONCE:
                store()
                waiting = 0
        if pending:
            store()
        if not labels:
            raise InputError(f"{self._path}: no series of numbers under `data.result`; it begins {opening!r}")
        self.notes += [f"histograms are left out, in {histograms:,} series"] if histograms else []
        self.series = self._naming.of_series(labels)
        self.by_interface = not self._naming.on_links and interface_among(list(labels[0])) is not None

    def _series(self) -> Iterator[_Series]:
        data = self._file.read(_BYTES_AT_ONCE).removeprefix(codecs.BOM_UTF8)
        found, warnings, partial = ijson.sendable_list(), ijson.sendable_list(), ijson.sendable_list()
        parsers = [
            ijson.items_coro(found, "item" if data.lstrip()[:1] == b"[" else "data.result.item", use_float=True),
            ijson.items_coro(warnings, "warnings.item"),
            ijson.items_coro(partial, "isPartial"),
        ]
        try:
            while data:
                for parser in parsers:
                    parser.send(data)
                for parser in () if (data := self._file.read(_BYTES_AT_ONCE)) else parsers:
                    parser.close()
                yield from (msgspec.convert(item, _Series, strict=False) for item in found)
                found.clear()
        except ijson.JSONError as error:
            raise InputError(f"{self._path}: not valid JSON: {str(error).splitlines()[0]}") from None
        except msgspec.ValidationError as error:
            raise InputError(f"{self._path}: not the result of a range query: in a series, {error}") from None
        if any(partial):
            raise InputError(f"{self._path}: the server marked this reply as partial, so its gaps may look like drops")
        self.notes += [f"the server warned, so data may be missing: {str(it)[:300]}" for it in warnings[:5]]
