"""Does the alarm topic hold exactly the alarms of an undisturbed run, after crashes, outages and rebalances?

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
@click.option("--kills", default=50, show_default=True)
@click.option("--broker-restarts", default=5, show_default=True)
@click.option("--leaves", default=10, show_default=True, help="Each is followed by a join.")
@click.option("--pauses", default=2, show_default=True, help="SIGSTOP until the group drops the replica.")
@click.option("--seed", default=1, show_default=True)
@click.option("--cluster", is_flag=True, help="Three brokers, restarted in turn, instead of one.")
def main(seed, cluster, **faults):
    directory, began = Path(tempfile.mkdtemp(prefix="topowatch-faults-")), time.monotonic()
    click.echo(f"Logs are in {directory}, and stay there if the run fails.", err=True)
    with (Cluster if cluster else Broker)(directory) as broker:
        verdict = FaultRun(broker, directory, seed, lambda line: click.echo(line, err=True)).run(**faults)
    click.echo(f"{len(verdict.expected)} streams, {verdict.ticks:,} ticks each, {time.monotonic() - began:.0f} s")
    click.echo(f"alarm records: {verdict.expected.total()} expected, {verdict.duplicates} duplicates")
    for kind, alarms in {"lost": verdict.lost, "spurious": verdict.spurious}.items():
        click.echo("\n".join([f"{kind}: {len(alarms)}", *sorted(alarm.decode() for alarm in alarms)]))
    if verdict.lost or verdict.spurious or not verdict.expected:
        raise SystemExit(1)
    shutil.rmtree(directory)


if __name__ == "__main__":
    main()
