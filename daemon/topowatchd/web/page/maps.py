"""What a map shows: the network or a part of it, with causes, detours, dead cables and mutes marked."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from topowatchd.stream.alarm_record import AlarmRecord
from topowatchd.stream.view import AlarmView, StreamView
from topowatchd.web.page.addresses import address
from topowatchd.web.page.atlas import SMALL, Atlas
from topowatchd.web.page.cause import Link, cable_of, cause_of, changed_by, detour_of, route_of
from topowatchd.web.page.mutes import muted_at

Role = Literal["cause", "route", "chosen", "other", "dead", "partly", "new", "muted"]

_MEANINGS: dict[Role, str] = {
    "cause": "Cause",
    "route": "Took the traffic",
    "chosen": "This place",
    "other": "Another open alarm",
    "dead": "Down",
    "partly": "Some of its cables are down",
    "new": "Not in the topology",
    "muted": "Muted",
}
_BY_KIND: dict[str, dict[Role, str]] = {
    "down": {"route": "Detour"},
    "flapping": {"route": "Detour"},
    "loss": {"cause": "Traffic is lost here"},
    "correlation": {"cause": "Correlation changed"},
    "coupling": {"cause": "Dependence changed"},
}
_BY_ROUTE: dict[str, dict[Role, str]] = {
    "surge": {"cause": "Enters here", "route": "Carries the new traffic"},
    "drop": {"cause": "The fall begins here", "route": "Traffic fell"},
}


class Marks:
    def __init__(self) -> None:
        self.nodes: dict[str, list[Role]] = defaultdict(list)
        self.links: dict[Link, list[Role]] = defaultdict(list)
        self.arrows: dict[Link, Role] = {}
        self.meanings = dict(_MEANINGS)

    def add(self, role: Role, places: Iterable[Link], *, directed: bool = False) -> None:
        """A place is one node, or the two ends of a link. Of a cause and its effects, the first that is added wins."""
        for place in places:
            roles = self.nodes[place[0]] if len(place) == 1 else self.links[tuple(sorted(place))]
            if role not in roles and not (role in ("route", "other") and {"cause", "route"} & set(roles)):
                roles.append(role)
            if directed and len(place) == 2 and role in roles:
                self.arrows.setdefault(place, role)

    def places(self, *roles: Role) -> list[str]:
        marked = [*(((node,), own) for node, own in self.nodes.items()), *self.links.items()]
        return list(dict.fromkeys(end for role in roles for place, own in marked if role in own for end in place))


@dataclass(frozen=True, slots=True)
class Map:
    data: dict[str, Any]
    """For map.js."""
    legend: list[tuple[Role, str, bool]]
    """Each role with its meaning, and whether it marks any link."""


def alarm_map(stream: StreamView, atlas: Atlas, alarm: AlarmView, *, live: bool) -> Map | None:
    """An alarm that has ended, or is in a report, is shown as things stood when it fired."""
    marks, record = Marks(), alarm.firing
    _mark_alarm(marks, record, atlas)
    if live and not alarm.resolved:
        _mark_present(marks, stream, atlas, apart_from=alarm)
    else:
        dead = [atlas.ends(node) for node in record.dropped_to_zero]
        marks.add("dead", dead)
        if record.kind in ("down", "flapping") and cable_of(record, atlas) and not dead:
            marks.add("partly", [record.at])
        _mark_mutes(marks, stream, atlas, alarm.fired_at)
    return _map(stream, atlas, marks, marks.places("cause", "route"), "the alarm", live)


def place_map(stream: StreamView, atlas: Atlas, place: Link) -> Map | None:
    marks = Marks()
    marks.add("chosen", [place])
    _mark_present(marks, stream, atlas)
    return _map(stream, atlas, marks, list(place), "this place", live=True)


def network_map(stream: StreamView, atlas: Atlas, *, live: bool) -> Map | None:
    marks = Marks()
    _mark_present(marks, stream, atlas)
    return _map(stream, atlas, marks, [], "", live)


def _map(stream: StreamView, atlas: Atlas, marks: Marks, centre: list[str], subject: str, live: bool) -> Map | None:
    small = len(atlas.graph) <= SMALL
    drawn = atlas.layout(tuple(atlas.graph)) if small else atlas.around(centre)
    whole = None if small or not atlas.version else address(stream.name, map=atlas.version)
    if not drawn and not whole:
        return None
    data = {
        "drawn": drawn and drawn._asdict(),
        "whole": whole,
        "startWhole": bool(whole) and (not drawn or len(centre) > SMALL),
        "count": len(atlas.graph),
        "noun": atlas.noun,
        "subject": subject,
        "address": address(stream.name, place="") if live else None,
        "nodes": list(marks.nodes.items()),
        "links": list(marks.links.items()),
        "arrows": [(ends, role) for ends, role in marks.arrows.items() if ends[::-1] not in marks.arrows],
    }
    on_links, on_nodes = ({role for own in it.values() for role in own} for it in (marks.links, marks.nodes))
    return Map(
        data, [(role, it, role in on_links) for role, it in marks.meanings.items() if role in on_links | on_nodes]
    )


def _mark_present(marks: Marks, stream: StreamView, atlas: Atlas, apart_from: AlarmView | None = None) -> None:
    for alarm in stream.open_alarms:
        if alarm is not apart_from:
            marks.add("other", cause_of(alarm.firing, atlas))
    if apart_from is None:
        marks.meanings["other"] = "Open alarm"
    for ends, dead in Counter(tuple(sorted(cable.at)) for cable in stream.status.down).items():
        circuit = stream.topology.circuits.get("->".join(ends))
        marks.add("partly" if circuit and dead < len(circuit.interfaces) else "dead", [ends])
    _mark_mutes(marks, stream, atlas, stream.last_time or 0)


def _mark_mutes(marks: Marks, stream: StreamView, atlas: Atlas, time: float) -> None:
    muted = muted_at(stream, atlas, time)
    marks.add("muted", sorted([*((node,) for node in muted.nodes), *(tuple(sorted(link)) for link in muted.links)]))


def _mark_alarm(marks: Marks, record: AlarmRecord, atlas: Atlas) -> None:
    marks.meanings |= _BY_KIND.get(record.kind, {})
    if route := route_of(record, atlas):
        marks.meanings |= _BY_ROUTE[record.kind]
        marks.add("cause", [record.at[:1]])
        marks.add("route", [*route, *changed_by(record, atlas, 1 if record.kind == "surge" else -1)], directed=True)
        return
    cause = list(cause_of(record, atlas))
    marks.add("cause", cause, directed=atlas.noun == "router" and record.kind not in ("down", "flapping", "errors"))
    marks.add("new", (it for it in cause if len(it) == 2 and not atlas.graph.has_edge(*it)))
    if record.kind in ("surge", "drop"):
        marks.meanings["cause"] = "Rose" if record.kind == "surge" else "Fell"
    marks.add("route", [*detour_of(record, atlas), *changed_by(record, atlas, 1)], directed=True)
    if atlas.noun == "node":
        marks.meanings["route"] = "Rose at the same time"
