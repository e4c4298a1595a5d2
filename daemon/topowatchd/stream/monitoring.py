"""Runs a monitor over a stream's closed ticks."""

import re
from typing import TYPE_CHECKING

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from topowatch import options
from topowatch.alarm import Alarm, Ending, Reading, Status
from topowatch.numerics.packing import pack, unpack
from topowatchd.config.stream import StreamConfig
from topowatchd.state import State, nest, part
from topowatchd.stream.alarm_record import AlarmRecord, record_alarm
from topowatchd.stream.dropouts import Dropouts
from topowatchd.stream.history import AlarmHistory, EvidenceHistory
from topowatchd.stream.mutes import counted_from, resolve_mutes
from topowatchd.ticks.timeline import Ticks
from topowatchd.topology.model import Topology

if TYPE_CHECKING:
    from topowatch import Monitor

_MOST_TICKS_AT_ONCE = 128


class Monitoring:
    """The monitor is made when the first tick comes, since its cycles and mutes count from there."""

    def __init__(self, name: str, config: StreamConfig, topology: Topology, whole_history: bool) -> None:
        options.validate(topology.graph, config.detectors, config.baseline)
        self._name, self._config, self._topology = name, config, topology
        self._period = float(config.period)
        self._mutes = resolve_mutes(config.mute, topology, self._period)
        self._monitor: Monitor | None = None
        self._origin = 0
        self._columns: NDArray[np.intp] | None = None
        self.raised = {detector.name: 0 for detector in options.resolve_detectors(config.detectors)}
        self.evidence = EvidenceHistory(whole_history)
        self.alarms = AlarmHistory(topology, whole_history)

    def status(self) -> Status:
        if self._monitor is None:
            return Status(False, "no data yet", learned_ticks=0, missing_share=1.0, readings={})
        return self._monitor.status()

    def observe(self, ticks: Ticks) -> list[AlarmRecord]:
        records = []
        monitor = self._monitor
        if monitor is None or ticks.first < self._origin + monitor.tick:
            # If there was a monitor, the stream's clock has been set back.
            records += self.abandon("no data", ticks.first * self._period)
            monitor = self._start(ticks.first)
        if gap := ticks.first - self._origin - monitor.tick:
            records += map(self._record, monitor.skip(gap))
        step = min(self.alarms.depth // 2, _MOST_TICKS_AT_ONCE)
        for done in range(0, len(ticks.values), step):
            records += self._update(monitor, ticks.first + done, ticks.values[done : done + step])
        return records

    def _update(self, monitor: "Monitor", first: int, values: NDArray[np.float64]) -> list[AlarmRecord]:
        times = (first + np.arange(len(values), dtype=np.float64)) * self._period
        self.alarms.remember(times, values)
        records, seen = [], 0
        for alarm in monitor.update(values if self._columns is None else values.take(self._columns, 1)):
            # An alarm may tell only of what was known at its tick, however large the batch.
            known = max(seen, self._origin + alarm.tick + 1 - first)
            self._dropouts.advance(first + seen, values[seen:known])
            seen = known
            records.append(self._record(alarm))
        self._dropouts.advance(first + seen, values[seen:])
        self.evidence.add(float(times[-1]), monitor.status().readings)
        return records

    def _start(self, origin: int) -> "Monitor":
        from topowatch import Monitor  # loads the compiled kernels

        config = self._config
        graph = _in_standard_order(self._topology.graph)
        if tuple(graph) != self._topology.nodes:
            self._columns = np.array([self._topology.columns[node] for node in graph])
        self._origin = origin
        self._dropouts = Dropouts(self._topology)
        self._monitor = Monitor(
            graph,
            false_alarm_every=config.budget_ticks,
            detectors=config.detectors,
            baseline=config.baseline,
            period=self._period,
            start=origin * self._period,
            name=self._name,
            unit=config.unit,
            mute=[counted_from(origin, mute) for mute in self._mutes],
            new_normal_after=config.new_normal_after.ticks(self._period) if config.new_normal_after else None,
        )
        return self._monitor

    def _record(self, alarm: Alarm) -> AlarmRecord:
        time = (self._origin + alarm.tick) * self._period
        dropped = []
        if alarm.state == "firing":
            dropped = self._dropouts.near(map(str, alarm.nodes), self._origin + alarm.since)
            self.raised[alarm.detector] = self.raised.get(alarm.detector, 0) + 1
            reading = Reading(alarm.evidence, alarm.threshold)
            self.evidence.add(time, {**self.status().readings, alarm.detector: reading})
        record = record_alarm(alarm, self._name, self._topology, self._origin * self._period, self._period, dropped)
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
            **nest("dropouts", self._dropouts.export_state()),
            **nest("monitor", self._monitor.export_state()),
        }

    def restore_state(self, state: State) -> None:
        if state:
            origin, alarms = unpack(state["alarms"])
            self._start(origin).restore_state(part("monitor", state))
            self._dropouts.restore_state(part("dropouts", state))
            self.alarms.restore(alarms)


def _in_standard_order(graph: "nx.Graph[str]") -> "nx.Graph[str]":
    """The order of a file's lines must not decide ties between paths, and so which alarms are raised."""
    nodes = sorted(graph, key=lambda name: (re.sub(r"\d+", lambda digits: digits[0].zfill(12), name), name))
    rank = {node: position for position, node in enumerate(nodes)}
    ordered: nx.Graph[str] = nx.Graph()
    ordered.add_nodes_from(nodes)
    ordered.add_edges_from(
        (node, other, graph[node][other])
        for node in nodes
        for other in sorted(graph[node], key=rank.__getitem__)
        if rank[other] > rank[node]
    )
    return ordered
