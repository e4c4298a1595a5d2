"""What a table's columns mean. A wide one has a column for each node; a long one names the node or port in each row."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa

from topowatch.graph.cabling import Role
from topowatch.numerics.arrays import Doubles, Ints
from topowatchd.formats.collectors.template import Template
from topowatchd.formats.vocabulary import names_a_collector, speed_factor
from topowatchd.sources.recording.dates import TimeParser
from topowatchd.sources.recording.naming import METRIC_LABELS, Named, Naming, interface_among, role_in
from topowatchd.sources.recording.options import TableOptions
from topowatchd.sources.recording.sheet import Chunk, DelimitedSheet, ParquetSheet, Texts, could_be_time
from topowatchd.sources.recording.spill import Spill
from topowatchd.text.files import heading, open_text, problem, split_rows
from topowatchd.text.names import list_names

_TIME = re.compile(r"(time|timestamp|datetime|date|epoch|unixtime|ts|tick|clock)(utc|s|ms|us|ns|seconds)?")
_VALUE = re.compile(r"values?|reading")
_NODE = ("node", "series", "name", "device", "router", "host", "link")
BY_INTERFACE = "it lists interfaces; to watch each link, pass --signal-on links, with a topology that names them"


class Table:
    def __init__(self, path: Path, file: IO[bytes] | None, naming: Naming, options: TableOptions) -> None:
        """Without a file, `path` is Parquet."""
        self._path, self._naming, self._options = path, naming, options
        self._sheet = sheet = DelimitedSheet(path, file, self._header_score) if file else ParquetSheet(path)
        self._titles = [heading(title) for title in sheet.header]
        self._time_columns = self._find_time_columns()
        sample = [" ".join(cells[column] for column in self._time_columns) for _, cells in sheet.sample]
        self._parser = TimeParser(options, sample, self._all_dates if file else lambda: sample)
        self.series: list[Named] = []
        """Those that were stored, by number, followed by those that were not."""
        self.by_interface = False
        self.long = False

    def _header_score(self, cells: list[str]) -> int:
        words = sum(bool(_TIME.fullmatch(title) or _VALUE.fullmatch(title)) for title in map(heading, cells[:100]))
        names = sum(self._naming.slots.knows(cell) or cell.endswith('"}') for cell in set(cells[:200]))
        is_data = could_be_time(cells[0]) and cells[0][:1].isdecimal() and not self._naming.slots.knows(cells[0])
        return min(len(cells) - 1, 1) * (1 + 2 * min(words, 2) + names * (not is_data))

    def _find_time_columns(self) -> list[int]:
        header, knows = self._sheet.header, self._naming.slots.knows
        timely = [at for at, title in enumerate(self._titles) if _TIME.fullmatch(title) and not knows(header[at])]
        named = {self._titles[column]: column for column in reversed(timely)}
        times = [cells[named["time"]] for _, cells in self._sheet.sample] if "time" in named else []
        if "date" in named and any(re.match(r"\d\d?:", time) for time in times):
            return [named["date"], named["time"]]
        if ranked := sorted(named, key=lambda title: (title in ("date", "tick"), named[title])):
            return [named[ranked[0]]]
        # A first column under any other title will do, unless it holds numbers in no order.
        numbers = [float(cells[0]) for _, cells in self._sheet.sample if re.fullmatch(r"-?\d+(\.\d+)?", cells[0])]
        if knows(header[0]) or numbers not in (sorted(numbers), sorted(numbers, reverse=True)):
            raise self._problem("cannot tell which column holds the time; name it `time`")
        return [0]

    def _problem(self, cause: str) -> Exception:
        return problem(self._path, self._sheet.header_line, cause)

    def _all_dates(self) -> Iterator[str]:
        with open_text(self._path) as file:
            for line, cells in split_rows(file, self._sheet.delimiter):
                if line > self._sheet.header_line:
                    yield from cells[self._time_columns[0] :][:1]

    @property
    def notes(self) -> list[str]:
        notes = []
        if self._parser.assumed_utc:
            notes.append("the times name no zone and are read as UTC; see --timezone")
        if skipped := self._sheet.skipped:
            notes.append(f"rows without a time were skipped: {len(skipped):,}, the first on line {min(skipped)}")
        return notes

    def load(self, spill: Spill, on_block: Callable[[], None]) -> None:
        sheet, slots = self._sheet, self._naming.slots
        others = [column for column, title in enumerate(sheet.header) if title and column not in self._time_columns]
        titles = dict(zip(others, self._naming.of_titles([sheet.header[column] for column in others]), strict=True))
        known = [column for column, it in titles.items() if slots.node(it.name) >= 0 or slots.split(it.name)]
        values = self._value_columns(others) if len(others) > 1 else {}
        if values and len(known) <= 1 and len(values) < len(others):
            return self._load_long(spill, on_block, [column for column in others if column not in values], values)
        self.series = [titles[column] for column in (*known, *sorted(set(others) - set(known)))]
        if not known:
            found = list_names([it.name for it in self.series], slots.cabled_names)
            by_interface = not self._naming.on_links and any(role_in(sheet.header[column]) for column in others)
            advice = "name the column of values with --value" + (f"; or, since {BY_INTERFACE}" if by_interface else "")
            raise self._problem(f"no column is named after a node or `value`: {found}; {advice}")
        for block in sheet.blocks(self._time_columns, known, self._options.decimal):
            spill.add(self._times(block, repeats=False), 0, block.numbers, block.lines)
            on_block()
        return None

    def _value_columns(self, others: list[int]) -> dict[int, Role | None]:
        header = self._sheet.header
        if chosen := self._options.value:
            if chosen not in header:
                raise self._problem(f"no column is named {list_names([chosen], header)}")
            return {header.index(chosen): role_in(chosen) if self._naming.on_links else None}
        if plain := [column for column in others if _VALUE.fullmatch(self._titles[column])]:
            return {plain[0]: None}
        roles = {column: role_in(header[column]) for column in others if self._naming.on_links}
        if {"out", "in"} & set(roles.values()):
            return {column: role for column, role in roles.items() if role}
        return {others[1]: None} if len(others) == 2 and self._titles[others[0]] in _NODE else {}

    def _load_long(
        self, spill: Spill, on_block: Callable[[], None], labels: list[int], values: dict[int, Role | None]
    ) -> None:
        header, naming, self.long = self._sheet.header, self._naming, True
        template = self._name_template(labels)
        if absent := [tag for tag in template.tags if tag not in header]:
            raise self._problem(f"no column is named {absent[0]!r}")
        rest = [header[column] for column in labels if header[column] not in template.tags]
        self.by_interface = not naming.on_links and interface_among(rest) is not None
        tags = [*template.tags, *(tag for tag in rest if tag in METRIC_LABELS or names_a_collector(tag, header))]
        firsts: dict[tuple[str, ...], int] = {}
        texts = [*self._time_columns, *map(header.index, tags)]
        for block in self._sheet.blocks(texts, list(values), self._options.decimal):
            combinations, codes = _combine(block.texts[len(self._time_columns) :])
            for combination in combinations:
                if firsts.setdefault(combination, len(self.series)) == len(self.series):
                    self._name(dict(zip(tags, combination, strict=True)), template, values)
            numbers = np.array([firsts[combination] for combination in combinations], np.int32)
            spill.add(self._times(block, repeats=True), numbers[codes], block.numbers, block.lines)
            on_block()
        if len(template.tags) == 1 and len(values) == 1:
            titles = naming.of_titles([it.name for it in self.series])
            self.series = [new if new.name != old.name else old for old, new in zip(self.series, titles, strict=True)]

    def _name(self, labels: dict[str, str], template: Template, values: dict[int, Role | None]) -> None:
        named = self._naming.of_labels(labels, template)
        for column, role in values.items():
            factor = speed_factor(self._sheet.header[column])
            self.series.append(named._replace(role=role, factor=factor) if role else named)

    def _name_template(self, labels: list[int]) -> Template:
        header = self._sheet.header
        rows = [{header[column]: cells[column] for column in labels} for _, cells in self._sheet.sample]
        by_title = {self._titles[column]: header[column] for column in labels}
        if self._options.node is None and "node" in by_title and "interface" not in by_title:
            return Template(f"{{{by_title['node']}}}")
        likely = next((by_title[title] for title in _NODE if title in by_title), header[labels[0]])
        return self._naming.template_for(rows) or Template(f"{{{likely}}}")

    def _times(self, block: Chunk, repeats: bool) -> Doubles:
        texts, codes = _combine(block.texts[: len(self._time_columns)])
        readings = []
        try:
            for text in texts:
                readings.append(self._parser.parse(" ".join(text)))
        except ValueError as error:
            raise problem(self._path, block.lines[np.argmax(codes == len(readings))], str(error)) from None
        first, second = np.array(readings).T
        return self._parser.in_sequence(first[codes], second[codes], repeats)


def _combine(columns: list[Texts]) -> tuple[list[tuple[str, ...]], Ints]:
    """The distinct combinations of several columns' cells, and which of them each row has."""
    combinations: list[tuple[str, ...]] = [(text,) for text in columns[0].distinct]
    codes = columns[0].codes
    for column in columns[1:]:
        coded = pa.array(codes.astype(np.int64) * len(column.distinct) + column.codes).dictionary_encode()
        pairs = (divmod(key, len(column.distinct)) for key in coded.dictionary.to_pylist())
        combinations, codes = [(*combinations[a], column.distinct[b]) for a, b in pairs], coded.indices.to_numpy()
    return combinations, codes
