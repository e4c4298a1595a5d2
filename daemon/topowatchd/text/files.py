"""Opens the user's text files, and splits delimited ones into cells."""

import csv
import gzip
import io
import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from topowatchd.errors import InputError

_NOT_TEXT = re.compile(r"\x1b\[[\d;]*m|\x00")


def problem(path: Path, line: int, cause: str) -> InputError:
    return InputError(f"{path}, line {line}: {cause}")


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    with open_bytes(path) as (file, _):
        yield io.TextIOWrapper(file, encoding="utf-8-sig")


@contextmanager
def open_bytes(path: Path) -> Iterator[tuple[io.BufferedReader, Callable[[], float]]]:
    """A file, gzipped if its name ends in `.gz`, and a function that tells the share read so far."""
    try:
        with path.open("rb") as raw:
            size = path.stat().st_size
            file: Any = io.BufferedReader(gzip.GzipFile(fileobj=raw)) if path.suffix.lower() == ".gz" else raw
            yield file, lambda: raw.tell() / size if size else 0.0
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8 (in a spreadsheet: CSV UTF-8)") from None
    except (OSError, EOFError, zlib.error, csv.Error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def clean(text: str) -> str:
    """Without the colour codes of a terminal, or the padding of a fixed-width export."""
    return unicodedata.normalize("NFC", (text if text.isprintable() else _NOT_TEXT.sub("", text)).strip())


def heading(cell: str) -> str:
    """A column's title without case, spaces, punctuation or a unit in brackets."""
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", cell[:100].casefold())


def is_remark(line: str) -> bool:
    return not line.strip() or line.lstrip()[0] in "#%"


def find_delimiter(lines: Sequence[str]) -> str | None:
    """The separator that splits most lines alike. Commas come last, since they also stand inside numbers."""
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):
        return declared[1]
    sample = [re.sub(r'"[^"]*"| # .*', "", line[:2_000_000].strip(" \n")) for line in lines if not is_remark(line)]
    best, best_score = None, 0.0
    for delimiter in ";\t|,":
        counts = Counter(count for line in sample if (count := line.strip().count(delimiter)))
        if counts.total() >= len(sample) / 3 and counts.total() > 1.2 * best_score:
            best, best_score = delimiter, counts.total()
    return best


def split_rows(lines: Iterable[str], delimiter: str, first_line: int = 1) -> Iterator[tuple[int, list[str]]]:
    """Each row that has anything in it, with its line number."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        if any(map(str.strip, row)):
            yield first_line + reader.line_num - 1, row
