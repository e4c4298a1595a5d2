"""A stream and its alarms, made ready for the templates."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from topowatch.alarm import Reading
from topowatchd.stream.view import AlarmView, StreamView
from topowatchd.text.times import parse_time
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
    return {detector: _evidence_chart(stream, detector) for detector in stream.alarms_raised}


def _evidence_chart(stream: StreamView, detector: str) -> EvidenceChart | None:
    if not stream.evidence:
        return None
    alarms = [alarm for alarm in alarms_of(stream) if alarm.firing.detector == detector]
    readings = {point.time: point.readings.get(detector, _NO_READING) for point in stream.evidence}
    # A backlog is sampled coarsely, and the line must not miss the moments at which it crossed.
    for alarm in (alarm for alarm in alarms if alarm.fired_at >= stream.evidence[0].time):
        readings[alarm.fired_at] = Reading(alarm.firing.evidence, alarm.firing.threshold)
    lines = np.array(sorted((time, reading.evidence, reading.threshold) for time, reading in readings.items())).T
    return evidence_chart(lines[0], lines[1], lines[2], [(alarm.fired_at, alarm.resolved_at) for alarm in alarms])
