"""Runs a monitor over a stream's closed ticks."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from topowatch import options
from topowatch.alarm import Alarm, Ending, Reading, Status
from topowatch.baseline.timing import BLOCK
from topowatch.numerics.arrays import Doubles
from topowatch.numerics.packing import pack, unpack
from topowatchd.config.stream import StreamConfig
from topowatchd.state import State, nest, part
from topowatchd.stream.alarm_record import AlarmRecord, record_alarm
from topowatchd.stream.coverage import Coverage
from topowatchd.stream.feeds import NodeFeed, PortFeed
from topowatchd.stream.history import AlarmHistory, EvidenceHistory
from topowatchd.stream.mutes import counted_from, in_force, resolve_mutes
from topowatchd.stream.reissues import Reissues
from topowatchd.ticks.timeline import Ticks
from topowatchd.topology.slots import Slots

if TYPE_CHECKING:
    from topowatch import Monitor

_MOST_TICKS_AT_ONCE = 128
_TICKS_TO_A_LOOK = BLOCK
"""Within this many, every detector has looked at its alarms again."""


class Monitoring:
    """The monitor is made when the first tick comes, since its cycles and mutes count from there."""

    def __init__(self, name: str, config: StreamConfig, slots: Slots, whole_history: bool) -> None:
        topology = slots.topology
        options.validate(topology.network, config.detectors, config.baseline, on_links=bool(topology.circuits))
        self._name, self._config, self._slots, self._period = name, config, slots, float(config.period)
        self._mutes = resolve_mutes(config.mute, slots, self._period)
        self._monitor: Monitor | None = None
        self._origin = 0
        self._reissues = Reissues()
        self._mutes_changed = False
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
            records += self._records(monitor.skip(gap))
        step = 1 if self._reissues.pending else min(self.alarms.depth // 2, _MOST_TICKS_AT_ONCE)
        for done in range(0, len(ticks.values), step):
            records += self._update(monitor, ticks.first + done, self._slots.widen(ticks.values[done : done + step]))
        return records

    def _update(self, monitor: "Monitor", first: int, values: Doubles) -> list[AlarmRecord]:
        times, readings = (first + np.arange(len(values), dtype=np.float64)) * self._period, self._feed.readings(values)
        if isinstance(self._feed, PortFeed) and isinstance(readings, dict):
            self.alarms.remember_ports(times, self._feed.network, readings)
        self.alarms.remember(times, self._feed.signals(values, readings))
        self._coverage.add(values)
        records = self._records(monitor.update(readings))
        if self._reissues.pending:
            again = self._reissues.due(monitor.open_alarms, float(times[-1]))
            records += (self._record(replace(alarm, tick=monitor.tick - 1)) for alarm in again)
        self.evidence.add(float(times[-1]), monitor.status().readings)
        return records

    def _start(self, origin: int, state: State | None = None, moved: bool = False) -> "Monitor":
        slots, self._origin = self._slots, origin
        self._feed: NodeFeed | PortFeed = PortFeed(slots, self._unit) if slots.topology.circuits else NodeFeed(slots)
        self._monitor = self._new_monitor([counted_from(origin, mute) for mute in self._mutes])
        if state is not None:
            self._monitor.restore_state(state, moved=moved)
        return self._monitor

    @property
    def _unit(self) -> str:
        return self._config.unit or self._slots.unit

    def _new_monitor(self, mutes: Sequence[options.Mute]) -> "Monitor":
        from topowatch import Monitor  # loads the compiled kernels

        config = self._config
        return Monitor(
            self._feed.network,
            false_alarm_every=config.budget_ticks,
            detectors=config.detectors,
            baseline=config.baseline,
            period=self._period,
            start=self.start,
            name=self._name,
            unit=self._unit,
            mute=mutes,
            new_normal_after=config.new_normal_after.ticks(self._period) if config.new_normal_after else None,
        )

    def _records(self, alarms: Iterable[Alarm]) -> list[AlarmRecord]:
        return [self._record(alarm) for alarm in self._reissues.passed_on(alarms)]

    def _record(self, alarm: Alarm) -> AlarmRecord:
        time = (self._origin + alarm.tick) * self._period
        if alarm.state == "firing":
            self.raised[alarm.detector] = self.raised.get(alarm.detector, 0) + 1
            reading = Reading(alarm.evidence, alarm.threshold)
            self.evidence.add(time, {**self.status().readings, alarm.detector: reading})
        record = record_alarm(alarm, self._name, self._slots.topology, self.start, self._period)
        self.alarms.add(record, time)
        return record

    def end(self, alarm: str, ending: Ending, time: float) -> AlarmRecord:
        """End an alarm ahead of the monitor."""
        record = self.alarms.open[alarm].firing.cut_short(ending, time)
        self.alarms.add(record, time)
        self._reissues.ended(alarm, unless_by=time + _TICKS_TO_A_LOOK * self._period)
        return record

    def end_ruled_out(self, time: float) -> list[AlarmRecord]:
        """A copy of the monitor is taken on to its next look, to see what it would make of the new config."""
        if self._monitor is None:
            return []
        mutes = in_force(self._mutes, self._origin + self._monitor.tick - 1) if self._mutes_changed else []
        trial = self._new_monitor(mutes)
        trial.restore_state(self._monitor.export_state())
        ended = {self._reissues.known_as(alarm.id): alarm.ending for alarm in trial.skip(_TICKS_TO_A_LOOK)}
        return [
            self.end(alarm, ending, time)
            for alarm, ending in ended.items()
            if alarm in self.alarms.open and (ending == "muted" or ending == "reconfigured")
        ]

    def abandon(self, ending: Ending, time: float) -> list[AlarmRecord]:
        """Drop the monitor, and end the alarms that it has open."""
        self._monitor, self._reissues = None, Reissues()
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
            "evidence": pack(self.evidence.export()),
            "ports": pack([self._slots.unit, self._slots.other_ports]),
            "mutes": pack(self._described_mutes()),
            "reissues": pack(self._reissues.export()),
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
        self.evidence.restore(unpack(state["evidence"]))
        self._reissues.restore(unpack(state["reissues"]))
        self._mutes_changed = unpack(state["mutes"]) != self._described_mutes()

    def _described_mutes(self) -> list[str]:
        return [mute.describe() for mute in self._config.mute]
