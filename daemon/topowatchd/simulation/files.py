"""Writes a simulation as the CSV files that `replay` and `publish` read."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

import networkx as nx

from topowatchd.simulation.faults import Fault
from topowatchd.simulation.incidents import Incident
from topowatchd.simulation.ports import IF_MIB, PortSimulator
from topowatchd.simulation.signals import Simulator
from topowatchd.text.times import format_time

FILES = ("signal.csv", "topology.csv", "incidents.csv")
VALUES_AT_ONCE = 250_000
_PLANTED = ["start", "end", "kind", "nodes"]


def write_simulation(
    directory: Path,
    graph: "nx.Graph[str]",
    simulator: Simulator,
    incidents: Sequence[Incident],
    *,
    ticks: int,
    start: float,
    period: float,
) -> None:
    def time_of(row: int) -> str:
        return format_time(start + row * period)

    def signal() -> Iterator[list[str]]:
        while (first := simulator.tick) < ticks:
            rows = simulator.take(min(ticks - first, 1 + VALUES_AT_ONCE // len(graph)))
            for row, values in enumerate(rows.tolist(), first):
                yield [time_of(row), *map("{:.7g}".format, values)]

    links = ([_as_text(a), _as_text(b), f"{weight:g}"] for a, b, weight in graph.edges(data="weight", default=1))
    lone = ([_as_text(node), "", ""] for node in nx.isolates(graph))
    planted = ([time_of(i.start), time_of(i.stop), i.kind, _as_text(" > ".join(i.nodes))] for i in incidents)
    signal_file, topology_file, incidents_file = (directory / name for name in FILES)
    _write(signal_file, ["time", *map(_as_text, graph)], signal())
    _write(topology_file, ["source", "target", "weight"], [*links, *lone])
    _write(incidents_file, _PLANTED, planted)


def write_counters(
    directory: Path, simulator: PortSimulator, faults: Sequence[Fault], *, ticks: int, start: float, period: float
) -> None:
    time_of = cache(lambda row: format_time(start + row * period))

    def signal() -> Iterator[list[object]]:
        while (left := ticks - simulator.tick) > 0:
            polls = simulator.polls(min(left, 1 + VALUES_AT_ONCE // len(simulator.cabling.ports)))
            for row, router, interface, readings in polls:
                yield [time_of(row), _as_text(router), _as_text(interface), *readings.values()]

    signal_file, topology_file, incidents_file = (directory / name for name in FILES)
    _write(signal_file, ["time", "device", "interface", *IF_MIB], signal())
    write_cables(topology_file, simulator.cables)
    planted = ([time_of(it.start), time_of(it.stop), it.kind, _as_text(" > ".join(it.at))] for it in faults)
    _write(incidents_file, _PLANTED, planted)


def write_cables(path: Path, cables: Iterable[Sequence[str]]) -> None:
    _write(path, ["device", "interface", "peer", "peer_interface"], (map(_as_text, cable) for cable in cables))


def _write(path: Path, header: list[str], rows: Iterable[Iterable[object]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        writer.writerows(rows)


def _as_text(name: str) -> str:
    """A leading space keeps a spreadsheet from running the name as a formula. topowatch's readers drop it."""
    return f" {name}" if name.startswith(("=", "+", "-", "@")) else name
