"""`topowatch demo`: the whole daemon on a simulated backbone."""

import logging
import signal
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from topowatchd.config.kafka import is_address
from topowatchd.demo.stage import ALARM_TOPIC, TOPICS, Stage, demo_config, load_detectors
from topowatchd.sources.kafka import Outage
from topowatchd.web import serve

COLOURS = {"planted": "yellow", "found": "green", "also": "cyan", "missed": "red", "unplanned": "red"}


@click.command()
@click.option(
    "--listen", metavar="HOST:PORT", default="127.0.0.1:9477", show_default=True, help="For page and metrics."
)
@click.option("--brokers", metavar="LIST", help="Go through this Kafka, instead of one in memory.")
@click.option("--once", is_flag=True, help="Stop after the first five incidents, with status 1 if one was missed.")
def demo(listen: str, brokers: str | None, once: bool) -> None:
    """Watch a simulated backbone, plant incidents in it, and say which were found."""
    if not is_address(listen, needs_port=True):
        raise click.UsageError("--listen must be written HOST:PORT, such as 127.0.0.1:9477")
    logging.getLogger().setLevel(logging.WARNING)
    with TemporaryDirectory(prefix="topowatch-demo-") as directory:
        config = demo_config(listen, brokers, Path(directory))
        stage = Stage(config, _say, in_memory=not brokers, once=once)
        with serve(listen, stage.service.view) as address:
            click.echo(f"Status page: {address}\nMetrics:     {address}metrics")
            if brokers:
                click.echo(f"Kafka:       telemetry on {' and '.join(TOPICS.values())}, alarms on {ALARM_TOPIC}")
            click.echo(
                "Loading the detectors. The first start compiles them, which can take a minute or two.", err=True
            )
            load_detectors(config)
            for number in (signal.SIGTERM, signal.SIGINT):
                signal.signal(number, lambda *_: stage.service.stop())
            click.echo("\nA simulated backbone: faults in its counters, then subtler ones at its sites. Ctrl-C stops.")
            try:
                stage.run()
            except Outage as error:
                raise click.ClickException(f"the simulated feed lost Kafka: {error}") from None
    if once and not stage.found_the_opening:
        raise click.ClickException("not every incident was found")


def _say(verdict: str, sentence: str) -> None:
    label = click.style(f"{verdict:<9}", fg=COLOURS.get(verdict), bold=True)
    click.echo(f"{time.strftime('%H:%M:%S', time.gmtime())}  {label} {sentence}")
