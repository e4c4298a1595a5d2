"""What happens in the demo, and when: faults in a backbone's counters, then the papers' incidents at its sites."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple

from topowatchd.formats.snapshots import encode_snapshot
from topowatchd.simulation import (
    Fault,
    Incident,
    PortSimulator,
    Simulator,
    backbone,
    cables_for,
    random_faults,
    random_incidents,
)
from topowatchd.simulation.incidents import Kind
from topowatchd.simulation.ports import IF_MIB
from topowatchd.topology import Topology

Planted = Fault | Incident
Feed = Callable[[float, int], list[bytes]]
"""Takes the time of row 0 and a number of ticks, and gives the next records."""


class Act(NamedTuple):
    """One stream's part."""

    stream: str
    period: float
    history: int
    """Ticks that are sent at once, so that the stream is ready when the live feed starts."""
    opening: tuple[Planted, ...]
    planted: Callable[[], Iterator[Planted]]
    """The opening, then one after another at random places."""
    feed: Callable[[], Feed]


CABLES = cables_for(backbone())
_POLL, _POLLS_BEFORE = 0.5, 700
_FAULTS = (
    Fault("cut", ("amsterdam", "frankfurt"), _POLLS_BEFORE + 6, _POLLS_BEFORE + 180),
    Fault("router loss", ("vienna",), _POLLS_BEFORE + 14, _POLLS_BEFORE + 190),
    Fault("flood", ("lisbon", "madrid", "barcelona", "marseille"), _POLLS_BEFORE + 22, _POLLS_BEFORE + 200),
)
_TICK, _TICKS_BEFORE = 0.1, 2000
_INCIDENTS = (
    Incident("path", ("oslo", "stockholm", "helsinki", "riga", "warsaw"), _TICKS_BEFORE + 160, _TICKS_BEFORE + 620),
    Incident("link added", ("dublin", "paris"), _TICKS_BEFORE + 200, _TICKS_BEFORE + 680),
)


def _faults() -> Iterator[Fault]:
    quiet = PortSimulator(CABLES, period=_POLL)
    later = random_faults(quiet.cabling, quiet.loads, start=_FAULTS[-1].stop + 60, duration=60, pause=60)
    return chain(_FAULTS, later)


def _counters() -> Feed:
    """As Telegraf writes them, one record for each poll."""
    simulator = PortSimulator(CABLES, _faults(), period=_POLL)

    def feed(start: float, ticks: int) -> list[bytes]:
        polls: dict[int, list[str]] = {}
        for row, router, interface, readings in simulator.polls(ticks):
            fields = ",".join(f"{IF_MIB[role]}={reading}u" for role, reading in readings.items())
            stamp = round((start + row * _POLL) * 1000) * 10**6
            polls.setdefault(row, []).append(f"interface,source={router},ifName={interface} {fields} {stamp}\n")
        return ["".join(lines).encode() for lines in polls.values()]

    return feed


def _incidents() -> Iterator[Incident]:
    kinds: tuple[Kind, ...] = ("path", "link lost", "path", "link added")
    later = random_incidents(backbone(), kinds, start=_INCIDENTS[-1].stop + 300, duration=400, pause=400)
    return chain(_INCIDENTS, later)


def _snapshots() -> Feed:
    simulator, topology = Simulator(backbone(), "traffic", _incidents(), period=_TICK), Topology(backbone())

    def feed(start: float, ticks: int) -> list[bytes]:
        rows = enumerate(simulator.take(ticks), simulator.tick - ticks)
        return [encode_snapshot(topology, start + tick * _TICK, row) for tick, row in rows]

    return feed


BACKBONE = Act("backbone", _POLL, _POLLS_BEFORE, _FAULTS, _faults, _counters)
SITES = Act("sites", _TICK, _TICKS_BEFORE, _INCIDENTS, _incidents, _snapshots)
ACTS = (BACKBONE, SITES)
