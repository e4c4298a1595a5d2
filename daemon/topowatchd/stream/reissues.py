"""Alarms that were ended ahead of their monitor, as when input had stopped or their stream was removed.

An id that has resolved never fires again. So the monitor's own ending of such an alarm is dropped, and if the
incident turns out to go on, it fires under a new id.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from hashlib import blake2b
from typing import Any

from topowatch.alarm import Alarm


class Reissues:
    def __init__(self) -> None:
        self._alarms: dict[str, tuple[str, float | None]] = {}
        """By the monitor's id: the latest public id and, while that has resolved, the time at which to fire anew."""

    @property
    def pending(self) -> bool:
        return any(time is not None for _, time in self._alarms.values())

    def known_as(self, own: str) -> str:
        return self._alarms.get(own, (own, None))[0]

    def ended(self, public: str, unless_by: float) -> None:
        """It fires anew unless the monitor has ended it too by that time."""
        own = next((own for own, (known_as, _) in self._alarms.items() if known_as == public), public)
        self._alarms[own] = public, unless_by

    def passed_on(self, alarms: Iterable[Alarm]) -> Iterator[Alarm]:
        for alarm in alarms:
            public, ended = self._alarms.pop(alarm.id, (alarm.id, None))
            if ended is None:
                yield replace(alarm, id=public)

    def due(self, still_open: Iterable[Alarm], now: float) -> Iterator[Alarm]:
        for alarm in still_open:
            public, time = self._alarms.get(alarm.id, ("", None))
            if time is not None and now > time:
                self._alarms[alarm.id] = blake2b(public.encode(), digest_size=8).hexdigest(), None
                yield replace(alarm, id=self.known_as(alarm.id))

    def export(self) -> dict[str, Any]:
        return self._alarms

    def restore(self, exported: dict[str, Any]) -> None:
        self._alarms = {own: (public, time) for own, (public, time) in exported.items()}
