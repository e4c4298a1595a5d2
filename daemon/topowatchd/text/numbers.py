"""Numbers as spreadsheets and dashboards write them."""

import math
import re
from collections.abc import Iterable

from topowatchd.formats.records import MAX_MAGNITUDE

_MISSING = {"", "-", "--", "?", "na", "n/a", "nan", "null", "none", "undefined", "no data", "\\n"}
_MISSING |= {"#n/a", "#div/0!", "#value!", "#ref!", "#num!"}
_GROUPING = "[ '\u2019\u00a0\u202f]"
_CELL = re.compile(rf"([-+]?)((?:\d|[.,]\d|{_GROUPING}(?=\d{{3}}))++\.?)([eE][-+]?\d+)?\s*(.*)")
_GROUPED = {
    "point": re.compile(r"(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?"),
    "comma": re.compile(r"(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?"),
}
# Grafana scales each value by itself, so one column holds both `980 kb/s` and `1.02 Mb/s`.
_PREFIXES = {"": 0, "n": -9, "u": -6, "µ": -6, "m": -3, "k": 3, "K": 3, "M": 6, "G": 9, "T": 12, "P": 15}
_UNITS = ("b/s", "B/s", "bps", "Bps", "bit/s", "b", "B", "p/s", "pps", "c/s", "ops/s", "req/s", "io/s", "W", "Hz", "s")
_EXPONENTS = {prefix + unit: exponent for prefix, exponent in _PREFIXES.items() for unit in _UNITS}
_EXPONENTS |= {"": 0, "%": 0, "°C": 0, "dB": 0, "dBm": 0, "K": 3, "Mil": 6, "Bil": 9, "Tri": 12}
_BINARY = {f"{prefix}i{unit}": float(1 << 10 * power) for power, prefix in enumerate("KMGTP", 1) for unit in _UNITS[:7]}


class AmbiguousNumber(ValueError):
    def __init__(self, cell: str) -> None:
        super().__init__(f"{cell!r} can be read in two ways; pass --decimal point or --decimal comma")
        self.cell = cell


def find_decimal_mark(cells: Iterable[str], delimiter: str) -> str:
    """`point` or `comma`, from the first cell that can be read only one way."""
    doubtful, plain = "", False
    for cell in cells:
        if cell.isdecimal():
            plain = True
        elif cell and (match := _CELL.fullmatch(cell.strip()[:100])):
            digits = re.sub(_GROUPING, "", match[2])
            readable = [mark for mark, pattern in _GROUPED.items() if pattern.fullmatch(digits)]
            if len(readable) == 1:
                return readable[0]
            plain |= digits.isdecimal()
            doubtful = doubtful or ("" if digits.isdecimal() else cell)
    # If every number has three digits after its mark, the two readings differ only in scale.
    if plain and doubtful and ("," in doubtful or delimiter == ";"):
        raise AmbiguousNumber(doubtful)
    return "comma" if "," in doubtful else "point"


def parse_number(cell: str, decimal: str) -> float:
    """NaN for the usual ways to say that there is no value. Raises ValueError for anything else that is no number."""
    try:
        if decimal == "comma" and "." in cell:
            raise ValueError
        value = float(cell.replace(",", ".") if decimal == "comma" else cell)
    except ValueError:
        value = _parse_formatted(cell.strip().replace("\u2212", "-"), decimal)
    return value if abs(value) <= MAX_MAGNITUDE else math.nan  # a query that divides by zero gives +Inf


def _parse_formatted(cell: str, decimal: str) -> float:
    if cell.lower() in _MISSING:
        return math.nan
    match = _CELL.fullmatch(cell) if len(cell) < 100 else None
    if not match:
        raise ValueError(f"{cell[:40]!r} is not a number; leave the cell empty if there is no value")
    sign, digits, exponent, unit = match.groups()
    if unit not in _EXPONENTS and unit not in _BINARY:
        raise ValueError(
            f"{cell!r} is not a number in a known unit; export plain numbers (Grafana: Formatted data off)"
        )
    digits = re.sub(_GROUPING, "", digits)
    if not _GROUPED[decimal].fullmatch(digits):
        raise ValueError(
            f"{cell!r} is not a number with a decimal {decimal}, as the file's first rows have; see --decimal"
        )
    digits = digits.replace(",", "") if decimal == "point" else digits.replace(".", "").replace(",", ".")
    power = int(exponent[1:] if exponent else 0) + _EXPONENTS.get(unit, 0)
    return float(f"{sign}{digits}e{power}") * _BINARY.get(unit, 1.0)
