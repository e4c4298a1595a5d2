"""Runs a monitor over a stream's closed ticks."""

from typing import TYPE_CHECKING

import numpy as np

from topowatch import options
from topowatch.alarm import Alarm, Ending, Reading, Status
from topowatch.numerics.arrays import Doubles
from topowatch.numerics.packing import pack, unpack
from topowatchd.config.stream import StreamConfig
from topowatchd.state import State, nest, part
from topowatchd.stream.alarm_record import AlarmRecord, record_alarm
from topowatchd.stream.coverage import Coverage
from topowatchd.stream.feeds import NodeFeed, PortFeed
from topowatchd.stream.history import AlarmHistory, EvidenceHistory
from topowatchd.stream.mutes import counted_from, resolve_mutes
from topowatchd.ticks.timeline import Ticks
from topowatchd.topology.slots import Slots

if TYPE_CHECKING:
    from topowatch import Monitor

_MOST_TICKS_AT_ONCE = 128


class Monitoring:
    """The monitor is made when the first tick comes, since its cycles and mutes count from there."""

    def __init__(self, name: str, config: StreamConfig, slots: Slots, whole_history: bool) -> None:
        topology = slots.topology
        options.validate(topology.graph, config.detectors, config.baseline, on_links=bool(topology.circuits))
        self._name, self._config, self._slots, self._period = name, config, slots, float(config.period)
        self._mutes = resolve_mutes(config.mute, slots, self._period)
        self._monitor: Monitor | None = None
        self._origin = 0
        self._coverage = Coverage(slots)
        self.raised = {detector.name: 0 for detector in options.resolve_detectors(config.detectors)}
        self.evidence = EvidenceHistory(whole_history)
        self.alarms = AlarmHistory(topology, whole_history)

    @property
    def start(self) -> float:
        return self._origin * self._period

    def status(self) -> Status:
        if self._monitor is None:
            return Status(False, "no data yet", learned_ticks=0, missing_share=1.0, readings={})
        return self._monitor.status()

    def silent_ports(self) -> tuple[str, ...]:
        return self._coverage.silent_ports()

    def observe(self, ticks: Ticks) -> list[AlarmRecord]:
        records, monitor = list[AlarmRecord](), self._monitor
        if monitor is None:
            monitor = self._start(ticks.first)
        elif ticks.first < self._origin + monitor.tick:
            # The stream's clock has been set back. What was learned stays, and its rows are counted anew.
            self.evidence.points.clear()
            monitor = self._start(ticks.first - monitor.tick, monitor.export_state(), moved=True)
        elif self._feed.outgrown:
            monitor = self._start(self._origin, monitor.export_state())
        if gap := ticks.first - self._origin - monitor.tick:
            records += map(self._record, monitor.skip(gap))
        step = min(self.alarms.depth // 2, _MOST_TICKS_AT_ONCE)
        for done in range(0, len(ticks.values), step):
            records += self._update(monitor, ticks.first + done, self._slots.widen(ticks.values[done : done + step]))
        return records

    def _update(self, monitor: "Monitor", first: int, values: Doubles) -> list[AlarmRecord]:
        times, readings = (first + np.arange(len(values), dtype=np.float64)) * self._period, self._feed.readings(values)
        self.alarms.remember(times, self._feed.signals(values, readings))
        self._coverage.add(values)
        records = list(map(self._record, monitor.update(readings)))
        self.evidence.add(float(times[-1]), monitor.status().readings)
        return records

    def _start(self, origin: int, state: State | None = None, moved: bool = False) -> "Monitor":
        from topowatch import Monitor  # loads the compiled kernels

        config, slots = self._config, self._slots
        self._origin, unit = origin, config.unit or slots.unit
        self._feed: NodeFeed | PortFeed = PortFeed(slots, unit) if slots.topology.circuits else NodeFeed(slots)
        self._monitor = Monitor(
            self._feed.network,
            false_alarm_every=config.budget_ticks,
            detectors=config.detectors,
            baseline=config.baseline,
            period=self._period,
            start=self.start,
            name=self._name,
            unit=unit,
            mute=[counted_from(origin, mute) for mute in self._mutes],
            new_normal_after=config.new_normal_after.ticks(self._period) if config.new_normal_after else None,
        )
        if state is not None:
            self._monitor.restore_state(state, moved=moved)
        return self._monitor

    def _record(self, alarm: Alarm) -> AlarmRecord:
        time = (self._origin + alarm.tick) * self._period
        if alarm.state == "firing":
            self.raised[alarm.detector] = self.raised.get(alarm.detector, 0) + 1
            reading = Reading(alarm.evidence, alarm.threshold)
            self.evidence.add(time, {**self.status().readings, alarm.detector: reading})
        record = record_alarm(alarm, self._name, self._slots.topology, self.start, self._period)
        self.alarms.add(record, time)
        return record

    def abandon(self, ending: Ending, time: float) -> list[AlarmRecord]:
        """Drop the monitor, and end the alarms that it has open."""
        self._monitor = None
        ended = [alarm.firing.cut_short(ending, time) for alarm in self.alarms.open.values()]
        for record in ended:
            self.alarms.add(record, time)
        self.evidence.points.clear()
        return ended

    def export_state(self) -> State:
        if self._monitor is None:
            return {}
        return {
            "alarms": pack([self._origin, self.alarms.export()]),
            "ports": pack([self._slots.unit, self._slots.other_ports]),
            **nest("monitor", self._monitor.export_state()),
        }

    def restore_state(self, state: State) -> None:
        if not state:
            return
        (origin, alarms), (unit, other_ports) = unpack(state["alarms"]), unpack(state["ports"])
        self._slots.locate((self._slots.main, *port) for port in other_ports)
        if self._config.format == "snapshot":
            self._slots.unit = unit
        self._start(origin, part("monitor", state))
        self.alarms.restore(alarms)
