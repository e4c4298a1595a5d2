"""`topowatch sensors`: the nodes most worth measuring for a suspect, and what measuring so few costs."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click
import yaml
from rich import box
from rich.console import Console
from rich.table import Column, Table

from topowatch.options import SubgraphScan, Suspect, resolve_detectors
from topowatch.subgraph.limits import DENSE_UP_TO, MOST_CHOSEN, SUBGRAPH_BLOCK
from topowatchd.cli.replay_summary import printable
from topowatchd.compiling import announcing_compilation
from topowatchd.config import load_config
from topowatchd.config.stream import StreamConfig, choose_stream
from topowatchd.errors import InputError
from topowatchd.text.times import format_duration
from topowatchd.topology import load_topology

if TYPE_CHECKING:
    from topowatch.subgraph import SensorChoice

_POWER = 0.9


@click.command(context_settings={"show_default": True})
@click.argument("config_file", metavar="CONFIG", type=click.Path(path_type=Path, dir_okay=False))
@click.option("--stream", "name", metavar="NAME", help="Which one, if CONFIG has several.")
@click.option("--suspect", "wanted", metavar="NAME", help="Which one, if the stream has several.")
@click.option("-k", "--count", type=click.IntRange(1, MOST_CHOSEN), default=8, help="How many nodes to choose.")
@announcing_compilation()
def sensors(config_file: Path, name: str | None, wanted: str | None, count: int) -> None:
    """Choose the nodes at which a suspect in CONFIG shows best, and show the detection lost with each number."""
    streams = load_config(config_file).streams
    stream = streams[choose_stream(streams, name)]
    graph = load_topology(stream).graph
    from topowatch.subgraph import GraphFilter, choose_sensors  # loads the compiled kernels

    try:
        scan, suspect = _chosen_suspect(stream, wanted)
        if scan.taps is None:
            raise ValueError("choosing sensors needs the subgraph detector's `taps`; `topowatch fit` finds them")
        usual = GraphFilter(graph, scan.taps, scan.shift or "laplacian", weighted=scan.weighted)
        choices, everything = choose_sensors(usual, suspect, count)
    except ValueError as error:
        raise InputError(f"{config_file}: {error}") from None

    false_alarm = min(SUBGRAPH_BLOCK / stream.budget_ticks, 0.5)
    click.echo(printable(f"Suspect {suspect.name!r}, on {len(graph):,} nodes:"))
    Console(width=100).print(_table(choices, everything, false_alarm, stream.period))
    click.echo(f"Ticks: the window in which equation (5) finds it {_POWER:.0%} of the time, if the model holds and the")
    click.echo(f"whole budget, one false alarm in {stream.budget_ticks:,} ticks, goes to this test.")
    if len(graph) > DENSE_UP_TO:
        click.echo(f"The last row is for the {DENSE_UP_TO} nodes nearest to the suspect.")
    click.echo("\nFor the subgraph detector's config:\n")
    click.echo(yaml.safe_dump({"sensors": list(choices[-1].nodes)}, default_flow_style=None), nl=False)


def _chosen_suspect(stream: StreamConfig, wanted: str | None) -> tuple[SubgraphScan, Suspect]:
    scans = [options for options in resolve_detectors(stream.detectors) if isinstance(options, SubgraphScan)]
    suspects = {suspect.name: suspect for scan in scans for suspect in scan.suspects}
    if not suspects:
        raise ValueError("the stream's subgraph detector has no `suspects`")
    if wanted is None and len(suspects) == 1:
        [wanted] = suspects
    if wanted is None or wanted not in suspects:
        raise ValueError(f"choose a suspect with --suspect: {printable(', '.join(suspects))}")
    return scans[0], suspects[wanted]


def _table(choices: Sequence["SensorChoice"], everything: "SensorChoice", false_alarm: float, period: float) -> Table:
    titles = ("Nodes", "J-divergence", "Share of all", "Ticks", "Time")
    table = Table(*(Column(title, justify="right") for title in titles), box=box.SIMPLE_HEAD, pad_edge=False)
    shown = [choice for choice in choices[:-1] if len(choice.nodes) <= 12 or len(choice.nodes) % 10 == 0]
    for choice in (*shown, choices[-1], *[everything] * (len(everything.nodes) > len(choices))):
        ticks = choice.snapshots_for(_POWER, false_alarm)
        delay = (f"{ticks:,}", format_duration(ticks * period)) if ticks else ("never", "")
        share = choice.divergence / max(everything.divergence, 1e-300)
        table.add_row(f"{len(choice.nodes):,}", f"{choice.divergence:.4f}", f"{share:.1%}", *delay)
    return table
