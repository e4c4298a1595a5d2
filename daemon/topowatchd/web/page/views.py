"""A stream and its alarms, made ready for the templates."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from topowatch.alarm import Reading
from topowatchd.inputs.times import parse_time
from topowatchd.stream.view import AlarmView, StreamView
from topowatchd.web.page.charts import Axis, EvidenceChart, SignalChart, evidence_chart, signal_chart
from topowatchd.web.page.topology import Drawing, Link, draw_topology
from topowatchd.web.wording import MAX_LISTED, listed

_NO_READING = Reading(np.nan, np.nan)


@dataclass(frozen=True, slots=True)
class AlarmDetail:
    since: float
    drawing: Drawing | None
    signals: list[tuple[str, SignalChart | None]]
    axis: Axis
    band: tuple[float, float]


def alarms_of(stream: StreamView) -> list[AlarmView]:
    """Open ones first, then the newest."""
    alarms = [*stream.open_alarms, *stream.recent_alarms]
    return sorted(alarms, key=lambda alarm: (alarm.resolved is not None, -alarm.fired_at))


def place_of(alarm: AlarmView) -> str:
    """The nodes, joined by dashes where they form a chain."""
    nodes, links = alarm.firing.nodes, {frozenset(link) for link in alarm.firing.links}
    is_chain = len(nodes) <= MAX_LISTED and all(frozenset(pair) in links for pair in pairwise(nodes))
    return " — ".join(nodes) if is_chain else listed(nodes)


def open_links(stream: StreamView, apart_from: AlarmView | None = None) -> list[Link]:
    return [link for alarm in stream.open_alarms if alarm is not apart_from for link in alarm.firing.links]


def alarm_detail(stream: StreamView, alarm: AlarmView) -> AlarmDetail:
    record, signals = alarm.firing, alarm.signals
    since = parse_time(record.since)
    axis = Axis(signals.times[0], signals.times[-1]) if len(signals.times) else Axis(since, alarm.fired_at)
    charts = [
        (node, signal_chart(axis, signals.times, values))
        for node, values in zip(signals.nodes, signals.values.T.astype(float), strict=True)
    ]
    drawing = draw_topology(stream.topology.graph, record.nodes, record.links, open_links(stream, apart_from=alarm))
    return AlarmDetail(since, drawing, charts, axis, axis.band(since, alarm.resolved_at))


def evidence_charts(stream: StreamView) -> dict[str, EvidenceChart | None]:
    times, alarms = np.array([point.time for point in stream.evidence]), alarms_of(stream)
    charts = {}
    for detector in stream.alarms_raised:
        readings = [point.readings.get(detector, _NO_READING) for point in stream.evidence]
        charts[detector] = evidence_chart(
            times,
            np.array([reading.evidence for reading in readings]),
            np.array([reading.threshold for reading in readings]),
            [(alarm.fired_at, alarm.resolved_at) for alarm in alarms if alarm.firing.detector == detector],
        )
    return charts
