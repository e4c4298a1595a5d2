"""`topowatch run`: the daemon."""

import logging
import signal
from functools import partial
from pathlib import Path

import click

from topowatchd.compiling import announcing_compilation
from topowatchd.config import load_config
from topowatchd.service import Service
from topowatchd.sources.kafka import KafkaTransport
from topowatchd.sources.prometheus.source import PrometheusSource
from topowatchd.web import serve

log = logging.getLogger(__name__)


@click.command()
@click.argument("config_file", metavar="CONFIG", type=click.Path(path_type=Path))
@click.option(
    "--reset-state", metavar="STREAM", multiple=True, help="Discard what this stream has learned. Repeatable."
)
@announcing_compilation()
def run(config_file: Path, reset_state: tuple[str, ...]) -> None:
    """Watch the streams in CONFIG and raise alarms.

    SIGTERM and Ctrl-C stop it after a last checkpoint. SIGHUP reloads CONFIG and the topologies.
    """
    # Loading large topologies takes a while, and a SIGHUP in that time must not end the process.
    early_hangups = []
    signal.signal(signal.SIGHUP, lambda *_: early_hangups.append(True))
    config = load_config(config_file)
    kafka = KafkaTransport(config.kafka) if config.kafka else None
    others = [(PrometheusSource(config.prometheus), PrometheusSource.feeds)] if config.prometheus else []
    service = Service(config, kafka, other_sources=others, reset_state=reset_state)

    def stop(*_: object) -> None:
        service.stop()
        # A second Ctrl-C ends it at once, which loses nothing either.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    def reload(*_: object) -> None:
        service.reload(partial(load_config, config_file))

    signal.signal(signal.SIGTERM, stop)
    signal.signal(signal.SIGINT, stop)
    signal.signal(signal.SIGHUP, reload)
    if early_hangups:
        reload()
    with serve(config.listen, service.view) as address:
        log.info("status page and metrics at %s", address)
        service.run()
