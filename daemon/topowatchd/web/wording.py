"""Times, numbers and lists as a person reads them."""

from collections.abc import Sequence

from topowatchd.text.times import format_duration, format_time

PREFIXES = (("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3))
MAX_LISTED = 12


def moment(time: float) -> str:
    return format_time(int(time)).replace("T", " ").removesuffix("Z")


def span(seconds: float) -> str:
    return format_duration(max(round(seconds), 0))


def quantity(value: float) -> str:
    for prefix, size in PREFIXES:
        if size <= abs(value) < 1000 * size:
            return f"{value / size:.4g} {prefix}"
    return f"{value:.4g}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str]) -> str:
    rest = len(names) - MAX_LISTED
    return ", ".join(names[:MAX_LISTED]) + (f" and {rest:,} more" if rest > 0 else "")
