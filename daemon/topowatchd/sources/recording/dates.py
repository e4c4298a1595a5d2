"""Times as spreadsheets and dashboards write them."""

import math
import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, timedelta

import numpy as np
from dateutil import parser

from topowatch.numerics.arrays import Doubles
from topowatchd.sources.recording.options import TableOptions
from topowatchd.text.times import epoch_unit, parse_time

_NUMBER = re.compile(r"\d+([.,]\d+)?([eE]\+?\d+)?")
_COMPACT = re.compile(r"(19|20)\d\d[01]\d[0-3]\d([0-2]\d[0-5]\d([0-5]\d)?)?")
_YEAR_LAST = re.compile(r"(?<![\d:/.-])(\d{1,2})([/.-])(\d{1,2})\2(?:\d{4}|\d\d)(?!\d)")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_NO_DATE = datetime(4, 1, 1)


class TimeParser:
    """Reads one file's times. `sample` holds its first few, and `everything` yields them all if that is needed."""

    def __init__(self, options: TableOptions, sample: Sequence[str], everything: Callable[[], Iterable[str]]) -> None:
        self._zone = options.timezone
        self._day_first = None if options.dates is None else options.dates == "day-first"
        self._everything = everything
        self.assumed_utc = False
        self._previous, self._trend = math.nan, 0.0
        numbers = sorted({float(text.replace(",", ".")) for text in sample if _NUMBER.fullmatch(text)})
        # Spreadsheets count days, and the years 1982 to 2091 are these.
        self._counts_days = len(numbers) > 1 and 30_000 < numbers[0] < 70_000 and numbers[1] - numbers[0] < 1
        self._compact = bool(sample) and all(map(_COMPACT.fullmatch, sample))

    def parse(self, text: str) -> tuple[float, float]:
        """Epoch seconds, twice. The two differ in the hour that is repeated when summer time ends."""
        if _NUMBER.fullmatch(text) and not self._compact:
            number = float(text.replace(",", "."))
            if not self._counts_days:
                return (parse_time(number, epoch_unit(number)),) * 2
            moment = _SPREADSHEET_EPOCH + timedelta(seconds=round(min(number, 1e6) * 86_400))
        else:
            moment = self._parse_date(text)
        if moment.tzinfo is not None:
            return (parse_time(moment.timestamp()),) * 2
        self.assumed_utc = self._zone is None
        first, second = (moment.replace(tzinfo=self._zone or UTC, fold=fold).timestamp() for fold in (0, 1))
        return parse_time(first), max(first, second)

    def in_sequence(self, first: Doubles, second: Doubles, repeats: bool) -> Doubles:
        """Of each row's two readings, the one that goes on from the row before, be the file oldest or newest first.

        `repeats`: several rows in a row may be of the same time.
        """
        self._trend += float(np.sign(np.diff(first)).sum())
        way = -1 if self._trend < 0 else 1
        for row in np.flatnonzero(first != second).tolist():
            readings = (first[row], second[row])[::way]
            ahead = [way * (reading - (first[row - 1] if row else self._previous)) for reading in readings]
            first[row] = readings[1] if ahead[1] >= 0 and (ahead[0] < 0 or not (ahead[0] or repeats)) else readings[0]
        self._previous = first[-1]
        return first

    def _parse_date(self, text: str) -> datetime:
        if not self._compact:
            try:
                return datetime.fromisoformat(text)
            except ValueError:
                pass
        day_first = bool(_YEAR_LAST.search(text)) and self._is_day_first(text)
        # dateutil reads `GMT+1` as POSIX does, an hour behind; people mean an hour ahead.
        plain = re.sub(r"(?:GMT|UTC)(?=[+-]\d)", "", text[:100])
        try:
            with warnings.catch_warnings(action="error"):
                moment = parser.parse(plain, default=_NO_DATE, dayfirst=day_first, tzinfos=_only_offsets)
        except (ValueError, ArithmeticError, Warning):
            moment = _NO_DATE
        if moment.year == _NO_DATE.year:
            raise ValueError(f"{text[:40]!r} is not a date and time; write it like 2027-01-15 08:00:00+01:00")
        if (date := _YEAR_LAST.search(text)) and moment.day != int(date[1 if day_first else 3]):
            raise ValueError(
                f"{text[:40]!r} does not have its {'day' if day_first else 'month'} first, as other rows do"
            )
        return moment

    def _is_day_first(self, text: str) -> bool:
        if self._day_first is None:
            dates = filter(None, map(_YEAR_LAST.search, self._everything()))
            telling = next((date for date in dates if date[2] == "." or max(int(date[1]), int(date[3])) > 12), None)
            if telling is None:
                raise ValueError(f"{text!r} can be read in two ways; pass --dates day-first or --dates month-first")
            self._day_first = int(telling[3]) <= 12
        return self._day_first


def _only_offsets(name: str | None, offset: int | None) -> int | None:
    """Abbreviations such as CST and IST each stand for several zones."""
    if name is not None and offset is None:
        raise ValueError(name)
    return offset
