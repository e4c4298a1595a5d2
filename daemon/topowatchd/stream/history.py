"""The bounded past that a stream keeps for people to look at. Detection depends on none of it."""

from collections import deque
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from topowatch.alarm import Reading
from topowatchd.stream.alarm_record import AlarmRecord
from topowatchd.stream.view import AlarmView, EvidencePoint, Signals
from topowatchd.topology.model import Topology

_EVIDENCE_POINTS = 720
_ENDED_ALARMS = 50
_ENDED_ALARMS_OF_A_RECORDING = 1000
_NODES_SHOWN = 12
_TICKS_SHOWN = 768
_RECENT_VALUES = 4_000_000


class EvidenceHistory:
    """The latest readings or, for a whole recording, ever coarser ones that keep the peaks."""

    def __init__(self, whole: bool) -> None:
        self.points: deque[EvidencePoint] = deque(maxlen=None if whole else _EVIDENCE_POINTS)
        self._stride = 1
        self._merged = 0

    def add(self, time: float, readings: Mapping[str, Reading]) -> None:
        if not readings:
            return
        point = EvidencePoint(time, dict(readings))
        self.points.append(_peak(self.points.pop(), point) if self._merged else point)
        self._merged = (self._merged + 1) % self._stride
        if len(self.points) == 2 * _EVIDENCE_POINTS and not self._merged:
            points = list(self.points)
            self.points = deque(map(_peak, points[::2], points[1::2]))
            self._stride *= 2


def _peak(first: EvidencePoint, second: EvidencePoint) -> EvidencePoint:
    readings = dict(first.readings)
    for detector, reading in second.readings.items():
        readings[detector] = max(readings.get(detector, reading), reading, key=lambda r: r.evidence - r.threshold)
    return EvidencePoint(second.time, readings)


class AlarmHistory:
    """Open and recent alarms, each with the signals of its nodes."""

    def __init__(self, topology: Topology, whole: bool) -> None:
        self.open: dict[str, AlarmView] = {}
        self.ended: deque[AlarmView] = deque(maxlen=_ENDED_ALARMS_OF_A_RECORDING if whole else _ENDED_ALARMS)
        self._columns = topology.columns
        self.depth = min(max(_RECENT_VALUES // len(topology.nodes), 16), 256)
        """How many ticks are remembered, and so the most that `remember` takes at once."""
        self._times = np.full(self.depth, np.nan)
        self._values = np.empty((self.depth, len(topology.nodes)), np.float32)
        self._written = 0

    def remember(self, times: NDArray[np.float64], values: NDArray[np.float64]) -> None:
        start = self._written % self.depth
        fits = min(len(times), self.depth - start)
        for ring, new in ((self._times, times), (self._values, values)):
            ring[start : start + fits] = new[:fits]
            ring[: len(new) - fits] = new[fits:]
        self._written += len(times)
        for alarm in self.open.values():
            signals = alarm.signals
            if len(signals.times) < _TICKS_SHOWN:
                added = values[:, [self._columns[node] for node in signals.nodes]].astype(np.float32)
                longer = Signals(signals.nodes, np.append(signals.times, times), np.vstack([signals.values, added]))
                self.open[alarm.firing.id] = replace(alarm, signals=longer)

    def add(self, record: AlarmRecord, time: float) -> None:
        if record.state == "firing":
            self.open[record.id] = AlarmView(record, time, self._signals(record))
        elif alarm := self.open.pop(record.id, None):
            self.ended.append(replace(alarm, resolved=record, resolved_at=time))

    def _signals(self, record: AlarmRecord) -> Signals:
        nodes = tuple(node for node in record.nodes if node in self._columns)[:_NODES_SHOWN]
        rows = np.arange(max(0, self._written - self.depth), self._written) % self.depth
        columns = np.array([self._columns[node] for node in nodes], dtype=np.intp)
        return Signals(nodes, self._times[rows], self._values[np.ix_(rows, columns)])

    def recent(self) -> Signals:
        rows = np.arange(max(0, self._written - self.depth), self._written) % self.depth
        return Signals(tuple(self._columns), self._times[rows], self._values[rows])

    def export(self) -> list[Any]:
        return [(alarm.firing, alarm.fired_at) for alarm in self.open.values()]

    def restore(self, exported: list[Any]) -> None:
        for record, time in exported:
            self.add(msgspec.convert(record, AlarmRecord), time)
