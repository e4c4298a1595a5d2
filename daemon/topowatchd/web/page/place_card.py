"""One router, node, link or port: its recent values against the usual, its neighbours and its alarms."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from topowatch.graph.cabling import Cabling
from topowatchd.stream.signals import Measure, Series
from topowatchd.stream.view import AlarmView, StreamView
from topowatchd.web.alarm_filter import touches
from topowatchd.web.page import charts
from topowatchd.web.page.atlas import Atlas, PlaceKind
from topowatchd.web.page.maps import Map, place_map
from topowatchd.web.page.mutes import DownRow, down_rows, muted_at
from topowatchd.web.wording import amounts

MAX_NEIGHBOURS = 64
MAX_CHARTS = 8
_OF_A_PORT: tuple[Measure, ...] = ("out", "in", "errors", "discards")


@dataclass(frozen=True, slots=True)
class Level:
    name: str
    now: str
    usual: str
    unusual: bool


@dataclass(frozen=True, slots=True)
class Neighbour:
    name: str
    levels: list[Level]
    """A node's own, or else what is sent to it and what is received from it."""
    ports: list[str]


@dataclass(frozen=True, slots=True)
class PlaceCard:
    name: str
    kind: PlaceKind
    ends: tuple[str, ...]
    """Where it is on the map."""
    muted: bool
    down: list[DownRow]
    silent: list[str]
    chart: charts.Chart | None
    neighbours: list[Neighbour]
    more_neighbours: int
    other_ports: list[str]
    alarms: list[AlarmView]
    map: Map | None


def place_card(stream: StreamView, atlas: Atlas, name: str) -> PlaceCard | None:
    if (kind := atlas.kind_of(name, stream)) is None:
        return None
    cabling = atlas.cabling(stream)
    ends = _ends(name, kind, atlas, cabling)
    around = ends[1:] if kind in ("link", "port") else tuple(islice(atlas.graph[name], MAX_NEIGHBOURS))
    links = [(f"{ends[0]}->{other}", f"{other}->{ends[0]}") for other in around] if kind != "node" else []
    signals = [[node] for node in around] if kind == "node" else [list(pair) for pair in links]
    ports = [_ports(node, cabling) for node, _ in links] or [[] for _ in around]
    names = [name, *(node for pair in links for node in pair)] if kind == "link" else [name]
    alarms = [it for it in (*stream.recent_alarms, *stream.open_alarms) if touches(it, names)]
    down = [
        row
        for row in down_rows(stream, atlas)
        if (name in row.cable.interfaces if kind == "port" else {*ends} <= {*row.cable.at})
    ]

    spans = [charts.span_of(alarm) for alarm in alarms]
    unusual = [*spans, *((row.since, None) for row in down)]
    levels = _levels(stream, [node for group in signals for node in group], unusual)
    unusual_first = sorted(links, key=lambda pair: not any(levels[node].unusual for node in pair))
    own = stream.recent.take(_series(name, kind, unusual_first, ports))
    present = np.flatnonzero(np.isfinite(own.values).any(axis=0))[:MAX_CHARTS].tolist()
    own = stream.recent.take([own.series[column] for column in present])
    muted = muted_at(stream, atlas, stream.last_time or 0)
    return PlaceCard(
        name=name,
        kind=kind,
        ends=ends,
        muted=name in muted.ports or ends[0] in muted.nodes or frozenset(ends) in muted.links,
        down=down,
        silent=[port for port in stream.silent_ports if port == name or port.startswith(f"{name}:")],
        chart=charts.signal_chart(stream, atlas, own, spans, charts.outside(own.times, unusual), live=True),
        neighbours=[
            Neighbour(other, [levels[node] for node in group], cables)
            for other, group, cables in zip(around, signals, ports, strict=True)
        ],
        more_neighbours=len(atlas.graph[name]) - len(around) if name in atlas.graph else 0,
        other_ports=_other_ports(name, cabling) if kind == "router" else [],
        alarms=alarms,
        map=place_map(stream, atlas, ends),
    )


def _ends(name: str, kind: PlaceKind, atlas: Atlas, cabling: Cabling | None) -> tuple[str, ...]:
    if kind != "port" or cabling is None:
        return atlas.ends(name)
    port = cabling.index[name]
    node = cabling.direction[port]
    return cabling.between(node) if node >= 0 else (cabling.routers[cabling.router[port]],)


def _ports(node: str, cabling: Cabling | None) -> list[str]:
    """Those that send in a direction, if the topology names them."""
    numbers = cabling.ports_of(cabling.directions.index(node)).tolist() if cabling else []
    return [cabling.ports[port] for port in numbers if cabling and cabling.ports[port] != node]


def _other_ports(router: str, cabling: Cabling | None) -> list[str]:
    return [port for port in cabling.ports[cabling.cabled :] if port.startswith(f"{router}:")] if cabling else []


def _series(name: str, kind: PlaceKind, links: Sequence[tuple[str, str]], ports: Sequence[list[str]]) -> list[Series]:
    directions = [Series(node) for pair in links for node in pair]
    if kind == "port":
        return [*(Series(name, measure) for measure in _OF_A_PORT), *directions]
    if kind == "link":
        return [*directions, *(Series(port, "out") for port in ports[0] if len(ports[0]) > 1)]
    return [Series(name)] if kind == "node" else [Series(name, "in"), Series(name, "out"), *directions]


def _levels(stream: StreamView, nodes: Sequence[str], unusual: Sequence[charts.Span]) -> dict[str, Level]:
    signals, levels = stream.recent.take([Series(node) for node in nodes]), {}
    calm = charts.outside(signals.times, unusual)
    for series, values in charts.columns(stream, signals).items():
        now, usual = charts.latest_of(values), charts.usual_of(values[calm])
        texts = amounts(now or 0, usual.middle if usual else 0, unit=charts.unit_of(stream))
        far = bool(usual and now is not None and abs(now - usual.middle) > 1.5 * (usual.high - usual.low))
        levels[series.name] = Level(
            series.name, "no value" if now is None else texts[0], texts[1] if usual else "", far
        )
    return levels
