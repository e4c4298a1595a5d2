"""`topowatch fit`: estimate the graph filter from a recording, and rank candidate topologies."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import click
import networkx as nx
import yaml
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from topowatch.options import BASELINES, DEFAULT_DETECTORS, LINK_DETECTORS
from topowatch.subgraph.hypothesis import ShiftName
from topowatch.subgraph.limits import MOST_TAPS
from topowatchd.cli.replay_summary import printable
from topowatchd.cli.table_options import table_options
from topowatchd.compiling import announcing_compilation
from topowatchd.errors import InputError
from topowatchd.sources.recording import TableOptions, open_recording
from topowatchd.text.names import list_names
from topowatchd.topology import Topology, read_topology

if TYPE_CHECKING:
    from topowatch.subgraph import Fit

_FILE = click.Path(path_type=Path, dir_okay=False)


@click.command(context_settings={"show_default": True})
@click.argument("signal", type=_FILE)
@click.option("--topology", "files", type=_FILE, multiple=True, required=True, help="Repeat it to rank candidates.")
@click.option("--signal-on", type=click.Choice(["nodes", "links"]), default="nodes")
@click.option("--taps", "length", type=click.IntRange(2, MOST_TAPS), default=4, help="How many to fit.")
@click.option("--shift", type=click.Choice(get_args(ShiftName)), help="[default: laplacian, normalised with hubs]")
@click.option("--weighted", is_flag=True, help="Use the links' weights.")
@click.option("--baseline", type=click.Choice(BASELINES), default="learned", help="The one that the stream will use.")
@click.option("--output", type=_FILE, help="Also write the config fragment to this new file.")
@table_options
@announcing_compilation()
def fit(
    signal: Path,
    files: tuple[Path, ...],
    signal_on: str,
    length: int,
    shift: ShiftName | None,
    weighted: bool,
    baseline: str,
    output: Path | None,
    table: TableOptions,
) -> None:
    """Fit the filter H in x = H w to the recording SIGNAL, say how well it fits, and write it as config."""
    topologies = [read_topology(file, signal_on) for file in files]
    graphs = [_in_order(topologies[0], files[0], *candidate) for candidate in zip(topologies, files, strict=True)]
    from topowatch.subgraph import fit_filter  # loads the compiled kernels
    from topowatch.subgraph.recording import latest_errors

    with open_recording(signal, topologies[0], table) as recording:
        for note in (*topologies[0].notes, *recording.notes):
            click.echo(f"Note: {printable(note)}", err=True)
        values = latest_errors(recording.signals(), len(graphs[0]), recording.period, baseline)
    fits = []
    for file, graph in zip(files, graphs, strict=True):
        try:
            fits.append(fit_filter(graph, values, length, shift, weighted=weighted, own_units=baseline == "learned"))
        except ValueError as error:
            raise InputError(f"{signal} on {file}: {error}") from None
    ranked = sorted(zip(files, fits, strict=True), key=lambda candidate: -candidate[1].log_likelihood)
    file, best = ranked[0]
    if len(ranked) > 1:
        Console().print(_ranking(ranked))
    for line in _verdict(file, best):
        click.echo(printable(line))
    scan = {"type": "subgraph", "shift": best.shift, "weighted": weighted, "taps": _rounded(best.taps)}
    # A list replaces the default one, so it keeps the others; unless they would take filtered values for independent.
    others = [it for it in (LINK_DETECTORS if signal_on == "links" else DEFAULT_DETECTORS) if it != "subgraph"]
    fragment = {"baseline": baseline, "detectors": [*(others if baseline == "learned" else ()), scan]}
    _deliver(yaml.safe_dump(fragment, sort_keys=False, default_flow_style=None, width=1000), output)


def _deliver(fragment: str, output: Path | None) -> None:
    click.echo(f"\nFor the stream's config:\n\n{fragment}", nl=False)
    if output is not None:
        try:
            with output.open("x") as file:
                file.write(fragment)
        except OSError as error:
            raise InputError(f"cannot write {output}: {error.strerror}") from None


def _in_order(first: Topology, first_file: Path, topology: Topology, file: Path) -> "nx.Graph[str]":
    """A candidate's graph, with its nodes in the first one's order."""
    if odd := sorted(set(first.nodes) ^ set(topology.nodes)):
        raise InputError(f"candidates need the same nodes; only one of {first_file} and {file} has {list_names(odd)}")
    graph: nx.Graph[str] = nx.Graph()
    graph.add_nodes_from(first.nodes)
    graph.add_edges_from(topology.graph.edges(data=True))
    return graph


def _rounded(taps: Sequence[float]) -> list[float]:
    # Terms of alternating sign cancel, so the response needs more digits than the taps are known to.
    return [float(f"{tap:.{len(taps) + 3}g}") for tap in taps]


def _ranking(ranked: Sequence[tuple[Path, "Fit"]]) -> Table:
    numbers = (Column(title, justify="right") for title in ("Log-likelihood behind the best", "Explained"))
    table = Table(Column("Topology", overflow="fold"), *numbers, box=box.SIMPLE_HEAD, pad_edge=False)
    for file, fitted in ranked:
        behind = (ranked[0][1].log_likelihood - fitted.log_likelihood) * fitted.snapshots
        table.add_row(Text(printable(str(file))), f"{behind:,.0f}", f"{fitted.explained:.1%}")
    return table


def _verdict(file: Path, fitted: "Fit") -> Iterator[str]:
    yield f"Fitted {len(fitted.taps)} taps in the {fitted.shift} of {file} to {fitted.snapshots:,} snapshots."
    yield f"Log-likelihood: {fitted.log_likelihood:z.3f} a snapshot above that of independent nodes."
    yield (
        f"Correlation across links (rms): {fitted.correlation:.3f} as recorded, {fitted.residual:.3f} after "
        f"whitening, {fitted.chance:.3f} by chance."
    )
    if fitted.correlation < 1.5 * fitted.chance:
        yield "Linked nodes are hardly correlated, so a changed link would hardly show."
    elif fitted.explained >= 0.95:
        yield f"The model fits well: it explains {fitted.explained:.1%} of that."
    else:
        yield (
            f"The model fits {'in part' if fitted.explained >= 0.5 else 'poorly'}: it explains {fitted.explained:.1%} "
            "of that. Use the learned baseline, which learns what is left as usual."
        )
