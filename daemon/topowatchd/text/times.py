"""Durations and instants as configs and records spell them. Inside the program both are seconds."""

import re
from datetime import UTC, datetime, timedelta

import msgspec

UNIT_SECONDS = {"w": 604_800.0, "d": 86_400.0, "h": 3600.0, "m": 60.0, "s": 1.0, "ms": 0.001}
LAST_EPOCH_SECOND = 1e11
"""The year 5138. Larger numbers are recent times in a finer unit."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TERM = r"(\d+(?:\.\d+)?)\s*(ms|w|d|h|m|s)\s*"


def parse_duration(text: str) -> float:
    """Seconds in a duration such as `10s`, `1h30m` or `7d`."""
    if not re.fullmatch(f"(?:{_TERM})+", text.strip()):
        raise ValueError(f"{text!r} is not a duration; write it like 500ms, 10s, 5m, 1h30m or 7d")
    return round(sum(float(count) * UNIT_SECONDS[unit] for count, unit in re.findall(_TERM, text)), 6)


def format_duration(seconds: float) -> str:
    """The two largest units of a duration, such as `3d4h`."""
    left, terms = round(seconds * 1000), list[str]()
    for unit in ("d", "h", "m", "s", "ms"):
        count, left = divmod(left, round(UNIT_SECONDS[unit] * 1000))
        if count or terms:
            terms.append(f"{count}{unit}" if count else "")
    return "".join(terms[:2]) or "0s"


def parse_time(time: str | float, per_second: float = 1.0) -> float:
    """Epoch seconds of an RFC 3339 time, or of a number that counts `per_second` to the second."""
    if isinstance(time, str):
        try:
            moment = msgspec.convert(time, datetime)
        except msgspec.ValidationError:
            raise ValueError(f"time {time[:40]!r} is not RFC 3339, such as 2027-01-15T08:00:00Z") from None
        if moment.tzinfo is None:
            raise ValueError(f"time {time[:40]!r} has no zone; end it with Z or an offset")
        seconds = moment.timestamp()
    else:
        seconds = time / per_second
    if not 0 <= seconds < LAST_EPOCH_SECOND:
        raise ValueError(f"time {time!r:.40} is not between 1970 and the year 5000; is it in another unit?")
    return seconds


def epoch_unit(number: float) -> float:
    """Units to the second in an epoch time. For any date after 1973, its size leaves no doubt."""
    for unit in (1.0, 1e3, 1e6):
        if number < LAST_EPOCH_SECOND * unit:
            return unit
    return 1e9


def format_time(seconds: float) -> str:
    """RFC 3339 in UTC, with a fraction only where there is one."""
    moment = _EPOCH + timedelta(milliseconds=round(seconds * 1000))
    return moment.isoformat(timespec="milliseconds" if moment.microsecond else "seconds").replace("+00:00", "Z")
