"""What the world has been told of one stream's alarms, and what it has yet to be told.

It is stored before anything is sent, apart from the checkpoints. So it still knows which alarms are open after
a crash, a reset or the stream's removal, and whoever holds it lets each alarm fire once and end once.
"""

import time
from collections.abc import Iterable
from itertools import islice

import msgspec
from msgspec import Struct

from topowatch.alarm import Ending
from topowatchd.service.view import PAGE_LINGER_SECONDS, Page
from topowatchd.stream import AlarmRecord
from topowatchd.text.times import parse_time

RECENT_SECONDS = 3600
"""An alarm that is found in a backlog pages if it was open this recently."""
_ENDINGS_KEPT = 1000


class _Entry(Struct, array_like=True):
    firing: AlarmRecord
    paged: bool = False
    ended: float | None = None
    """By the wall clock."""


class _Contents(Struct):
    alarms: dict[str, _Entry] = {}
    """Those that are open or paging."""
    endings: dict[str, tuple[Ending, float]] = {}
    """How and at which event time the latest alarms ended."""
    unsent: list[AlarmRecord] = []


class Journal:
    def __init__(self, stream: str, stored: bytes | None = None) -> None:
        self.stream = stream
        self.stored = stored
        """What the store held when it was last read or written."""
        self.changed = False
        self.last_time: float | None = None
        """Of the stream's last tick, if that is known."""
        self._contents = msgspec.msgpack.decode(stored, type=_Contents) if stored else _Contents()

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self._contents)

    @property
    def open(self) -> list[AlarmRecord]:
        return [entry.firing for entry in self._contents.alarms.values() if entry.ended is None]

    @property
    def unsent(self) -> list[AlarmRecord]:
        return self._contents.unsent

    def mark_sent(self) -> None:
        self.changed |= bool(self.unsent)
        self._contents.unsent = []

    def ending_of(self, alarm: str) -> tuple[Ending, float] | None:
        return self._contents.endings.get(alarm)

    def adopt(self, alarms: Iterable[AlarmRecord]) -> None:
        """Take these for open and sent, on a checkpoint's word."""
        for alarm in alarms:
            if alarm.id not in self._contents.alarms and alarm.id not in self._contents.endings:
                self._contents.alarms[alarm.id], self.changed = _Entry(alarm), True

    def note(self, alarm: AlarmRecord, *, catching_up: bool) -> bool:
        """Whether this is news. A stream that goes over its records again says again what it said before."""
        contents, moment = self._contents, parse_time(alarm.time)
        entry, firing = contents.alarms.get(alarm.id), alarm.state == "firing"
        if alarm.id in contents.endings or firing != (entry is None):
            return False
        entry = contents.alarms.setdefault(alarm.id, _Entry(alarm))
        entry.paged |= not catching_up or time.time() - moment < RECENT_SECONDS
        if alarm.ending is not None:
            entry.ended, contents.endings[alarm.id] = time.time(), (alarm.ending, moment)
            if not entry.paged:
                del contents.alarms[alarm.id]
            for old in list(islice(contents.endings, max(0, len(contents.endings) - _ENDINGS_KEPT))):
                del contents.endings[old]
        contents.unsent.append(alarm)
        self.changed = True
        return True

    def end(self, alarm: AlarmRecord, ending: Ending) -> AlarmRecord:
        """End an open alarm that its stream will not end."""
        ended = alarm.cut_short(ending, max(parse_time(alarm.time), self.last_time or 0))
        self.note(ended, catching_up=True)
        return ended

    def page_open(self) -> None:
        """However old it is, an alarm that is open when its stream has caught up is of the present."""
        for entry in self._contents.alarms.values():
            if not entry.paged:
                entry.paged = self.changed = True

    def pages(self) -> tuple[Page, ...]:
        contents, horizon = self._contents, time.time() - PAGE_LINGER_SECONDS
        contents.alarms = {id: it for id, it in contents.alarms.items() if it.ended is None or it.ended > horizon}
        return tuple(Page(entry.firing, entry.ended) for entry in contents.alarms.values() if entry.paged)
