"""Turns a stream's `mute` entries, written in routers and event time, into the monitor's nodes and rows."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import msgspec

from topowatch.options import Mute
from topowatchd.config.stream import MuteConfig
from topowatchd.text.names import near_match
from topowatchd.topology.model import Topology
from topowatchd.topology.slots import Slots


def resolve_mutes(entries: Sequence[MuteConfig], slots: Slots, period: float) -> list[Mute]:
    """With rows counted from the epoch. Raises ValueError for a node or link that the topology lacks."""
    if not entries:
        return []
    topology = slots.topology
    covers = _signals_by_name(topology)
    mutes = []
    for entry in entries:
        nodes: list[str] = []
        links: list[tuple[str, str]] = []
        names = [_spelled(name, slots, covers) for name in entry.nodes]
        ports = [name for name in names if name not in covers]
        for name in names:
            nodes += covers.get(name, [])
        for source, target in ([_spelled(end, slots, covers) for end in link] for link in entry.links):
            between = [
                node
                for node in covers.get(source, [])
                if (circuit := topology.circuits.get(node)) and {circuit.sender, circuit.receiver} == {source, target}
            ]
            if between:
                nodes += between
            elif topology.graph.has_edge(source, target):
                links.append((str(source), str(target)))
            else:
                raise ValueError(f"mute: the topology has no link between {source!r} and {target!r}")
        start = None if entry.start is None else math.floor(round(entry.start / period, 3))
        stop = None if entry.until is None else math.ceil(round(entry.until / period, 3))
        every, muted = entry.every and entry.every / period, tuple(dict.fromkeys(nodes))
        mutes.append(
            Mute(nodes=muted, links=links, ports=ports, start=start, stop=stop, every=every, reason=entry.reason)
        )
    return mutes


def _spelled(name: str, slots: Slots, covers: Mapping[str, list[str]]) -> str:
    """As the topology has it. A port that is not in the cabling may yet turn up, so any on a known router will do."""
    if name in covers:
        return name
    if (slot := slots.find(name)) >= 0:
        return slots.name(slot)
    if router := slots.hosts.find(name):
        return router
    raise ValueError(f"mute: the topology has no {near_match(name, covers)}")


def counted_from(origin: int, mute: Mute) -> Mute:
    start, stop = (None if row is None else row - origin for row in (mute.start, mute.stop))
    return msgspec.structs.replace(mute, start=start, stop=stop)


def in_force(mutes: Sequence[Mute], row: int) -> list[Mute]:
    """Those that hold in this row, made to hold in all."""

    def holds(mute: Mute) -> bool:
        start, stop = -math.inf if mute.start is None else mute.start, math.inf if mute.stop is None else mute.stop
        return start <= row < stop + ((row - start) // mute.every * mute.every if mute.every else 0)

    return [msgspec.structs.replace(mute, start=None, stop=None, every=None) for mute in mutes if holds(mute)]


def _signals_by_name(topology: Topology) -> dict[str, list[str]]:
    covers = defaultdict(list, {node: [node] for node in topology.nodes})
    for node, circuit in topology.circuits.items():
        for name in (circuit.sender, circuit.receiver, *circuit.interfaces):
            covers[name].append(node)
    return dict(covers)
