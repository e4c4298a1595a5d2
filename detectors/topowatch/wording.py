"""Values in the signal's own units, as a summary writes them."""

from collections.abc import Sequence
from math import floor, isfinite, log10

_PREFIXES = ("", "k", "M", "G", "T", "P")
_TAKES_PREFIX = ("bit/s", "B/s", "bps", "pps", "B", "W")
OCTETS = "octets/s"
"""What interface counters give. People speak of bits, so that is how it is shown."""
BITS_IN = {OCTETS: 8.0, "B/s": 8.0, "bit/s": 1.0, "bps": 1.0}
"""The units of traffic that are understood."""
_DIGITS = 3
_MOST_DIGITS = 15


def amount(value: float, unit: str = "", digits: int = _DIGITS) -> str:
    """
    >>> amount(41.26e9, "bit/s"), amount(1234.5, "ms"), amount(2.5e7), amount(0.012345, "%")
    ('41.3 Gbit/s', '1,230 ms', '25M', '0.0123%')
    """
    if unit == OCTETS:
        value, unit = 8 * value, "bit/s"
    value, prefix = float(f"{value:.{digits}g}") + 0.0, ""
    if value and isfinite(value) and (unit in _TAKES_PREFIX or (not unit and abs(value) >= 1e6)):
        step = min(max(floor(log10(abs(value)) / 3), 0), len(_PREFIXES) - 1)
        value, prefix = value / 1000**step, _PREFIXES[step]
    number = f"{value:,.0f}" if 10**digits <= abs(value) < 1e15 else f"{value:,.{digits}g}"
    return f"{number}{'' if unit in ('', '%') else ' '}{prefix}{unit}"


def from_to(before: float, now: float, unit: str = "") -> str:
    """With as many digits as it takes to show the change.

    >>> from_to(0, 8.3e8, "bit/s"), from_to(100_001.2, 100_004.4)
    ('from 0 bit/s to 830 Mbit/s', 'from 100,001.2 to 100,004.4')
    """
    largest, change, digits = max(abs(before), abs(now)), abs(now - before), _DIGITS
    if change and isfinite(change):
        digits = min(max(floor(log10(largest)) - floor(log10(change)) + 2, _DIGITS), _MOST_DIGITS)
    return f"from {amount(before, unit, digits)} to {amount(now, unit, digits)}"


def listed(names: Sequence[str], most: int = 12) -> str:
    """
    >>> listed(["ams", "fra", "par"]), listed(["ams", "fra", "par"], most=1)
    ('ams, fra and par', 'ams and 2 more')
    """
    shown = [*names[:most], *([f"{len(names) - most:,} more"] if len(names) > most else [])]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
