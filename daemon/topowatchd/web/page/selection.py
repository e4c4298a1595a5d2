"""What an address of the status page asks for, and what to say when that is not here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from topowatchd.service.view import ServiceView
from topowatchd.stream.view import AlarmView, StreamView
from topowatchd.web.page.addresses import address
from topowatchd.web.page.atlas import Atlases
from topowatchd.web.page.overview import StreamRow, most_urgent_first
from topowatchd.web.page.place_card import PlaceCard, place_card
from topowatchd.web.page.search import Match, search

STARTING_SECONDS = 120
"""For this long after a start, a stream that is not here is more likely on its way than elsewhere."""


@dataclass(slots=True)
class Selection:
    row: StreamRow | None = None
    alarm: AlarmView | None = None
    place: PlaceCard | None = None
    matches: list[Match] | None = None
    notice: str = ""
    pending: bool = False
    """What was asked for is not here now. A page that still shows it should keep it."""

    @property
    def stream(self) -> StreamView | None:
        return self.row.owned.stream if self.row else None

    def address(self) -> str:
        """That of the stream and alarm which were chosen for an address that named none."""
        return address(self.row.owned.name, alarm=self.alarm.firing.id if self.alarm else None) if self.row else ""


def select(
    service: ServiceView, rows: Sequence[StreamRow], query: Mapping[str, str], atlases: Atlases, now: float
) -> Selection:
    name, place = query.get("stream"), query.get("place")
    chosen = Selection(next((row for row in rows if name in (None, row.owned.name)), None))
    if chosen.row is None:
        starting = not service.connected or now - service.started < STARTING_SECONDS
        chosen.notice, chosen.pending = (
            "" if name is None else _why_absent(name, starting),
            starting or name is not None,
        )
        return chosen
    if "find" in query:
        streams = [row.owned.stream for row in dict.fromkeys([chosen.row, *rows]) if row.owned.stream]
        matches = search(query["find"], streams, atlases)
        if not matches or (len(matches) > 1 and not (matches[0].exact and matches[0].stream == name)):
            chosen.matches = matches
            return chosen
        chosen.row, place = next(row for row in rows if row.owned.name == matches[0].stream), matches[0].name
    if (stream := chosen.stream) is None:
        chosen.pending = chosen.row is not None and not chosen.row.owned.failure
    elif place is not None:
        chosen.place = place_card(stream, atlases.of(stream), place)
        chosen.notice = "" if chosen.place else f"The topology of {stream.name} has nothing called {place}."
    elif "alarm" in query:
        alarms = (*stream.open_alarms, *stream.recent_alarms)
        chosen.alarm = next((alarm for alarm in alarms if alarm.firing.id == query["alarm"]), None)
        if chosen.alarm is None and chosen.row and chosen.row.owned.catching_up:
            chosen.notice, chosen.pending = f"Alarm {query['alarm']} may be in the backlog that is being read.", True
        elif chosen.alarm is None:
            chosen.notice = f"Alarm {query['alarm']} is no longer kept here. Its records are on the alarm topic."
    elif "page" not in query:
        chosen.alarm = next(iter(most_urgent_first(stream.open_alarms)), None)
    return chosen


def _why_absent(name: str, starting: bool) -> str:
    if starting:
        return f"The stream {name} is not loaded yet. It will show here as soon as it is."
    return f"This daemon does not have the stream {name}. Its config may lack it, or another replica may own it."
