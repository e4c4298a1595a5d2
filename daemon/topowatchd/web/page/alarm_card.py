"""An alarm in the order in which the person on call needs it: what, how big, what else it did, and what to do."""

import re
from dataclasses import dataclass

import numpy as np

from topowatch.alarm import Effect
from topowatch.graph.cabling import Cabling
from topowatch.wording import listed
from topowatchd.stream.alarm_record import AlarmRecord
from topowatchd.stream.signals import Measure, Series
from topowatchd.stream.view import AlarmView, StreamView
from topowatchd.text.times import parse_time
from topowatchd.web.page import charts
from topowatchd.web.page.atlas import Atlas
from topowatchd.web.page.cause import cable_of, route_of
from topowatchd.web.page.maps import Map, alarm_map
from topowatchd.web.page.runbooks import RUNBOOKS
from topowatchd.web.wording import amounts, change

_NAMES_IN_HEADLINE = 5
_TICKS_OF_A_BALANCE = 5
_METHODS = {
    "circuit": "checks each port's counters against the far end's, the rest of the router's and their own past",
    "shift": "looks for a level that jumps further than this network's levels usually do",
    "path": "looks for a chain of neighbours whose ups and downs have started, or ceased, to keep in step",
    "subgraph": "looks for a change in which signals follow which, as when a link appears or vanishes",
}
_MEASURES = {"level": "", "swing": "Swing of", "loss": "Lost at", "errors": "Errors on", "discards": "Discards on"}


@dataclass(frozen=True, slots=True)
class Change:
    """Values are written out, with their units."""

    measure: str
    name: str
    label: str
    before: str
    fired: str
    by: str
    now: str | None
    """While the alarm is open, and if its series is followed."""


@dataclass(frozen=True, slots=True)
class AlarmCard:
    headline: str
    since: float
    size: Change | None
    effects: list[Change]
    ending: str
    still_down: bool
    runbook: str
    ports: list[str]
    """Those at fault."""
    method: str
    map: Map | None
    chart: charts.Chart | None
    has_before: bool


def alarm_card(stream: StreamView, atlas: Atlas, alarm: AlarmView, *, live: bool) -> AlarmCard:
    record, signals, since = alarm.firing, alarm.signals, parse_time(alarm.firing.since)
    # A window may begin a little after the change does.
    calm = signals.times < since - (alarm.fired_at - since) / 8 - stream.period
    chart = charts.signal_chart(stream, atlas, signals, [charts.span_of(alarm)], calm, live=live)
    effects = _effects(stream, atlas, alarm, follow := live and not alarm.resolved)
    ports = _ports(record, atlas.cabling(stream))
    dead = (it for it in stream.status.down if stream.start + it.since * stream.period <= alarm.fired_at)
    own = {*ports, *record.dropped_to_zero}
    return AlarmCard(
        headline=headline(record, atlas),
        since=since,
        size=_size(record, effects),
        effects=effects,
        ending=_ending(alarm),
        still_down=record.kind in ("down", "flapping") and any(own.intersection(it.interfaces) for it in dead),
        runbook=RUNBOOKS[record.kind],
        ports=ports,
        method=_METHODS.get(record.detector, ""),
        map=alarm_map(stream, atlas, alarm, live=live),
        chart=chart and chart | {"readAt": None if follow else alarm.fired_at},
        has_before=bool(np.isfinite(signals.values[signals.times < since]).any()),
    )


def headline(record: AlarmRecord, atlas: Atlas) -> str:
    at = [atlas.label(name) for name in record.at]
    places, cable = listed(at, _NAMES_IN_HEADLINE), cable_of(record, atlas)
    if record.kind in ("down", "flapping"):
        if cable:
            whole = bool(record.dropped_to_zero)
            return f"{'Link' if whole else 'Part of a bundle'} {record.kind}: {' – '.join(at)}"
        # Between two routers that are both down, nobody sees the link.
        links = ["->".join(ends) for ends in atlas.graph.edges(record.at) if not {*ends} <= {*record.at}]
        if links and {*links} <= {*record.dropped_to_zero}:
            return f"{'Router' if len(at) == 1 else 'Routers'} {record.kind}: {places}"
        return f"Links {record.kind} at {places}"
    if record.kind == "loss":
        return f"Traffic lost on {' → '.join(at)}" if cable else f"Traffic lost in {places}"
    if record.kind == "errors":
        what = "Discards" if record.effects and record.effects[0].measure == "discards" else "Errors"
        return f"{what} on {' – '.join(at) if cable else places}"
    if record.kind == "split":
        return f"Traffic split differently at {places}"
    if record.kind in ("surge", "drop"):
        route = route_of(record, atlas) and len(at) <= _NAMES_IN_HEADLINE + 1
        return f"{record.kind.capitalize()} {'along ' + ' → '.join(at) if route else 'at ' + places}"
    signals = f"the links through {places}" if atlas.noun == "router" else places
    if record.kind == "correlation":
        rose = (record.observed or 0) >= (record.usual or 0)
        return f"{'Moving together' if rose else 'Out of step'}: {signals}"
    return f"Dependence changed: {signals}"


def _effects(stream: StreamView, atlas: Atlas, alarm: AlarmView, follow: bool) -> list[Change]:
    """The cause's own first."""
    record, cabling = alarm.firing, atlas.cabling(stream)
    rows: dict[tuple[str, str], Change] = {}
    # The members of a dead bundle add nothing to the bundle's own row.
    bundles = (stream.topology.circuits.get(it.name) for it in record.effects if it.name in record.dropped_to_zero)
    members = {port for bundle in bundles if bundle for port in bundle.interfaces}
    shown = (it for it in record.effects if it.name not in members or it.measure != "level")
    for effect in sorted(shown, key=lambda it: not _is_cause(it, record)):
        name, unit = _name(effect, cabling), charts.unit_of(stream, effect.measure)
        latest = _now(stream, alarm, name, effect) if follow else None
        before, fired, present = amounts(effect.before, effect.now, latest or 0, unit=unit)
        row = Change(
            _MEASURES[effect.measure],
            name,
            atlas.label(name),
            before,
            fired,
            change(effect.before, effect.now),
            None if latest is None else present,
        )
        rows.setdefault((effect.measure, name), row)
    return list(rows.values())


def _name(effect: Effect, cabling: Cabling | None) -> str:
    """A lone cable's port and its direction are one thing, under the direction's name."""
    if cabling and effect.measure == "level" and (port := cabling.index.get(effect.name)) is not None:
        node = cabling.direction[port]
        return cabling.directions[node] if node >= 0 and cabling.members[node] == 1 else effect.name
    return effect.name


def _now(stream: StreamView, alarm: AlarmView, name: str, effect: Effect) -> float | None:
    if effect.measure == "swing":
        return None
    if effect.measure == "loss":
        return _lost_now(stream, alarm) if alarm.firing.kind == "loss" else None
    own: Measure = "" if name in stream.topology.columns else "out"
    latest = stream.recent.last(charts.FRESH_TICKS).take(
        [Series(name, own if effect.measure == "level" else effect.measure)]
    )
    return charts.latest_of(*charts.columns(stream, latest).values())


def _lost_now(stream: StreamView, alarm: AlarmView) -> float | None:
    """Counters are read at different moments, so a balance has an offset, and one tick of it is noisy."""
    before = alarm.signals.times < parse_time(alarm.firing.since)
    for series, values in charts.columns(stream, alarm.signals).items():
        usual, last = charts.usual_of(values[before]), values[~before][-_TICKS_OF_A_BALANCE:]
        if series.measure == "loss" and usual and np.isfinite(last).any():
            return max(float(np.nanmedian(last)) - usual.middle, 0)
    return None


def _is_cause(effect: Effect, record: AlarmRecord) -> bool:
    if record.kind in ("down", "flapping"):
        return effect.now == 0
    if record.kind in ("loss", "errors"):
        return effect.measure != "level"
    if record.kind == "split":
        return effect.name in (record.interfaces if record.detector == "circuit" else record.nodes)[:1]
    return (effect.now > effect.before) == (record.kind == "surge") or effect.measure == "swing"


def _size(record: AlarmRecord, effects: list[Change]) -> Change | None:
    if record.kind == "correlation" and record.observed is not None and record.usual is not None:
        return Change("Correlation", "", "", f"{record.usual:z.2f}", f"{record.observed:z.2f}", "", None)
    return effects[0] if effects else None


def _ports(record: AlarmRecord, cabling: Cabling | None) -> list[str]:
    """Both ends of each cable. A record goes on from these to its effects' ports, without saying where."""
    if cabling is None or record.kind in ("correlation", "coupling"):
        return []
    named = {effect.name for effect in record.effects if _is_cause(effect, record)}
    for port in record.interfaces:
        if re.search(re.escape(port) + r"(?![\w/])", record.summary):
            named.add(port)
    peers = (cabling.peer[cabling.index[port]] for port in named if port in cabling.index)
    named |= {cabling.ports[peer] for peer in peers if peer >= 0 and record.kind in ("down", "flapping", "loss")}
    return [port for port in record.interfaces if port in named]


def _ending(alarm: AlarmView) -> str:
    """The resolving summary wraps the first one in why it ended, and what happened meanwhile."""
    if alarm.resolved is None:
        return ""
    why, found, meanwhile = alarm.resolved.summary.partition(f": {alarm.firing.summary}")
    return f"{why}.{meanwhile}" if found else f"{(alarm.resolved.ending or 'resolved').capitalize()}."
