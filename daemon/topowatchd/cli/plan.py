"""`topowatch plan`: what a topology and a budget can detect, how soon, and with how much memory."""

import json
import pickle
import tracemalloc
from collections.abc import Collection
from math import floor, inf, isfinite, isnan
from pathlib import Path
from typing import Any, NamedTuple

import click
from msgspec.structs import replace
from rich import box
from rich.console import Console
from rich.filesize import decimal
from rich.table import Column, Table

from topowatch.graph.cabling import ROLES, Cabling
from topowatch.options import describe
from topowatch.search.options import LONGEST_PATH
from topowatchd.cli.replay_summary import printable
from topowatchd.cli.table_options import columns_option
from topowatchd.compiling import announcing_compilation
from topowatchd.config import load_config
from topowatchd.config.stream import Duration, Span, StreamConfig, choose_stream
from topowatchd.errors import InputError
from topowatchd.stream import Stream
from topowatchd.stream.abilities import abilities
from topowatchd.stream.pruning import pruned
from topowatchd.text.times import format_duration, parse_duration
from topowatchd.topology import Topology, load_topology

_FILE = click.Path(path_type=Path, dir_okay=False)
_WORKING_SPACE = 1.2
"""Resident memory over the bytes that are kept, as benchmarks/paths/plan.py measures it."""


class _Row(NamedTuple):
    nodes: int
    delays: list[float]
    hidden_below: float


class _Memory(NamedTuple):
    resident: int
    checkpoint: int


@click.command()
@click.option("--topology", metavar="FILE", type=_FILE, help="The graph to plan for.")
@columns_option
@click.option("--period", metavar="DURATION", type=parse_duration, help="The time from one tick to the next.")
@click.option("--false-alarm-every", metavar="2000|7d", type=Span, help="In ticks or as a duration.  [default: 7d]")
@click.option("--config", "config_file", metavar="CONFIG", type=_FILE, help="Plan for a configured stream.")
@click.option("--stream", "name", metavar="NAME", help="Which one, if CONFIG has several.")
@click.option("--signal-on", type=click.Choice(["nodes", "links"]), help="[default: nodes]")
@click.option(
    "--detector", "chosen_detectors", metavar="NAME", multiple=True, help="Repeatable.  [default: as in a config]"
)
@click.option("--baseline", type=click.Choice(["learned", "standard-normal"]), help="[default: learned]")
@click.option("--nodes", "lengths", type=click.IntRange(2, LONGEST_PATH), multiple=True, help="A row; repeatable.")
@click.option("--correlation", "correlations", type=float, multiple=True, help="A column; repeatable.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, with delays in ticks.")
@announcing_compilation()
def plan(
    config_file: Path | None,
    name: str | None,
    lengths: tuple[int, ...],
    correlations: tuple[float, ...],
    as_json: bool,
    **settings: Any,
) -> None:
    """Show what a stream can diagnose, how soon it finds a path of correlations, and the memory that it takes.

    Give --topology and --period, or --config; other options then override the stream's settings.
    """
    from topowatch.planning.plan import Plan  # loads the compiled kernels

    try:
        stream = _stream(config_file, name, {key: value for key, value in settings.items() if value not in (None, ())})
        stream, left_out = pruned(stream, topology := load_topology(stream))
        for note in left_out:
            click.echo(f"Note: {printable(note)}", err=True)
        memory = _measure(stream, topology)
        planned = Plan(
            topology.graph,
            stream.budget_ticks,
            detectors=stream.detectors,
            baseline=stream.baseline,
            on_links=bool(topology.circuits),
        )
        columns = list(correlations or planned.correlations)
        rows = [_Row(n, planned.delays(n, columns), planned.hidden_below(n)) for n in lengths or planned.lengths]
    except ValueError as error:
        raise InputError(str(error)) from None
    if as_json:
        click.echo(json.dumps(_as_object(stream, planned.horizon, columns, rows, memory)))
        return

    graph, period = topology.graph, stream.period
    budget, horizon = (f"{format_duration(n * period)} ({n:,} ticks)" for n in (stream.budget_ticks, planned.horizon))
    click.echo(f"{len(graph):,} nodes, {graph.number_of_edges():,} links, a tick every {format_duration(period)}.")
    click.echo(f"Budget: one false alarm in {budget}. Baseline: {stream.baseline}.")
    for line in (*topology.notes, *describe(graph, stream.detectors)):
        click.echo(f"  {printable(line)}")
    click.echo("\nWith all five roles, the stream" if topology.circuits and not stream.metric else "\nThe stream")
    for line in abilities(_roles(stream), topology):
        click.echo(f"  {line}")
    if topology.circuits and not stream.metric:
        click.echo("  `check --sample` and `replay` say which of out, in, errors, discards and speed the data has.")
    click.echo("\nMedian delay to an alarm, by the nodes on the path and the correlation of neighbours on it:")
    # No figure is cut short to fit a narrow terminal.
    Console(width=20 * (len(columns) + 2)).print(_table(period, columns, rows))
    click.echo(f"-: longer than {horizon}. Telemetry that raises the thresholds makes delays longer.")
    click.echo(
        "No test below: the correlation below which no test within this budget finds half of the incidents by then."
    )
    click.echo(
        f"\nMemory: about {decimal(memory.resident)} for this stream, on top of the daemon's own. "
        f"Its checkpoint holds {decimal(memory.checkpoint)}, which is copied while it is written."
    )


def _stream(config_file: Path | None, name: str | None, settings: dict[str, Any]) -> StreamConfig:
    if "period" in settings:
        settings["period"] = Duration(settings["period"])
    if config_file is not None:
        streams = load_config(config_file).streams
        return replace(streams[choose_stream(streams, name)], **settings)
    if name is not None:
        raise click.UsageError("--stream goes with --config")
    if not {"topology", "period"} <= settings.keys():
        raise click.UsageError("give --topology FILE and --period DURATION, or --config CONFIG")
    return StreamConfig(topic="plan", **settings)


def _roles(stream: StreamConfig) -> Collection[str]:
    main = "out" if stream.counted_by == "sender" else "in"
    return {role or main for role in stream.spellings} or ROLES


def _measure(stream: StreamConfig, topology: Topology) -> _Memory:
    """Build all that the daemon keeps for a stream, and count the bytes that this allocates."""
    from topowatch import Monitor

    packed = pickle.dumps(topology)  # Unpacking a copy is far quicker than reading the file again.
    tracemalloc.start()
    try:
        _alive = Stream("plan", stream, pickle.loads(packed))
        monitor = Monitor(
            Cabling(topology.cables) if topology.circuits else topology.graph,
            stream.budget_ticks,
            detectors=stream.detectors,
            baseline=stream.baseline,
            period=float(stream.period),
        )
        kept, _peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    return _Memory(round(_WORKING_SPACE * kept), sum(array.nbytes for array in monitor.export_state().values()))


def _table(period: float, correlations: list[float], rows: list[_Row]) -> Table:
    titles = ("Nodes", *map(str, correlations), "No test below")
    table = Table(*(Column(title, justify="right") for title in titles), box=box.SIMPLE_HEAD, pad_edge=False)
    for nodes, delays, hidden_below in rows:
        if isnan(hidden_below):
            table.add_row(str(nodes), *[""] * len(delays), "no such path")
        else:
            cells = ("-" if delay == inf else format_duration(round(delay) * period) for delay in delays)
            table.add_row(str(nodes), *cells, f"{floor(hidden_below * 1000) / 1000:.3f}")
    return table


def _as_object(
    stream: StreamConfig, horizon: int, correlations: list[float], rows: list[_Row], memory: _Memory
) -> dict[str, object]:
    def number(value: float) -> float | None:
        return value if isfinite(value) else None

    return {
        "period_seconds": float(stream.period),
        "false_alarm_every_ticks": stream.budget_ticks,
        "horizon_ticks": horizon,
        "correlations": correlations,
        "paths": [
            {"nodes": nodes, "delay_ticks": list(map(number, delays)), "no_test_below": number(hidden_below)}
            for nodes, delays, hidden_below in rows
        ],
        "memory_bytes": memory.resident,
        "checkpoint_bytes": memory.checkpoint,
    }
