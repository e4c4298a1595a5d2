"""The JSON that Prometheus returns for a range query, and that `promtool query range -o json` prints."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, TextIO

import ijson
import msgspec
import numpy as np

from topowatchd.errors import InputError
from topowatchd.formats.records import MAX_MAGNITUDE
from topowatchd.sources.recording.naming import Naming
from topowatchd.sources.recording.spill import Cells, Spill
from topowatchd.text.times import LAST_EPOCH_SECOND

_CHARACTERS_AT_ONCE = 1 << 20
_CELLS_AT_ONCE = 500_000


class _Series(msgspec.Struct):
    metric: dict[str, str]
    values: list[tuple[float, float | None]]


class RangeQuery:
    def __init__(self, path: Path, file: TextIO, opening: str, naming: Naming) -> None:
        self._path, self._file, self._opening, self._naming = path, file, opening, naming
        self.names: list[str] = []
        self.notes: list[str] = []

    def load(self, scratch: IO[bytes], on_block: Callable[[], None]) -> Spill:
        cells = Cells(scratch)
        labels: list[dict[str, str]] = []
        pending: list[Any] = []
        waiting = 0

        def store() -> None:
            times, values, series = np.concatenate(pending).T
            if not ((times >= 0) & (times < LAST_EPOCH_SECOND)).all():
                raise InputError(f"{self._path}: a time is not in epoch seconds")
            values[np.abs(values) > MAX_MAGNITUDE] = np.nan
            cells.add(times, series.astype(np.intp), values, np.zeros(len(times), np.int64))
            pending.clear()
            on_block()

        for series in self._series():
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
            raise InputError(f"{self._path}: no series under `data.result`; it begins {self._opening[:200]!r}")
        self.names = self._naming.of_series(labels)
        return cells

    def _series(self) -> Iterator[_Series]:
        found = ijson.sendable_list()
        parser = ijson.items_coro(
            found, "item" if self._opening.lstrip()[0] == "[" else "data.result.item", use_float=True
        )
        text = self._opening
        try:
            while text:
                parser.send(text.encode())
                if not (text := self._file.read(_CHARACTERS_AT_ONCE)):
                    parser.close()
                yield from (msgspec.convert(item, _Series, strict=False) for item in found)
                found.clear()
        except ijson.JSONError as error:
            raise InputError(f"{self._path}: not valid JSON: {str(error).splitlines()[0]}") from None
        except msgspec.ValidationError as error:
            raise InputError(f"{self._path}: not the result of a range query: in a series, {error}") from None
