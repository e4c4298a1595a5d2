"""Promised against measured false alarms, and the share of hidden flows that is still found.

.venv/bin/python benchmarks/false_alarms.py [FOLDER ...]

A FOLDER holds topology.csv and signal.csv.gz, and may hold labelled incidents in incidents.csv (start, end).
Without folders, simulated signals are used. All settings but the budget are the defaults.
"""

import csv
from pathlib import Path

import click
import numpy as np

from topowatch import Monitor
from topowatchd.simulation import Simulator, random_incidents, small_world
from topowatchd.sources.recording import open_recording
from topowatchd.text.times import parse_time
from topowatchd.topology import read_topology

WARM_UP = 600
FLOW_TICKS = 150
AFTERMATH = 128
"""Ticks after a labelled incident that do not count as ordinary."""


def read_recording(folder):
    topology = read_topology(folder / "topology.csv")
    with open_recording(folder / "signal.csv.gz", topology) as recording:
        times, values = map(np.concatenate, zip(*recording.signals(), strict=True))
        period = recording.period
    labelled = []
    if (folder / "incidents.csv").exists():
        with open(folder / "incidents.csv", newline="") as file:
            spans = [[parse_time(row["start"]), parse_time(row["end"])] for row in csv.DictReader(file)]
        labelled = np.searchsorted(times, spans).tolist()
    return topology.graph, values, period, labelled


def hidden_flows_found(graph, signal, start_monitor, trials, seed):
    """Add one fluctuating flow, twice the nodes' own noise, to a path. One of the next three alarms must place it."""
    rng, column = np.random.default_rng(seed), {node: number for number, node in enumerate(graph)}
    noise = np.nanmedian(np.abs(np.diff(signal, axis=0)), axis=0) / 0.954
    paths = random_incidents(graph, ["path"], start=0, duration=FLOW_TICKS, pause=0, seed=seed)
    monitor, found = start_monitor(), 0
    for onset in np.sort(rng.integers(900, len(signal) - 200, trials)):
        for _attempt, path in zip(range(1000), paths, strict=False):
            nodes = [column[node] for node in path.nodes]
            if noise[nodes].all() and np.isfinite(signal[onset : onset + FLOW_TICKS, nodes]).mean() > 0.95:
                break
        else:
            trials -= 1
            continue
        monitor.update(signal[monitor.tick : onset])
        branch, rows = start_monitor(), signal[onset : onset + 200].copy()
        branch.restore_state(monitor.export_state())
        rows[:FLOW_TICKS, nodes] += 2 * noise[nodes] * rng.standard_normal((FLOW_TICKS, 1))
        answers = [alarm for alarm in branch.update(rows) if alarm.state == "firing"][:3]
        found += any(path.is_placed_by(alarm.nodes) for alarm in answers)
    return f"{found} of {trials}"


def measure(name, graph, signal, period, labelled, every, seed, baseline="learned"):
    def start_monitor():
        return Monitor(graph, every, period=period, baseline=baseline)

    ordinary = np.arange(len(signal)) >= (WARM_UP if baseline == "learned" else 0)
    for start, stop in labelled:
        ordinary[start : stop + AFTERMATH] = False
    alarms = start_monitor().update(signal)
    fired = {alarm.id: alarm.tick for alarm in alarms if alarm.state == "firing"}
    ended = {alarm.id: alarm.tick for alarm in alarms if alarm.state == "resolved"}
    in_alarm = np.zeros(len(signal), bool)
    for identity, tick in fired.items():
        in_alarm[tick : ended.get(identity)] = True
    caught = sum(any(start <= tick <= stop + 24 for tick in fired.values()) for start, stop in labelled)
    cells = [
        name,
        f"{every:,}",
        f"{ordinary.sum() / every:.1f}",
        str(ordinary[list(fired.values())].sum()),
        f"{in_alarm[ordinary].mean():.1%}",
        hidden_flows_found(graph, signal, start_monitor, 100, seed),
        f"{caught} of {len(labelled)}" if labelled else "",
    ]
    click.echo(f"| {' | '.join(cells)} |")


@click.command(help=__doc__)
@click.argument("folders", nargs=-1, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--seed", default=0, show_default=True)
def main(folders, seed):
    click.echo("| Signal | Budget, ticks | Allowed | Raised | Time in alarm | Flows found | Labelled incidents |")
    click.echo("| --- " * 7 + "|")
    for folder in folders:
        graph, signal, period, labelled = read_recording(folder)
        if len(signal) < 1200:
            click.echo(f"{folder.name} has only {len(signal)} ticks", err=True)
            continue
        for every in (2000, 20_000):
            measure(folder.name, graph, signal, period, labelled, every, seed)
    if folders:
        return
    graph = small_world(100, seed)
    for name, model, baseline in (
        ("white noise, standard-normal", "path", "standard-normal"),
        ("white noise", "path", "learned"),
        ("filtered noise", "subgraph", "learned"),
        ("simulated traffic", "traffic", "learned"),
    ):
        signal = Simulator(graph, model, period=300, seed=seed).take(200_000)
        for every in (2000, 20_000):
            measure(name, graph, signal, 300, [], every, seed, baseline)


if __name__ == "__main__":
    main()
