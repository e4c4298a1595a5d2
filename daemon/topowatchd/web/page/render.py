"""Fills the templates. Jinja escapes every value, and the policy lets only the page's own script run."""

import base64
import hashlib
import heapq
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import PurePath
from typing import Any

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from topowatchd.config.silences import SilencesConfig
from topowatchd.service.view import ServiceView
from topowatchd.stream.backtest import Backtest
from topowatchd.stream.view import StreamView
from topowatchd.text.times import format_duration
from topowatchd.web import wording
from topowatchd.web.condition import learned_condition, snapshot_age
from topowatchd.web.metrics import VERSION
from topowatchd.web.page import overview
from topowatchd.web.page.addresses import address
from topowatchd.web.page.alarm_card import alarm_card, headline
from topowatchd.web.page.atlas import SMALL, Atlas, Atlases
from topowatchd.web.page.charts import evidence_chart
from topowatchd.web.page.maps import network_map
from topowatchd.web.page.mutes import down_rows, mute_rows
from topowatchd.web.page.quieting import quieting
from topowatchd.web.page.search import MAX_MATCHES
from topowatchd.web.page.selection import select

MAX_PICTURED = 100


def _source(*names: str) -> str:
    return "".join(files("topowatchd.web").joinpath("templates", name).read_text(encoding="utf-8") for name in names)


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _json(value: object) -> Markup:
    """For a script element, or an attribute in single quotes."""
    return Markup(msgspec.json.encode(value).decode().translate({ord(it): f"\\u{ord(it):04x}" for it in "<>&'"}))


def _unbroken(text: str) -> Markup:
    """A browser would break a line at any hyphen in a name."""
    whole = Markup('<span class="word">{}</span>')
    return Markup(" ").join(whole.format(word) if "-" in word else word for word in text.split(" "))


_STYLE, _SCRIPT = _source("page.css"), _source("figure.js", "scene.js", "map.js", "charts.js", "copy.js", "refresh.js")

CONTENT_SECURITY_POLICY = (
    f"default-src 'none'; style-src {_digest(_STYLE)}; script-src {_digest(_SCRIPT)}; "
    "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'self'"
)

_FUNCTIONS: dict[str, Any] = {
    "address": address,
    "alarm_card": alarm_card,
    "down_rows": down_rows,
    "evidence_chart": evidence_chart,
    "headline": headline,
    "most_urgent_first": overview.most_urgent_first,
    "mute_rows": mute_rows,
    "network_map": network_map,
    "quieting": quieting,
    "snapshot_age": snapshot_age,
}
_templates = Environment(
    loader=PackageLoader("topowatchd.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(_FUNCTIONS, style=Markup(_STYLE), script=Markup(_SCRIPT), version=VERSION)
_templates.filters.update(
    counted=wording.counted,
    duration=format_duration,
    json=_json,
    listed=wording.listed,
    unbroken=_unbroken,
    moment=wording.moment,
    span=wording.span,
)


def status_page(service: ServiceView, now: float, query: Mapping[str, str], atlases: Atlases) -> str:
    """What `query` names, or else the stream and alarm that most need a look."""
    rows = overview.stream_rows(service, now)
    chosen = select(service, rows, query, atlases, now)
    return _templates.get_template("status.html").render(
        live=True,
        now=now,
        query=query,
        silences=service.silences,
        banners=overview.banners(service, rows, atlases, now),
        rows=rows,
        chosen=chosen,
        stream=chosen.stream,
        atlas=chosen.stream and atlases.of(chosen.stream),
        atlases=atlases,
        most_matches=MAX_MATCHES,
    )


def report_page(stream: StreamView, backtest: Backtest, source: str, notes: Sequence[str]) -> str:
    alarms = sorted((*stream.recent_alarms, *stream.open_alarms), key=lambda alarm: alarm.fired_at)
    strongest = heapq.nlargest(MAX_PICTURED, alarms, key=lambda alarm: alarm.firing.evidence - alarm.firing.threshold)
    atlas = Atlas(stream.topology)
    return _templates.get_template("report.html").render(
        live=False,
        now=None,
        silences=SilencesConfig(),
        stream=stream,
        atlas=atlas,
        whole=atlas.whole._asdict() if len(atlas.graph) > SMALL and atlas.version else None,
        state=overview.state_of(learned_condition(stream)),
        title=PurePath(source).name or stream.name,
        source=source,
        notes=notes,
        backtest=backtest,
        banner=overview.verdict(backtest),
        alarms=alarms,
        pictured=sorted(strongest, key=alarms.index),
        policy=CONTENT_SECURITY_POLICY,
    )
