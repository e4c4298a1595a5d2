"""The `topowatch` command. Each subcommand is a module here, imported only when it is used."""

import atexit
import gc
import importlib
import io
import logging
import sys
from typing import Any

import click

from topowatchd.errors import InputError

# Name and one-line help. The module of that name defines a click command of that name.
COMMANDS = {
    "check": "Validate a config and its topologies, and show what will run.",
    "demo": "Watch a simulated backbone with planted incidents.",
    "fit": "Estimate the graph filter from a recording, and rank candidate topologies.",
    "init": "Look at a Prometheus or a topic, and write a config for it.",
    "plan": "Show what a topology and budget can detect, how soon, and what nothing can.",
    "publish": "Send a recording to a stream's Kafka topic.",
    "replay": "Backtest a recording or a stream's own history, and list the alarms that it would have raised.",
    "run": "Watch the configured streams and raise alarms.",
    "sensors": "Choose the nodes most worth measuring for a suspect.",
    "simulate": "Write a signal with known incidents.",
}


class _BadInput(click.ClickException):
    exit_code = 2


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(importlib.import_module(f"{__name__}.{cmd_name}"), cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(sorted(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise _BadInput(str(error)) from error


@click.group(cls=_LazyGroup)
@click.version_option(package_name="topowatch")
def main() -> None:
    """Name the cause of network faults, from counters and cabling."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # summaries hold arrows, whatever the locale
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("httpx").setLevel(logging.WARNING)  # it would log every request
    atexit.register(gc.freeze)  # collecting the libraries' objects on the way out takes a third of a second
