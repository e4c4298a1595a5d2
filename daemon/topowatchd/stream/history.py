"""The bounded past that a stream keeps for people to look at. Detection depends on none of it."""

import zlib
from collections import deque
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from topowatch.alarm import Reading
from topowatch.graph.cabling import Cabling
from topowatch.numerics.arrays import Doubles
from topowatchd.stream.alarm_record import AlarmRecord
from topowatchd.stream.charted import series_of
from topowatchd.stream.recent import Recent, Tape
from topowatchd.stream.signals import Measure, Series, Signals, Times
from topowatchd.stream.view import NO_READING, AlarmView, EvidencePoint
from topowatchd.text.times import parse_time
from topowatchd.topology.model import Topology

ENDED_ALARMS = 1000
DETAILED_ALARMS = 50
"""The charts of older ones are sketches, so that a thousand alarms do not swell every checkpoint."""
_SKETCH_SERIES, _SKETCH_ROWS = 4, 48
_EVIDENCE_POINTS = 720
_RECENT_TICKS = 768
"""Enough for the longest window that a detector has by default, a batch after it, and a stretch before it."""
_STORED_TICKS = 160
"""Those that a checkpoint holds, so that an alarm just after a restart has a before."""
_RECENT_VALUES, _STORED_VALUES = 4_000_000, 250_000
"""The most that are in memory and in a checkpoint, of nodes and again of ports."""
_TICKS_BEFORE = 96
_TICKS_TO_MISS_A_PORT = 32
"""A port that had a value this recently is missing from its router's sum, not left out of it."""
_MOST_ROWS, _ROWS_IN_FULL, _THINNED_ROWS = 768, 192, 256
"""A chart that outgrows the first keeps the second at each end, and the third for all between."""
_PORT_MEASURES: tuple[Measure, ...] = ("out", "in", "errors", "discards")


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

    def export(self) -> list[Any]:
        detectors = list(dict.fromkeys(name for point in self.points for name in point.readings))
        readings = (point.readings.get(name, NO_READING) for point in self.points for name in detectors)
        with np.errstate(over="ignore"):
            values = np.array([(it.evidence, it.threshold) for it in readings], "<f4")
        return [detectors, [point.time for point in self.points], values.tobytes()]

    def restore(self, exported: list[Any]) -> None:
        detectors, times, values = exported
        rows = np.frombuffer(values, "<f4").reshape(len(times), len(detectors), 2).tolist()
        for time, row in zip(times, rows, strict=True):
            self.add(time, {name: Reading(*it) for name, it in zip(detectors, row, strict=True) if it[1] == it[1]})


def _peak(first: EvidencePoint, second: EvidencePoint) -> EvidencePoint:
    readings = dict(first.readings)
    for detector, reading in second.readings.items():
        readings[detector] = max(readings.get(detector, reading), reading, key=lambda r: r.evidence - r.threshold)
    return EvidencePoint(second.time, readings)


class AlarmHistory:
    """Open and past alarms, each with its charts, and the recent values from which those begin."""

    def __init__(self, topology: Topology, whole: bool) -> None:
        self.open: dict[str, AlarmView] = {}
        self.ended: deque[AlarmView] = deque(maxlen=ENDED_ALARMS)
        self._topology, self._whole = topology, whole
        ticks = _ticks_for(len(topology.nodes))
        self.depth = min(ticks, 256)
        """The most ticks that `remember` takes at once."""
        self._tapes: dict[Measure, Tape] = {"": Tape(ticks)}
        self._cabling: Cabling | None = None
        self._packed: dict[AlarmView, bytes] = {}

    def remember_ports(self, times: Times, cabling: Cabling, readings: Mapping[str, Doubles]) -> None:
        """Call it before `remember`, for the same ticks."""
        self._cabling = cabling
        for measure in _PORT_MEASURES:
            if measure in readings:
                self._tape(measure, len(cabling.ports)).append(cabling.index, times, readings[measure])

    def _tape(self, measure: Measure, ports: int) -> Tape:
        if measure not in self._tapes:
            self._tapes[measure] = Tape(_ticks_for(len(_PORT_MEASURES) * ports))
        return self._tapes[measure]

    def remember(self, times: Times, values: Doubles) -> None:
        self._tapes[""].append(self._topology.columns, times, values)
        if self.open:
            latest = self.recent().last(len(times) + _TICKS_TO_MISS_A_PORT)
            for alarm in self.open.values():
                if alarm.signals.series:
                    longer = alarm.signals.extended(latest.take(alarm.signals.series).rows(slice(-len(times), None)))
                    self.open[alarm.firing.id] = replace(alarm, signals=_bounded(longer))

    def recent(self) -> Recent:
        return Recent({measure: tape.pages() for measure, tape in self._tapes.items()}, self._cabling)

    def add(self, record: AlarmRecord, time: float) -> None:
        if record.state == "firing":
            signals = self.recent().take(series_of(record, self._topology, self._cabling))
            began, fired = np.searchsorted(signals.times, [parse_time(record.since), time]).tolist()
            first = max(began - max(_TICKS_BEFORE, (fired - began) // 2), 0)
            self.open[record.id] = AlarmView(record, time, signals.rows(slice(first, None)))
        elif alarm := self.open.pop(record.id, None):
            self.ended.append(replace(alarm, resolved=record, resolved_at=time))
            if not self._whole and len(self.ended) > DETAILED_ALARMS:
                self.ended[-DETAILED_ALARMS - 1] = _sketch(self.ended[-DETAILED_ALARMS - 1])

    def export(self) -> dict[str, Any]:
        old = len(self.ended) - DETAILED_ALARMS if self._whole else 0
        # An alarm that has ended is packed once, however many checkpoints hold it.
        self._packed = {
            alarm: self._packed.get(alarm) or _pack(_sketch(alarm) if number < old else alarm)
            for number, alarm in enumerate(self.ended)
        }
        shares = {"": _STORED_VALUES} | dict.fromkeys(_PORT_MEASURES, _STORED_VALUES // len(_PORT_MEASURES))
        return {
            "alarms": [*self._packed.values(), *map(_pack, self.open.values())],
            "tapes": {it: tape.export(_STORED_TICKS, shares[it]) for it, tape in self._tapes.items()},
        }

    def restore(self, exported: dict[str, Any] | list[Any]) -> None:
        """A list is what earlier releases stored: the record and time of each open alarm."""
        if isinstance(exported, list):
            for record, time in exported:
                self.add(msgspec.convert(record, AlarmRecord), time)
            return
        for packed in exported["alarms"]:
            if (alarm := _unpack(packed)).resolved:
                self.ended.append(alarm)
                self._packed[alarm] = packed
            else:
                self.open[alarm.firing.id] = alarm
        for measure, stored in exported["tapes"].items():
            if stored:
                self._tape(measure, len(stored[0])).restore(stored)


def _ticks_for(series: int) -> int:
    return min(max(_RECENT_VALUES // series, 16), _RECENT_TICKS)


def _bounded(signals: Signals) -> Signals:
    rows = len(signals.times)
    return signals.thin(_ROWS_IN_FULL, rows - _ROWS_IN_FULL, _THINNED_ROWS) if rows > _MOST_ROWS else signals


def _sketch(alarm: AlarmView) -> AlarmView:
    signals = alarm.signals
    fewer = replace(signals, series=signals.series[:_SKETCH_SERIES], values=signals.values[:, :_SKETCH_SERIES])
    return replace(alarm, signals=fewer.thin(0, len(signals.times), _SKETCH_ROWS))


class _Stored(msgspec.Struct):
    firing: AlarmRecord
    fired_at: float
    resolved: AlarmRecord | None
    resolved_at: float | None
    series: tuple[Series, ...]
    times: bytes
    values: bytes
    thinned: tuple[float, float] | None


def _pack(alarm: AlarmView) -> bytes:
    signals = alarm.signals
    arrays = signals.times.astype("<f8").tobytes(), signals.values.astype("<f4").tobytes()
    stored = _Stored(
        alarm.firing, alarm.fired_at, alarm.resolved, alarm.resolved_at, signals.series, *arrays, signals.thinned
    )
    return zlib.compress(msgspec.msgpack.encode(stored, enc_hook=np.generic.item))


def _unpack(packed: bytes) -> AlarmView:
    stored = msgspec.msgpack.decode(zlib.decompress(packed), type=_Stored)
    times = np.frombuffer(stored.times, "<f8")
    values = np.frombuffer(stored.values, "<f4").reshape(len(times), len(stored.series))
    signals = Signals(stored.series, times, values, stored.thinned)
    return AlarmView(stored.firing, stored.fired_at, signals, stored.resolved, stored.resolved_at)
