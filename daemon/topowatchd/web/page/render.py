"""Fills the templates. Jinja escapes every value, and the policy lets only the page's own script run."""

import base64
import hashlib
import heapq
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from topowatchd.service.view import ServiceView
from topowatchd.stream.backtest import Backtest
from topowatchd.stream.view import StreamView
from topowatchd.text.times import format_duration
from topowatchd.web import wording
from topowatchd.web.condition import learned_condition, snapshot_age
from topowatchd.web.metrics import VERSION
from topowatchd.web.page import overview, views
from topowatchd.web.page.topology import draw_topology

MAX_PICTURED = 100

_STYLE, _SCRIPT = (
    files("topowatchd.web").joinpath("templates", name).read_text(encoding="utf-8")
    for name in ("page.css", "refresh.js")
)


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


CONTENT_SECURITY_POLICY = (
    f"default-src 'none'; style-src {_digest(_STYLE)}; script-src {_digest(_SCRIPT)}; "
    "connect-src 'self'; img-src data:; base-uri 'none'"
)

_FUNCTIONS: dict[str, Any] = {
    "alarm_detail": views.alarm_detail,
    "alarms_of": views.alarms_of,
    "draw_topology": draw_topology,
    "evidence_charts": views.evidence_charts,
    "open_links": views.open_links,
    "place_of": views.place_of,
    "snapshot_age": snapshot_age,
    "tone_of": overview.tone_of,
}
_templates = Environment(
    loader=PackageLoader("topowatchd.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(_FUNCTIONS, style=Markup(_STYLE), version=VERSION)
_templates.filters.update(
    counted=wording.counted,
    duration=format_duration,
    listed=wording.listed,
    moment=wording.moment,
    quantity=wording.quantity,
    span=wording.span,
)


def status_page(service: ServiceView, now: float, query: Mapping[str, str]) -> str:
    """The stream and alarm that `query` names, or else those that most need a look."""
    rows = overview.stream_rows(service, now)
    name, alarm_id = query.get("stream"), query.get("alarm")
    row = next((row for row in rows if name in (None, row.owned.name)), None)
    alarms = views.alarms_of(row.owned.stream) if row and row.owned.stream else []
    wanted = (alarm for alarm in alarms if (alarm.firing.id == alarm_id if alarm_id else not alarm.resolved))
    return _templates.get_template("status.html").render(
        banners=overview.banners(service, rows, now),
        rows=rows,
        row=row,
        alarms=alarms,
        alarm=next(wanted, None),
        query=query,
        now=now,
        script=Markup(_SCRIPT),
    )


def report_page(stream: StreamView, backtest: Backtest, source: str, notes: Sequence[str]) -> str:
    alarms = sorted(views.alarms_of(stream), key=lambda alarm: alarm.fired_at)
    strongest = heapq.nlargest(MAX_PICTURED, alarms, key=lambda alarm: alarm.firing.evidence - alarm.firing.threshold)
    return _templates.get_template("report.html").render(
        stream=stream,
        backtest=backtest,
        source=source or stream.name,
        notes=notes,
        condition=learned_condition(stream),
        alarms=alarms,
        pictured=set(strongest),
        policy=CONTENT_SECURITY_POLICY,
    )
