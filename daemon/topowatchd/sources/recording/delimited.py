"""Wide tables (a column for each node) and long ones (time, node, value)."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, TextIO

import numpy as np
from numpy.typing import NDArray

from topowatchd.formats.collectors.template import Template
from topowatchd.sources.recording.dates import TimeParser, later_if_repeated
from topowatchd.sources.recording.naming import Naming
from topowatchd.sources.recording.options import TableOptions
from topowatchd.sources.recording.sheet import Chunk, Sheet, Texts
from topowatchd.sources.recording.spill import Cells, Spill, WideRows
from topowatchd.text.files import heading, open_text, problem, split_rows
from topowatchd.text.names import list_names

_TIME = re.compile(r"(time|timestamp|datetime|date|epoch|unixtime|ts|tick)(utc|s|ms|us|ns|seconds)?")
_VALUE = re.compile(r"values?|reading")
_NODE = ("node", "series", "name", "device", "router", "host", "link")


class DelimitedTable:
    def __init__(self, path: Path, file: TextIO, opening: str, naming: Naming, options: TableOptions) -> None:
        self._path, self._naming, self._options = path, naming, options
        self._sheet = sheet = Sheet(path, file, opening, self._header_score)
        self._titles = [heading(title) for title in sheet.header]
        self._time_columns = self._find_time_columns()
        sample = [" ".join(cells[column] for column in self._time_columns) for _, cells in sheet.sample]
        self._parser = TimeParser(options, sample, self._all_dates)
        self._previous_time = np.nan
        self.names: list[str] = []
        """Of the stored series, followed by those that were not stored."""

    def _header_score(self, cells: list[str]) -> int:
        words = sum(bool(_TIME.fullmatch(title) or _VALUE.fullmatch(title)) for title in map(heading, cells[:100]))
        names = sum(self._naming.slot(cell) >= 0 or cell.endswith('"}') for cell in set(cells))
        return min(len(cells) - 1, 1) * (1 + 2 * min(words, 2) + names)

    def _find_time_columns(self) -> list[int]:
        free = [column for column, title in enumerate(self._sheet.header) if self._naming.slot(title) < 0]
        named = {self._titles[column]: column for column in reversed(free) if _TIME.fullmatch(self._titles[column])}
        times = [cells[named["time"]] for _, cells in self._sheet.sample] if "time" in named else []
        if "date" in named and any(re.match(r"\d\d?:", time) for time in times):
            return [named["date"], named["time"]]
        ranked = sorted(named, key=lambda title: (title in ("date", "tick"), named[title]))
        if ranked:
            return [named[ranked[0]]]
        # A first column under any other title will do, unless it holds numbers in no order.
        numbers = [float(cells[0]) for _, cells in self._sheet.sample if re.fullmatch(r"-?\d+(\.\d+)?", cells[0])]
        if 0 not in free or numbers not in (sorted(numbers), sorted(numbers, reverse=True)):
            raise problem(
                self._path, self._sheet.header_line, "cannot tell which column holds the time; name it `time`"
            )
        return [0]

    def _all_dates(self) -> Iterator[str]:
        with open_text(self._path) as (file, _):
            for line, cells in split_rows(file, self._sheet.delimiter):
                if line > self._sheet.header_line:
                    yield from cells[self._time_columns[0] :][:1]

    @property
    def notes(self) -> list[str]:
        notes = []
        if self._parser.assumed_utc:
            notes.append("the times name no zone and are read as UTC; see --timezone")
        if skipped := self._sheet.skipped:
            notes.append(f"rows without a time were skipped: {len(skipped):,}, the first on line {skipped[0]}")
        return notes

    def load(self, scratch: IO[bytes], on_block: Callable[[], None]) -> Spill:
        sheet = self._sheet
        others = [column for column, title in enumerate(sheet.header) if title and column not in self._time_columns]
        names = dict(zip(others, self._naming.of_legends([sheet.header[column] for column in others]), strict=True))
        known = [column for column in others if self._naming.slot(names[column]) >= 0]
        values = [column for column in others if _VALUE.fullmatch(self._titles[column])]
        if len(others) > 1 and (not known or (values and len(known) == 1)):
            if not values and len(others) == 2 and self._titles[others[0]] in _NODE:
                values = others[1:]
            if values:
                return self._load_long(scratch, on_block, [c for c in others if c != values[0]], values[0])
        self.names = [names[column] for column in sorted(others, key=lambda c: self._naming.slot(names[c]) < 0)]
        if not known:
            found = list_names(self.names, self._naming.slots.names)
            raise problem(self._path, sheet.header_line, f"no column is named after a node or `value`: {found}")
        rows = WideRows(scratch)
        for block in sheet.blocks(self._time_columns, known, self._options.decimal):
            rows.add(self._times(block), block.numbers, block.lines)
            on_block()
        return rows

    def _load_long(self, scratch: IO[bytes], on_block: Callable[[], None], labels: list[int], value: int) -> Spill:
        header = self._sheet.header
        template = self._name_template(labels)
        if absent := [tag for tag in template.tags if tag not in header]:
            raise problem(self._path, self._sheet.header_line, f"no column is named {absent[0]!r}")
        columns = [header.index(tag) for tag in template.tags]
        numbers: dict[str, int] = {}
        cells = Cells(scratch)
        for block in self._sheet.blocks([*self._time_columns, *columns], [value], self._options.decimal):
            combinations, codes = _combine(block.texts[len(self._time_columns) :])
            names = (template.fill(dict(zip(template.tags, texts, strict=True))) for texts in combinations)
            series = np.array([numbers.setdefault(self._naming.spelling(name), len(numbers)) for name in names])
            cells.add(self._times(block), series[codes], block.numbers[:, 0], block.lines)
            on_block()
        self.names = self._naming.of_legends(list(numbers))
        return cells

    def _name_template(self, labels: list[int]) -> Template:
        header = self._sheet.header
        rows = [{header[column]: cells[column] for column in labels} for _, cells in self._sheet.sample]
        by_title = {self._titles[column]: header[column] for column in labels}
        if "node" in by_title and not self._options.node:
            return Template(f"{{{by_title['node']}}}")
        likely = next((by_title[title] for title in _NODE if title in by_title), header[labels[0]])
        return self._naming.template_for(rows) or Template(f"{{{likely}}}")

    def _times(self, block: Chunk) -> NDArray[np.float64]:
        texts, codes = _combine(block.texts[: len(self._time_columns)])
        readings = []
        try:
            for text in texts:
                readings.append(self._parser.parse(" ".join(text)))
        except ValueError as error:
            raise problem(self._path, block.lines[np.argmax(codes == len(readings))], str(error)) from None
        times, second = np.array(readings)[codes].T.copy()
        for row in np.flatnonzero(times != second):
            times[row] = later_if_repeated(times[row - 1] if row else self._previous_time, times[row], second[row])
        self._previous_time = times[-1]
        return np.asarray(times)


def _combine(columns: list[Texts]) -> tuple[list[tuple[str, ...]], NDArray[np.intp]]:
    """The distinct combinations of several columns' cells, and which of them each row has."""
    if len(columns) == 1:
        return [(text,) for text in columns[0].distinct], columns[0].codes
    shape = [len(column.distinct) for column in columns]
    keys = np.ravel_multi_index([column.codes for column in columns], shape)
    _, rows, codes = np.unique(keys, return_index=True, return_inverse=True)
    return [tuple(column.distinct[column.codes[row]] for column in columns) for row in rows], codes
