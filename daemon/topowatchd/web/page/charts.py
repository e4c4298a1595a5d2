"""What charts.js draws: series in the units that people speak of, each with its usual range."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from topowatch.alarm import Reading
from topowatch.wording import OCTETS
from topowatchd.stream.signals import Measure, Series, Signals, Values, extremes
from topowatchd.stream.view import NO_READING, AlarmView, StreamView
from topowatchd.text.times import parse_time
from topowatchd.web.page.addresses import address
from topowatchd.web.page.atlas import Atlas

Chart = dict[str, Any]
Span = tuple[float, float | None]

HEADROOM = 3
"""Evidence is cut off at this many thresholds, so that one large incident does not flatten the rest."""
FEWEST_USUAL = 8
FRESH_TICKS = 3
_FAR_TICKS = 2000
"""What came before a longer gap than this would squeeze the rest into a line."""
_EVIDENCE_BUCKETS = 150
_FEWEST_READINGS = 6
"""A replay gives one for each batch, and a line through fewer would be a guess."""
_MEASURES: dict[Measure, str] = {
    "": "",
    "out": " sends",
    "in": " receives",
    "errors": " errors",
    "discards": " discards",
    "loss": ": in minus out",
}


class Usual(NamedTuple):
    """The 5th, 50th and 95th percentiles."""

    low: float
    middle: float
    high: float


def unit_of(stream: StreamView, measure: str = "") -> str:
    if measure in ("errors", "discards"):
        return f"{measure}/s"
    return "bit/s" if stream.unit == OCTETS else stream.unit


def columns(stream: StreamView, signals: Signals) -> dict[Series, NDArray[np.float64]]:
    """In the unit that `unit_of` gives."""
    return {
        series: values * (8 if stream.unit == OCTETS and unit_of(stream, series.measure) == "bit/s" else 1)
        for series, values in zip(signals.series, signals.values.T.astype(float), strict=True)
    }


def usual_of(values: NDArray[np.float64]) -> Usual | None:
    present = values[np.isfinite(values)]
    return Usual(*np.percentile(present, [5, 50, 95]).tolist()) if len(present) >= FEWEST_USUAL else None


def latest_of(values: NDArray[np.float64]) -> float | None:
    return next((value for value in values[::-1][:FRESH_TICKS].tolist() if value == value), None)


def outside(times: NDArray[np.float64], spans: Sequence[Span]) -> NDArray[np.bool_]:
    calm = np.ones(len(times), bool)
    for start, stop in spans:
        calm &= (times < start) | (times > (np.inf if stop is None else stop))
    return calm


def span_of(alarm: AlarmView) -> Span:
    return parse_time(alarm.firing.since), alarm.resolved_at


def signal_chart(
    stream: StreamView, atlas: Atlas, signals: Signals, spans: Sequence[Span], calm: NDArray[np.bool_], *, live: bool
) -> Chart | None:
    """`spans` are shaded, and the `calm` rows say what is usual. Series without values are left out."""
    first = int(np.flatnonzero(np.diff(signals.times, prepend=-np.inf) > _FAR_TICKS * stream.period).max(initial=0))
    rows = [
        {
            "label": atlas.label(series.name) + _MEASURES[series.measure],
            "address": address(stream.name, place=series.name) if live else None,
            "unit": unit_of(stream, series.measure),
            "values": _rounded(values[first:]),
            "usual": usual_of(values[calm]),
        }
        for series, values in columns(stream, signals).items()
        if np.isfinite(values[first:]).any()
    ]
    chart = {"period": stream.period, "times": signals.times[first:].tolist(), "thinned": signals.thinned}
    return chart | {"spans": spans, "rows": rows} if rows else None


def evidence_chart(stream: StreamView) -> Chart | None:
    points = {point.time: dict(point.readings) for point in stream.evidence}
    if len(points) < _FEWEST_READINGS:
        return None
    alarms = [it for it in (*stream.recent_alarms, *stream.open_alarms) if it.fired_at >= stream.evidence[0].time]
    # A backlog is sampled coarsely, and the line must not miss the moments at which it crossed.
    for alarm in alarms:
        record = alarm.firing
        points.setdefault(alarm.fired_at, {})[record.detector] = Reading(record.evidence, record.threshold)
    times, rows = np.array(sorted(points)), []
    learning = {name for name, it in stream.status.detectors.items() if it.sight == "learning"}
    for detector in (name for name, raised in stream.alarms_raised.items() if raised or name not in learning):
        readings = [points[time].get(detector, NO_READING) for time in times.tolist()]
        lines: Values = np.array([(it.evidence, it.threshold) for it in readings]).clip(0, 1e30).astype(np.float32)
        lines[lines[:, 1] >= 1e30] = np.nan  # No threshold yet, so no test.
        if np.count_nonzero(tested := np.isfinite(lines[:, 1])) >= 2:
            top = HEADROOM * max(float(np.median(lines[tested, 1])), 1)
            kept, lines = extremes(times, lines, _EVIDENCE_BUCKETS)
            evidence, threshold = lines.T.astype(float).round(1).tolist()
            spans = [(it.fired_at, it.resolved_at) for it in alarms if it.firing.detector == detector]
            rows.append(
                {"label": detector, "unit": "", "values": evidence, "threshold": threshold, "top": top, "spans": spans}
            )
    return {"period": None, "times": kept.tolist(), "thinned": None, "spans": [], "rows": rows} if rows else None


def _rounded(values: NDArray[np.float64]) -> list[float]:
    """To what a 32-bit float holds, which keeps the page short."""
    return [float(f"{value:.7g}") for value in values.tolist()]
