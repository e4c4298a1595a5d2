"""Is `topowatch plan` within 30% of a real stream's memory, and of its delays on three unlike topologies?"""

import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import click
import networkx as nx
import numpy as np

from support.delays import simulated_delay
from support.paths import fat_tree, numbered
from topowatch.path import Plan
from topowatchd.config.stream import Duration, StreamConfig
from topowatchd.simulation import backbone
from topowatchd.stream import Stream
from topowatchd.topology import load_topology

CELLS = ((2, 0.5), (4, 0.3), (4, 0.8), (8, 0.2), (8, 0.3), (12, 0.15), (12, 0.5))
ALLOWED = 0.3


def fed_stream(file):
    config, rng = StreamConfig(topic="plan", topology=file, period=Duration(10)), np.random.default_rng(0)
    stream = Stream("plan", config, load_topology(config))
    for ticks in np.arange(800.0).reshape(-1, 16):
        stream.feed_ticks(1.7e9 + 10 * ticks, rng.standard_normal((16, len(stream.topology.nodes))))
    return stream


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def memory_error(directory, nodes=20_000):
    """A small stream goes first, so that what any process needs once is not counted."""
    small, large = directory / "small.csv", directory / "large.csv"
    for file, size in ((small, 100), (large, nodes)):
        links = (f"n{node},n{(node + step) % size}\n" for node in range(size) for step in (1, 17))
        file.write_text("source,target\n" + "".join(links))
    command = [sys.executable, "-m", "topowatchd", "plan", "--topology", large, "--period", "10s", "--json"]
    forecast = json.loads(subprocess.check_output(command))["memory_bytes"]
    streams, before = [fed_stream(small)], resident_bytes()
    streams.append(fed_stream(large))
    grown = resident_bytes() - before
    click.echo(f"{nodes:,} nodes: forecast {forecast / 1e6:.0f} MB, grew {grown / 1e6:.0f} MB from {before / 1e6:.0f}")
    return abs(forecast / grown - 1)


@click.command(help=__doc__)
@click.option("--trials", default=60, show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(trials, seed):
    with tempfile.TemporaryDirectory() as directory:
        worst = memory_error(Path(directory))
    cases = {
        "backbone, 30 nodes": (numbered(backbone()), {"false_alarm_every": 60_000}),
        "hubs, 500 nodes": (nx.barabasi_albert_graph(500, 2, seed=seed), {"baseline": "standard-normal"}),
        "fat tree, 180 nodes": (fat_tree(12), {"false_alarm_every": 1e6, "detectors": ["path"]}),
    }
    click.echo("| Nodes, correlation | " + " | ".join(f"{nodes}, {psi}" for nodes, psi in CELLS) + " |")
    click.echo("| --- " * (len(CELLS) + 1) + "|")
    for name, (graph, options) in cases.items():
        plan, cells = Plan(graph, **options), []
        for nodes, psi in CELLS:
            forecast = plan.delay(nodes, psi)
            simulated = simulated_delay(graph, nodes, psi, trials, plan.horizon, 3072, seed, **options)
            worst = max(worst, abs(forecast / simulated - 1) if forecast != simulated else 0)
            cells.append(f"{forecast:.0f} / {simulated:.0f}")
        click.echo(f"| {name} | {' | '.join(cells)} |")
    click.echo(f"Forecast / simulated median delay in ticks. The largest error is {worst:.0%}.")
    raise SystemExit(worst > ALLOWED)


if __name__ == "__main__":
    main()
