"""After crashes, outages, bad links and reloads, does every alarm reach the topic and a scrape, and end once?

Run it with `make faults`.
"""

import shutil
import tempfile
import time
from pathlib import Path

import click

from support.broker import Broker, Cluster
from support.fault_run import FaultRun


@click.command(help=__doc__)
@click.option("--kills", "kill", default=30, show_default=True)
@click.option("--broker-restarts", "restart_broker", default=4, show_default=True)
@click.option("--leaves", "leave_and_join", default=5, show_default=True, help="Each is followed by a join.")
@click.option("--pauses", "pause", default=2, show_default=True, help="SIGSTOP until the group drops the replica.")
@click.option("--throttles", "throttle", default=2, show_default=True, help="A backlog over a slow link.")
@click.option("--stalls", "stall", default=4, show_default=True, help="Connections stay open, and nothing passes.")
@click.option("--cuts", "cut", default=4, show_default=True, help="All connections are dropped.")
@click.option("--mutes", "mute", default=2, show_default=True, help="A reload mutes an open alarm; the next undoes it.")
@click.option("--removals", "remove", default=3, show_default=True, help="A stream is removed and put back.")
@click.option("--removals-while-down", "remove_while_down", default=2, show_default=True)
@click.option("--seed", default=1, show_default=True)
@click.option("--cluster", is_flag=True, help="Three brokers, restarted in turn, instead of one.")
def main(seed, cluster, **faults):
    directory, began = Path(tempfile.mkdtemp(prefix="topowatch-faults-")), time.monotonic()
    click.echo(f"Logs are in {directory}, and stay there if the run fails.", err=True)
    with (Cluster if cluster else Broker)(directory) as broker:
        verdict = FaultRun(broker, directory, seed, lambda line: click.echo(line, err=True)).run(**faults)
    click.echo(f"{len(verdict.expected)} streams, {verdict.ticks:,} ticks each, {time.monotonic() - began:.0f} s")
    click.echo(f"alarm records: {verdict.expected.total()} expected, {verdict.duplicates} duplicates")
    click.echo(f"kinds: {dict(verdict.kinds)}\nendings: {dict(verdict.endings)}")
    for kind, alarms in verdict.wrong.items():
        click.echo("\n".join([f"{kind}: {len(alarms)}", *sorted(map(str, alarms))]))
    if any(verdict.wrong.values()) or not verdict.expected:
        raise SystemExit(1)
    shutil.rmtree(directory)


if __name__ == "__main__":
    main()
