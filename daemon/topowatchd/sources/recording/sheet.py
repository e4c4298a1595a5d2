"""A table's columns in blocks, from delimited text or Parquet. Arrow does the reading; this mends what people do."""

import io
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from topowatch.numerics.arrays import Doubles, Ints
from topowatchd.errors import InputError
from topowatchd.formats.records import MAX_MAGNITUDE
from topowatchd.text.files import clean, find_delimiter, problem, split_rows
from topowatchd.text.numbers import AmbiguousNumber, find_decimal_mark, parse_number

_BLOCK_BYTES = 16 << 20
_LONGEST_LINE = 64 << 20
_ROWS_ABOVE_HEADER = 50
_SAMPLE_LINES, _SAMPLE_CELLS = 500, 500_000
_CODED = pa.dictionary(pa.int32(), pa.string())


class Texts(NamedTuple):
    """A column of text: the distinct cells, and which of them each row has."""

    distinct: list[str]
    codes: Ints


class Chunk(NamedTuple):
    lines: Ints
    texts: list[Texts]
    numbers: Doubles


class Sheet(ABC):
    delimiter = ","
    header_line = 0
    header: list[str]
    sample: list[tuple[int, list[str]]]
    """The first rows, with their lines."""

    def __init__(self, path: Path) -> None:
        self.path, self.skipped = path, list[int]()
        """The lines of rows that have no time, such as units and totals."""

    @abstractmethod
    def _tables(self, texts: Sequence[int], numbers: Sequence[int], decimal: str) -> Iterator[tuple[Ints, pa.Table]]:
        """Lines, and a table of the given columns. Numbers may still be text."""

    def blocks(self, texts: Sequence[int], numbers: Sequence[int], decimal: str | None) -> Iterator[Chunk]:
        """The given columns of each data row. The first text column holds the time."""
        decimal = decimal or self._decimal_mark(numbers)
        for lines, table in self._tables(texts, numbers, decimal):
            times = _texts(table.column(0))
            if not (dated := np.array([*map(could_be_time, times.distinct)], bool)).all():
                kept = dated[times.codes]
                self._note_skipped(lines[~kept], table.filter(~kept))
                lines, table = lines[kept], table.filter(kept)
            if not len(lines):
                continue
            values = np.empty((len(lines), len(numbers)))
            for at, (column, cells) in enumerate(zip(numbers, table.columns[len(texts) :], strict=True)):
                values[:, at] = self._numbers(cells, column, lines, decimal)
            values[np.abs(values) > MAX_MAGNITUDE] = np.nan
            columns = [times if dated.all() else _texts(table.column(0).cast(pa.string()))]
            yield Chunk(lines, columns + [_texts(cells) for cells in table.columns[1 : len(texts)]], values)

    def _note_skipped(self, lines: Ints, rows: pa.Table) -> None:
        for line, *cells in zip(lines.tolist(), *(column.to_pylist() for column in rows.columns), strict=True):
            if any(str(cell or "").strip() for cell in cells) and not str(cells[0]).lstrip().startswith("#"):
                self.skipped.append(line)

    def _decimal_mark(self, columns: Sequence[int]) -> str:
        try:
            return find_decimal_mark((cells[column] for _, cells in self.sample for column in columns), self.delimiter)
        except AmbiguousNumber as error:
            line = next(line for line, cells in self.sample if error.cell in cells)
            raise problem(self.path, line, str(error)) from None

    def _numbers(self, cells: pa.ChunkedArray, column: int, lines: Ints, decimal: str) -> Doubles:
        if pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type):
            return np.asarray(cells.to_numpy())
        texts, numbers = _texts(cells), []
        for text in texts.distinct:
            try:
                numbers.append(parse_number(text, decimal))
            except ValueError as error:
                line = lines[np.argmax(texts.codes == len(numbers))]
                raise problem(self.path, line, f"column {self.header[column]!r}: {error}") from None
        return np.array(numbers)[texts.codes]


def _sample_size(columns: int) -> int:
    """The lines that are read cell by cell, to tell the layout. A wide table has fewer, or that would take longest."""
    return min(max(_SAMPLE_CELLS // columns, _ROWS_ABOVE_HEADER + 10), _SAMPLE_LINES)


def _texts(cells: pa.ChunkedArray) -> Texts:
    coded = (cells if cells.type == _CODED else cells.cast(pa.string()).fill_null("")).combine_chunks()
    coded = pc.dictionary_encode(coded)
    return Texts([clean(text).strip('"') for text in coded.dictionary.to_pylist()], coded.indices.to_numpy())


def could_be_time(cell: str) -> bool:
    return cell[:1].isdecimal() or (any(map(str.isdecimal, cell)) and not cell.startswith("#"))


class ParquetSheet(Sheet):
    def __init__(self, path: Path) -> None:
        import pyarrow.parquet

        super().__init__(path)
        self._file = pyarrow.parquet.ParquetFile(path)
        self.header = [clean(name) for name in self._file.schema_arrow.names]
        first = next(self._file.iter_batches(_sample_size(len(self.header))), None)
        rows = zip(*(column.to_pylist() for column in first.columns), strict=True) if first else ()
        self.sample = [(line, ["" if it is None else str(it) for it in row]) for line, row in enumerate(rows, 1)]

    def _tables(self, texts: Sequence[int], numbers: Sequence[int], decimal: str) -> Iterator[tuple[Ints, pa.Table]]:
        names, line = [self._file.schema_arrow.names[column] for column in (*texts, *numbers)], 1
        for batch in self._file.iter_batches(max(_BLOCK_BYTES // 16 // len(names), 64), columns=names):
            yield np.arange(line, line := line + len(batch)), pa.Table.from_batches([batch.select(names)])


class DelimitedSheet(Sheet):
    def __init__(self, path: Path, file: IO[bytes], header_score: Callable[[list[str]], int]) -> None:
        """The header is the early row with the highest score."""
        super().__init__(path)
        self._file = file
        block = self._read_block(max(_BLOCK_BYTES, 1 << 16))
        raw = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n").split(b"\n", _SAMPLE_LINES)
        lines = b"\n".join(raw[:_SAMPLE_LINES]).decode("utf-8-sig").split("\n")
        if (delimiter := find_delimiter(lines)) is None:
            cause = "no commas, semicolons or tabs part its columns" if any(lines) else "the file is empty"
            raise InputError(f"{path}: {cause}")
        self.delimiter, lines = delimiter, lines[: _sample_size(max(line.count(delimiter) for line in lines) + 1)]
        rows = [(line, [*map(clean, cells)]) for line, cells in split_rows((f"{it}\n" for it in lines), delimiter)]
        if not rows:
            raise InputError(f"{path}: the file is empty")
        self.header_line, self.header = max(rows[:_ROWS_ABOVE_HEADER], key=lambda row: header_score(row[1]))
        self._width = next((len(self.header) - at for at, title in enumerate(reversed(self.header)) if title), 0)
        self.sample = [row for row in rows if row[0] > self.header_line and len(row[1]) >= self._width]
        self._unread = b"\n".join(raw[self.header_line :])

    def _read_block(self, size: int) -> bytes:
        block = self._file.read(size) + (rest := self._file.readline(_LONGEST_LINE))
        if len(rest) == _LONGEST_LINE:
            raise InputError(f"{self.path}: a line is longer than {_LONGEST_LINE >> 20} MiB")
        for _ in range(100 if b'"' in block and block.count(b'"') % 2 else 0):  # it ends inside a quoted cell
            block += (line := self._file.readline(size))
            if line.count(b'"') % 2:
                break
        return block

    def _tables(self, texts: Sequence[int], numbers: Sequence[int], decimal: str) -> Iterator[tuple[Ints, pa.Table]]:
        first_line, block = self.header_line + 1, self._unread or self._read_block(_BLOCK_BYTES)
        while block:
            try:
                table, ragged = self._parse(block, texts, numbers, pa.float64(), decimal)
            except pa.ArrowInvalid:
                block.decode()  # names the cause, if it is the encoding
                table, ragged = self._parse(block, texts, numbers, pa.string(), decimal)
            count = len(table) + len(ragged)
            yield np.delete(np.arange(first_line, first_line + count), [row for row, _ in ragged]), table
            yield from self._mend([(first_line + row, text) for row, text in ragged], [*texts, *numbers])
            first_line += block.count(b"\n") if b'"' in block else count
            block = self._read_block(_BLOCK_BYTES)

    def _parse(
        self, block: bytes, texts: Sequence[int], numbers: Sequence[int], kind: pa.DataType, decimal: str
    ) -> tuple[pa.Table, list[tuple[int, str]]]:
        """The rows with as many cells as the first have, and the others with their positions."""
        ragged: list[tuple[int, str]] = []

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            ragged.append((row.number - 1, row.text))
            return "skip"

        widths = [len(cells) for _, cells in self.sample if not any(cells[len(self.header) :])] or [len(self.header)]
        names = [str(column) for column in range(int(np.median(widths)))]
        types = {str(column): _CODED for column in texts} | {str(column): kind for column in numbers}
        table = pyarrow.csv.read_csv(
            pa.BufferReader(block),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(block) + 1, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=self.delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=types, include_columns=list(types), decimal_point="," if decimal == "comma" else "."
            ),
        )
        return table, ragged

    def _mend(self, ragged: list[tuple[int, str]], columns: list[int]) -> Iterator[tuple[Ints, pa.Table]]:
        """Rows that merely have more or fewer empty cells at their end are data. Remarks and titles are not."""
        lines, rows = [], []
        for line, cells in (row for at, text in ragged for row in split_rows(io.StringIO(text), self.delimiter, at)):
            if cells[0].lstrip().startswith("#"):
                continue
            title = not any(cells[1:]) and not cells[0][:1].isdecimal()
            if title or (columns[0] < len(cells) and not could_be_time(cells[columns[0]])):
                self.skipped.append(line)
            elif len(cells) < self._width or any(map(str.strip, cells[len(self.header) :])):
                raise problem(self.path, line, f"{len(cells)} cells under {self._width} headings")
            else:
                lines.append(line)
                rows.append([cells[column] for column in columns])
        if rows:
            yield np.array(lines), pa.table(list(map(list, zip(*rows, strict=True))), list(map(str, columns)))
