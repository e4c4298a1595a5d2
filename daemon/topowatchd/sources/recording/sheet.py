"""Reads a delimited table in blocks: through numpy where a block is clean, else cell by cell."""

import io
import itertools
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np
from numpy.typing import NDArray

from topowatchd.errors import InputError
from topowatchd.formats.records import MAX_MAGNITUDE
from topowatchd.text.files import clean, find_delimiter, problem, split_rows
from topowatchd.text.numbers import AmbiguousNumber, find_decimal_mark, parse_number

_BLOCK_CHARACTERS = 4 << 20
_LONGEST_LINE = 64 << 20
_ROWS_ABOVE_HEADER = 50
_SAMPLE_LINES = 500


class Texts(NamedTuple):
    """A column of text: the distinct cells, and which of them each row has."""

    distinct: list[str]
    codes: NDArray[np.intp]


class Chunk(NamedTuple):
    lines: NDArray[np.int64]
    texts: list[Texts]
    numbers: NDArray[np.float64]


class Sheet:
    def __init__(self, path: Path, file: TextIO, opening: str, header_score: Callable[[list[str]], int]) -> None:
        """`opening` has been read from the file already. The header is the early row with the highest score."""
        self.path, self._file = path, file
        lines = self._read_block(opening).split("\n")
        delimiter = find_delimiter(lines[:_SAMPLE_LINES])
        if delimiter is None:
            cause = "no commas, semicolons or tabs part its columns" if any(lines) else "the file is empty"
            raise InputError(f"{path}: {cause}")
        self.delimiter = delimiter
        rows = split_rows((f"{line}\n" for line in lines[:_SAMPLE_LINES]), delimiter)
        cleaned = [(number, [clean(cell) for cell in cells]) for number, cells in rows]
        if not cleaned:
            raise InputError(f"{path}: the file is empty")
        self.header_line, self.header = max(cleaned[:_ROWS_ABOVE_HEADER], key=lambda row: header_score(row[1]))
        self.sample = [row for row in cleaned if row[0] > self.header_line and len(row[1]) >= self._width]
        self._unread = "\n".join(lines[self.header_line :])
        self.skipped: list[int] = []
        """The lines of rows that have no time, such as units and totals."""

    @property
    def _width(self) -> int:
        return next((len(self.header) - i for i, title in enumerate(reversed(self.header)) if title), 0)

    def _read_block(self, opening: str = "") -> str:
        text = opening + self._file.read(_BLOCK_CHARACTERS)
        rest = self._file.readline(_LONGEST_LINE)
        if len(rest) == _LONGEST_LINE:
            raise InputError(f"{self.path}: a line is longer than {_LONGEST_LINE >> 20} MiB")
        text += rest
        if text.count('"') % 2:  # the block ends inside a quoted cell
            for line in itertools.islice(iter(lambda: self._file.readline(_BLOCK_CHARACTERS), ""), 100):
                text += line
                if line.count('"') % 2:
                    break
        return text

    def blocks(self, texts: Sequence[int], numbers: Sequence[int], decimal: str | None) -> Iterator[Chunk]:
        """The given columns of each data row. The first text column holds the time."""
        decimal = decimal or self._decimal_mark(numbers)
        first_line = self.header_line + 1
        text = self._unread or self._read_block()
        while text:
            block = self._read_quickly(text, first_line, texts, numbers) if decimal == "point" else None
            block = block or self._read_carefully(text, first_line, texts, numbers, decimal)
            if len(block.lines):
                yield block
            first_line += text.count("\n")
            text = self._read_block()

    def _decimal_mark(self, columns: Sequence[int]) -> str:
        try:
            return find_decimal_mark((cells[column] for _, cells in self.sample for column in columns), self.delimiter)
        except AmbiguousNumber as error:
            line = next(line for line, cells in self.sample if error.cell in cells)
            raise problem(self.path, line, str(error)) from None

    def _read_quickly(self, text: str, first_line: int, texts: Sequence[int], numbers: Sequence[int]) -> Chunk | None:
        gap, filled = self.delimiter * 2, f"{self.delimiter}nan{self.delimiter}"
        lines = (
            text.replace(gap, filled)
            .replace(gap, filled)
            .replace(f"{self.delimiter}\n", f"{filled[:-1]}\n")
            .split("\n")
        )
        kept = [index for index, line in enumerate(lines) if line]
        codes = {column: defaultdict[str, int](itertools.count().__next__) for column in texts}
        converters: dict[int | str, Callable[[str], float]] = dict.fromkeys(
            set(range(len(self.header))) - set(numbers), len
        )
        converters |= {column: table.__getitem__ for column, table in codes.items()}
        try:
            with warnings.catch_warnings(action="ignore"):
                cells = np.loadtxt(
                    lines, delimiter=self.delimiter, quotechar='"', comments=None, converters=converters, ndmin=2
                )
        except ValueError:
            return None
        if cells.shape != (len(kept), len(self.header)) or not all(map(_could_be_time, codes[texts[0]])):
            return None
        if any("nan" in table for table in codes.values()):  # perhaps an empty text cell, filled in above
            return None
        values = cells[:, numbers]
        values[np.abs(values) > MAX_MAGNITUDE] = np.nan
        columns = [Texts([*map(clean, codes[column])], cells[:, column].astype(np.intp)) for column in texts]
        return Chunk(first_line + np.array(kept), columns, values)

    def _read_carefully(
        self, text: str, first_line: int, texts: Sequence[int], numbers: Sequence[int], decimal: str
    ) -> Chunk:
        lines, rows, values = [], [], []
        width = self._width
        for line, cells in split_rows(io.StringIO(text), self.delimiter, first_line):
            if cells[0].lstrip().startswith("#"):
                continue
            if (not any(cells[1:]) and len(cells) < width and not cells[0][:1].isdecimal()) or (
                texts[0] < len(cells) and not _could_be_time(cells[texts[0]])
            ):
                self.skipped.append(line)
            elif len(cells) < width or any(map(str.strip, cells[max(width, len(self.header)) :])):
                raise problem(self.path, line, f"{len(cells)} cells under {width} headings")
            else:
                lines.append(line)
                rows.append([clean(cells[column]) for column in texts])
                values.append([self._number(line, cells, column, decimal) for column in numbers])
        columns = []
        for cells_of_column in zip(*rows, strict=True):
            table = defaultdict[str, int](itertools.count().__next__)
            codes = np.array([table[cell] for cell in cells_of_column])
            columns.append(Texts(list(table), codes))
        return Chunk(np.array(lines), columns, np.array(values))

    def _number(self, line: int, cells: list[str], column: int, decimal: str) -> float:
        try:
            return parse_number(cells[column], decimal)
        except ValueError as error:
            raise problem(self.path, line, f"column {self.header[column]!r}: {error}") from None


def _could_be_time(cell: str) -> bool:
    return cell[:1].isdecimal() or (any(map(str.isdecimal, cell)) and not cell.startswith("#"))
