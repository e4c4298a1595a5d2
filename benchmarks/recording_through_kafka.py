"""Plant an incident in a recording, publish it before the daemon first starts, and compare the alarms with `replay`.

PYTHONPATH=tests .venv/bin/python benchmarks/recording_through_kafka.py FOLDER

FOLDER holds topology.csv and signal.csv.gz (time, then a column for each node). All settings are the defaults.
"""

import csv
import gzip
import json
import subprocess
import tempfile
import time
from itertools import islice
from pathlib import Path

import click
import numpy as np
import yaml

from support.broker import Broker
from support.daemons import TOPOWATCH, Daemon
from support.waiting import free_port, wait_for
from topowatchd.simulation import random_incidents
from topowatchd.text.times import parse_time
from topowatchd.topology import read_topology

INCIDENT_TICKS = 150
STRENGTH = 3
"""Of the shared disturbance, in units of each node's usual change from tick to tick."""


def plant(folder, target, seed):
    """Disturb a path of nodes, two thirds of the way in. Returns it, the times, and the last with data."""
    with gzip.open(folder / "signal.csv.gz", "rt", newline="") as file:
        header, *rows = csv.reader(file)
    graph = read_topology(folder / "topology.csv").graph
    start = 2 * len(rows) // 3
    [incident] = islice(random_incidents(graph, ["path"], start=start, duration=INCIDENT_TICKS, pause=0, seed=seed), 1)
    shared = np.random.default_rng(seed).standard_normal(INCIDENT_TICKS)
    for column in map(header.index, incident.nodes):
        values = np.array([float(row[column] or "nan") for row in rows])
        usual_change = np.nanmedian(np.abs(np.diff(values[start - 500 : start])))
        for row, push in zip(rows[start : incident.stop], STRENGTH * usual_change * shared, strict=True):
            row[column] = row[column] and repr(float(row[column]) + float(push))
    with open(target, "w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return incident, [parse_time(row[0]) for row in rows], max(parse_time(row[0]) for row in rows if any(row[1:]))


def topowatch(*arguments):
    return subprocess.run([*TOPOWATCH, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.option("--seed", default=0, show_default=True)
def main(folder, seed):
    with tempfile.TemporaryDirectory() as scratch, Broker(scratch) as broker:
        signal, config = Path(scratch, "signal.csv"), Path(scratch, "topowatch.yaml")
        incident, times, last = plant(folder, signal, seed)
        stream = {"topic": broker.new_topic(), "topology": str(folder / "topology.csv"), "period": times[1] - times[0]}
        settings = {"kafka": {"brokers": [broker.address]}, "streams": {"recording": stream}}
        config.write_text(yaml.safe_dump({**settings, "listen": f"127.0.0.1:{free_port()}"}))
        alarm_topic = broker.new_topic(name="topowatch.alarms")
        replayed = topowatch("replay", signal, "--config", config, "--json").splitlines()
        began = time.monotonic()
        click.echo(f"{topowatch('publish', signal, '--config', config).strip()} in {time.monotonic() - began:.1f} s")
        began = time.monotonic()
        with Daemon(config) as daemon:
            wait_for(lambda: daemon.metric("last_tick_timestamp_seconds").get("recording", 0) >= last, seconds=3600)
            click.echo(f"`run` had read them {time.monotonic() - began:.1f} s after it was started")
            daemon.stop()
        written = [record.value.decode() for record in broker.read(alarm_topic)]
    found = [
        alarm
        for alarm in map(json.loads, written)
        if alarm["state"] == "firing"
        and times[incident.start] <= parse_time(alarm["time"]) <= times[incident.stop]
        and incident.is_placed_by(alarm["nodes"])
    ]
    click.echo(f"Alarm records: {len(written)} in the topic, {len(replayed)} from replay; equal: {written == replayed}")
    click.echo(f"Planted: {incident.describe()}\nFound:   {found[0]['summary'] if found else 'nothing'}")
    raise SystemExit(0 if found and written == replayed else 1)


if __name__ == "__main__":
    main()
