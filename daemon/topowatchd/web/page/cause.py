"""Reads from an alarm's record where its cause lies, and where the traffic went."""

import re
from collections.abc import Iterator
from itertools import pairwise

from topowatchd.stream.alarm_record import AlarmRecord
from topowatchd.web.page.atlas import Atlas

Link = tuple[str, ...]
"""The two ends of a link, or one node."""

_NOTABLE = 0.2
"""An effect is marked if it is this share of the alarm's largest."""


def cable_of(record: AlarmRecord, atlas: Atlas) -> Link:
    """The ends of the link at fault, if it is one. Two routers that are down together are not."""
    between = {"->".join(record.at), "->".join(reversed(record.at))}
    fault = record.kind in ("down", "flapping", "loss", "errors") and len(record.at) == 2 and atlas.noun == "router"
    return record.at if fault and not between.isdisjoint(record.nodes) and between >= {*record.dropped_to_zero} else ()


def changed_by(record: AlarmRecord, atlas: Atlas, sign: int) -> list[Link]:
    """The signals among its effects that rose, or fell, notably."""
    changes = {it.name: it.now - it.before for it in record.effects if it.measure == "level"}
    least = _NOTABLE * max(map(abs, changes.values()), default=0)
    return [atlas.ends(name) for name, by in changes.items() if sign * by > least and name in atlas.topology.columns]


def route_of(record: AlarmRecord, atlas: Atlas) -> list[Link]:
    """The hops of a surge or a drop that was traced through routers."""
    hops: list[Link] = list(pairwise(record.at))
    traced = atlas.noun == "router" and tuple(map("->".join, hops)) == record.nodes[: len(hops)]
    return hops if traced and record.kind in ("surge", "drop") else []


def cause_of(record: AlarmRecord, atlas: Atlas) -> Iterator[Link]:
    if atlas.noun == "node":
        yield from ((node,) for node in record.at)
        yield from (link for link in record.links if {*link} <= {*record.at})
    elif route := route_of(record, atlas):
        yield from route
    elif record.kind in ("surge", "drop", "correlation", "coupling"):
        yield from (atlas.ends(node) for node in record.nodes if node in atlas.topology.circuits)
    elif cable_of(record, atlas):
        yield record.at
    else:
        yield from ((router,) for router in record.at)
        yield from map(atlas.ends, record.dropped_to_zero)


def detour_of(record: AlarmRecord, atlas: Atlas) -> list[Link]:
    """The route to which the summary says that traffic moved. A record has it in no other field."""
    told, hops = record.summary.rpartition(" to ")[2], []
    starts = [router for router in record.routers if router in atlas.graph and told.startswith(f"{router}→")]
    here = max(starts, key=len, default=None)
    while here is not None:
        told = told[len(here) + 1 :]
        onward = [it for it in atlas.graph[here] if re.match(re.escape(it) + "([→,;.]|$)", told)]
        there = max(onward, key=len, default=None)
        hops += [(here, there)] if there else []
        here = there if there and told.startswith(f"{there}→") else None
    return list(hops)
