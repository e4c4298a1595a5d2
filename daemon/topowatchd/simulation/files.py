"""Writes a simulation as the CSV files that `replay` and `publish` read."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import networkx as nx

from topowatchd.simulation.incidents import Incident
from topowatchd.simulation.signals import Simulator
from topowatchd.text.times import format_time

FILES = ("signal.csv", "topology.csv", "incidents.csv")
VALUES_AT_ONCE = 250_000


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
    directory.mkdir(parents=True, exist_ok=True)
    signal_file, topology_file, incidents_file = (directory / name for name in FILES)
    _write(signal_file, ["time", *map(_as_text, graph)], signal())
    _write(topology_file, ["source", "target", "weight"], [*links, *lone])
    _write(incidents_file, ["start", "end", "kind", "nodes"], planted)


def _write(path: Path, header: list[str], rows: Iterable[list[str]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        writer.writerows(rows)


def _as_text(name: str) -> str:
    """A leading space keeps a spreadsheet from running the name as a formula. topowatch's readers drop it."""
    return f" {name}" if name.startswith(("=", "+", "-", "@")) else name
