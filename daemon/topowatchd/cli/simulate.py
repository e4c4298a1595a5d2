"""`topowatch simulate`: write a signal with known incidents."""

import math
import shlex
import time
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Literal

import click
import networkx as nx

from topowatchd.errors import InputError
from topowatchd.simulation import MODELS, Model, Simulator, backbone, random_incidents, small_world
from topowatchd.simulation.faults import FAULT_KINDS, FaultKind, random_faults
from topowatchd.simulation.files import FILES, write_counters, write_simulation
from topowatchd.simulation.incidents import Kind
from topowatchd.simulation.ports import MOST_ROUTERS, PortSimulator, cables_for
from topowatchd.text.times import LAST_EPOCH_SECOND, parse_duration, parse_time
from topowatchd.topology import read_topology

KINDS: dict[Model, tuple[Kind, ...]] = {
    "traffic": ("path", "link added", "path", "link lost"),
    "path": ("path",),
    "subgraph": ("link added", "link lost"),
}
DEFAULT_START = "2025-01-06T00:00:00Z"


@click.command(context_settings={"show_default": True})
@click.argument("directory", type=click.Path(file_okay=False, path_type=Path), default="simulation")
@click.option(
    "--model",
    type=click.Choice([*MODELS, "counters"]),
    default="traffic",
    help="Traffic-like values on nodes, either paper's model, or interface counters with faults.",
)
@click.option("--fault", "kinds", type=click.Choice(FAULT_KINDS), multiple=True, help="For counters; repeatable.")
@click.option("--topology", type=click.Path(path_type=Path), help="Your own topology, instead of a 30-node backbone.")
@click.option("--nodes", type=click.IntRange(5, 1_000_000), help="A random topology of this size instead.")
@click.option("--history", type=click.IntRange(min=1), default=1500, help="Quiet ticks before the first incident.")
@click.option("--incidents", "count", type=click.IntRange(0, 100_000), default=4, help="How many to plant.")
@click.option(
    "--duration", type=click.IntRange(min=1), default=300, help="Ticks of each incident, and of the lull after."
)
@click.option("--correlation", type=float, default=0.8, help="Between neighbours on a planted path, from -1 to 1.")
@click.option("--period", type=parse_duration, default="10s", metavar="DURATION", help="The time between ticks.")
@click.option("--start", type=parse_time, metavar="TIME", help=f"The first tick's time.  [default: {DEFAULT_START}]")
@click.option("--live", is_flag=True, help="Let the history end now, for `publish --live`.")
@click.option("--seed", type=click.IntRange(min=0), default=0)
@click.option("--force", is_flag=True, help="Replace the files if they exist.")
def simulate(
    directory: Path,
    model: Model | Literal["counters"],
    kinds: tuple[FaultKind, ...],
    topology: Path | None,
    nodes: int | None,
    history: int,
    count: int,
    duration: int,
    correlation: float,
    period: float,
    start: float | None,
    live: bool,
    seed: int,
    force: bool,
) -> None:
    """Write signal.csv, topology.csv and incidents.csv to DIRECTORY (by default, simulation)."""
    if topology and nodes:
        raise click.UsageError("give --topology or --nodes, not both")
    if kinds and model != "counters":
        raise click.UsageError("--fault goes with --model counters")
    if live and start is not None:
        raise click.UsageError("give --start or --live, not both")
    if not -1 < correlation < 1:
        raise click.UsageError("--correlation must lie between -1 and 1")
    if period < 0.001:
        raise click.UsageError("--period must be at least 1ms")
    if not force and (taken := [name for name in FILES if (directory / name).exists()]):
        raise InputError(f"{directory / taken[0]} exists; choose another directory, or replace it with --force")
    if start is None:
        start = time.time() - history * period if live else parse_time(DEFAULT_START)
    ticks = history + 2 * duration * count
    if start < 0 or start + ticks * period >= LAST_EPOCH_SECOND:
        raise click.UsageError("the signal must lie between 1970 and the year 5000; shorten it or its --period")

    graph = read_topology(topology).graph if topology else small_world(nodes, seed) if nodes else backbone()
    on_grid = math.floor(start / period + 1e-6) * period
    timing = {"start": history, "duration": duration, "pause": duration, "seed": seed}
    try:
        if model == "counters":
            ports = PortSimulator(_cables(graph, topology), period=period, seed=seed)
            faults = list(islice(random_faults(ports.cabling, ports.loads, kinds or FAULT_KINDS, **timing), count))
            ports.faults = iter(faults)
            write_counters(directory, ports, faults, ticks=ticks, start=on_grid, period=period)
            what, option = f"{len(ports.cabling.ports):,} ports", " --signal-on links"
        else:
            incidents = list(islice(random_incidents(graph, KINDS[model], correlation=correlation, **timing), count))
            simulator = Simulator(graph, model, incidents, period=period, seed=seed)
            write_simulation(directory, graph, simulator, incidents, ticks=ticks, start=on_grid, period=period)
            what, option = f"{len(graph):,} nodes", ""
    except OSError as error:
        raise InputError(f"cannot write to {directory}: {error.strerror}") from None
    signal_file, topology_file, incidents_file = (shlex.quote(str(directory / name)) for name in FILES)
    click.echo(f"Wrote {ticks:,} ticks of {what}. What was planted is in {incidents_file}. Try:")
    click.echo(f"topowatch replay {signal_file} --topology {topology_file}{option}")


def _cables(graph: "nx.Graph[str]", topology: Path | None) -> Sequence[tuple[str, str, str, str]]:
    """The file's own, if it names every port."""
    if len(graph) > MOST_ROUTERS:
        raise InputError(f"counters are simulated for at most {MOST_ROUTERS:,} routers")
    own = read_topology(topology, "links").cables if topology else ()
    return own if own and all(map(all, own)) else cables_for(graph)
