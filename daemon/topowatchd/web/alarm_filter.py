"""The query of `/api/alarms`. A mistyped filter is refused, so that it cannot pass for "no alarms"."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from topowatch.alarm import KINDS
from topowatchd.stream.view import AlarmView, StreamView
from topowatchd.text.times import parse_duration, parse_time

KEYS = ("stream", "state", "kind", "at", "place", "from", "until")


@dataclass(frozen=True, slots=True)
class AlarmFilter:
    state: str | None
    kinds: Collection[str]
    at: str | None
    place: str | None
    start: float
    until: float

    @classmethod
    def parse(cls, query: Mapping[str, str], now: float) -> "AlarmFilter":
        """Raises ValueError, with words for the user."""
        if unknown := query.keys() - KEYS:
            raise ValueError(f"There is no filter {min(unknown)!r}. The filters are {', '.join(KEYS)}.")
        if (state := query.get("state")) not in (None, "firing", "resolved"):
            raise ValueError("state is firing or resolved.")
        if not set(kinds := query["kind"].split(",") if "kind" in query else KINDS) <= set(KINDS):
            raise ValueError(f"kind is one or more of {','.join(KINDS)}.")
        start = _instant(query, "from", now) if "from" in query else -math.inf
        until = _instant(query, "until", now) if "until" in query else math.inf
        if until < start:
            raise ValueError("until is before from.")
        return cls(state, kinds, query.get("at"), query.get("place"), start, until)

    def admits(self, alarm: AlarmView) -> bool:
        ended = math.inf if alarm.resolved_at is None else alarm.resolved_at
        return (
            self.state in (None, (alarm.resolved or alarm.firing).state)
            and alarm.firing.kind in self.kinds
            and (self.at is None or self.at in alarm.firing.at)
            and (self.place is None or touches(alarm, [self.place]))
            and alarm.fired_at <= self.until
            and ended >= self.start
        )

    def unknown_place(self, streams: Collection[StreamView]) -> str | None:
        names = (name for name in (self.at, self.place) if name is not None)
        return next((name for name in names if not any(_knows(stream, name) for stream in streams)), None)


def touches(alarm: AlarmView, names: Collection[str]) -> bool:
    """Whether any of these routers, nodes or ports is its cause, or among what it affected."""
    records = (it for it in (alarm.firing, alarm.resolved) if it)
    return any(
        name in field for it in records for field in (it.at, it.nodes, it.routers, it.interfaces) for name in names
    )


def _knows(stream: StreamView, name: str) -> bool:
    topology, cabling = stream.topology, stream.recent.cabling
    return (
        name in topology.columns
        or any(name in (a, b, f"{a}:{port}", f"{b}:{far_port}") for a, port, b, far_port in topology.cables)
        or (cabling is not None and name in cabling.index)
        or any(touches(alarm, [name]) for alarm in (*stream.open_alarms, *stream.recent_alarms))
    )


def _instant(query: Mapping[str, str], key: str, now: float) -> float:
    # A plus sign that was not escaped arrives as a space.
    text = query[key].strip().replace(" ", "+")
    try:
        if text[-1:] in "wdhms":
            return now - parse_duration(text)
        return parse_time(text if ":" in text else float(text))
    except ValueError:
        raise ValueError(
            f"{key} is a time such as 2027-01-15T08:00:00Z, epoch seconds, or an age such as 6h."
        ) from None
