"""A stream's mutes and dead cables, as they stand at one moment."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from topowatch.alarm import DeadCable
from topowatchd.config.stream import MuteConfig
from topowatchd.stream.view import StreamView
from topowatchd.web.page.atlas import Atlas


@dataclass(frozen=True, slots=True)
class MuteRow:
    entry: MuteConfig
    start: float | None
    until: float | None
    """Of the occurrence that is in force, or else of the next."""
    in_force: bool

    @property
    def places(self) -> list[str]:
        return [*self.entry.nodes, *(" – ".join(link) for link in self.entry.links)]


@dataclass(frozen=True, slots=True)
class Muted:
    """What the mutes in force cover, however their entries spell it."""

    nodes: frozenset[str]
    """Those of the map."""
    links: frozenset[frozenset[str]]
    ports: frozenset[str]


@dataclass(frozen=True, slots=True)
class DownRow:
    cable: DeadCable
    since: float
    muted: bool
    alarmed: bool


def mute_rows(stream: StreamView, time: float) -> list[MuteRow]:
    """Those in force first, then those to come. Mutes count in event time."""
    rows = []
    for entry in stream.mutes:
        start: float | None = entry.start
        until: float | None = entry.until
        if entry.every and start is not None and until is not None and time >= until:
            later = (math.floor((time - until) / entry.every) + 1) * entry.every
            start, until = start + later, until + later
        if until is None or time < until:
            rows.append(MuteRow(entry, start, until, start is None or start <= time))
    return sorted(rows, key=lambda row: (not row.in_force, row.start or 0))


def muted_at(stream: StreamView, atlas: Atlas, time: float) -> Muted:
    entries = [row.entry for row in mute_rows(stream, time) if row.in_force]
    mutes = atlas.mutes(tuple(entries), stream.period)
    signals = [atlas.ends(str(node)) for mute in mutes for node in mute.nodes]
    pairs: Iterable[Iterable[object]] = [*signals, *(link for mute in mutes for link in mute.links)]
    links = frozenset(frozenset(map(str, pair)) for pair in pairs)
    ends = {end for ends in signals for end in ends}
    if stream.topology.circuits:  # A router is muted by its own name, not as the end of a muted link.
        named = {atlas.slots.hosts.find(name) for entry in entries for name in entry.nodes}
        ends = {end for end in ends if end in named}
    ports = frozenset(port for mute in mutes for port in mute.ports)
    return Muted(frozenset(ends), frozenset(link for link in links if len(link) == 2), ports)


def down_rows(stream: StreamView, atlas: Atlas) -> list[DownRow]:
    """Dead cables, newest first. An alarm ends once its fault is the new normal, but the cable stays here."""
    if not stream.status.down:
        return []
    muted = muted_at(stream, atlas, stream.last_time or 0).links
    alarmed = {port for alarm in stream.open_alarms for port in (*alarm.firing.interfaces, *alarm.firing.nodes)}
    rows = [
        DownRow(
            cable,
            stream.start + cable.since * stream.period,
            frozenset(cable.at) in muted,
            not alarmed.isdisjoint(cable.interfaces),
        )
        for cable in stream.status.down
    ]
    return sorted(rows, key=lambda row: -row.since)
