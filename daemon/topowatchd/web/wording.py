"""Times, numbers and lists as a person reads them."""

from collections.abc import Sequence

from topowatch.wording import amount
from topowatchd.text.times import format_duration, format_time

MAX_LISTED = 12


def moment(time: float) -> str:
    return format_time(int(time)).replace("T", " ").removesuffix("Z")


def span(seconds: float) -> str:
    return format_duration(max(round(seconds), 0))


def amounts(*values: float, unit: str) -> list[str]:
    """Each with its own prefix and unit, and with enough digits to tell the first two apart."""
    digits = next((it for it in range(3, 8) if amount(values[0], unit, it) != amount(values[1], unit, it)), 3)
    return [amount(value, unit, digits) for value in values]


def change(before: float, now: float) -> str:
    """As a share of `before`, or a multiple once that reads better. Empty if `before` is no yardstick."""
    if before <= 0 or now <= 0:
        return ""
    ratio = now / before
    return f"{amount(ratio, digits=2)}-fold" if ratio >= 3 else f"{ratio - 1:+.{int(abs(ratio - 1) < 0.095)}%}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str]) -> str:
    rest = len(names) - MAX_LISTED
    return ", ".join(names[:MAX_LISTED]) + (f" and {rest:,} more" if rest > 0 else "")
