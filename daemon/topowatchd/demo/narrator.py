"""Holds the daemon's alarms against what was planted. The daemon itself is told nothing."""

import threading
from collections.abc import Callable, Iterator

from topowatchd.demo.script import Planted
from topowatchd.stream import AlarmRecord
from topowatchd.text.times import parse_time

AFTERMATH_TICKS = 256
"""How long an incident stays in the detectors' windows."""


class Narrator:
    """`say` takes a verdict and a sentence. `advance` and `hear` may be called from different threads."""

    def __init__(
        self, incidents: Iterator[Planted], start: float, period: float, say: Callable[[str, str], None]
    ) -> None:
        self.verdicts: dict[Planted, bool] = {}
        """Whether each incident was found, once that is known."""
        self._incidents, self._start, self._period, self._say = incidents, start, period, say
        self._next = next(incidents, None)
        self._current: list[Planted] = []
        self._lock = threading.Lock()

    def advance(self, sent: int, tested: int) -> None:
        """Rows before `sent` are on their way to the daemon, which has tested those before `tested`."""
        with self._lock:
            while self._next is not None and self._next.start < sent:
                self._say("planted", self._next.describe())
                self._current.append(self._next)
                self._next = next(self._incidents, None)
            for incident in [incident for incident in self._current if incident.stop + AFTERMATH_TICKS < tested]:
                self._current.remove(incident)
                if not self.verdicts.setdefault(incident, False):
                    self._say("missed", incident.describe())

    def hear(self, alarm: AlarmRecord) -> None:
        with self._lock:
            if alarm.state == "resolved":
                self._say("ended", f"{alarm.kind} at {', '.join(alarm.at)}: {alarm.ending}")
                return
            tick = round((parse_time(alarm.time) - self._start) / self._period)
            begun = [incident for incident in self._current if incident.start <= tick]
            for incident in begun:
                if incident not in self.verdicts and incident.is_found_by(alarm):
                    self.verdicts[incident] = True
                    self._say("found", f"in tick {tick - incident.start + 1}: {alarm.summary}")
                    return
            nearby = any(set(incident.at) & set(alarm.at) for incident in begun)
            self._say("also" if nearby else "unplanned", alarm.summary)
