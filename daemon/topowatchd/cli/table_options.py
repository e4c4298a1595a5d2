"""The options of every command that reads a recording or a table of links."""

import functools
from collections.abc import Callable
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import click

from topowatchd.formats.collectors.template import Template
from topowatchd.sources.recording import TableOptions


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone; write it like Europe/Amsterdam") from None


columns_option = click.option(
    "--columns",
    metavar="A,B",
    callback=lambda _context, _option, text: tuple(text.split(",")) if text else (),
    help="The topology's columns: source and target, or device, interface, peer and the peer's interface.",
)


def table_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options, and passes them to the command as `table`."""

    @click.option("--timezone", type=_zone, metavar="ZONE", help="Of times that name none.  [default: UTC]")
    @click.option("--dates", type=click.Choice(["day-first", "month-first"]), help="How to read 01/02/2027.")
    @click.option("--decimal", type=click.Choice(["point", "comma"]), help="How to read 1,234 and 1.234.")
    @click.option("--kind", type=click.Choice(["counter", "gauge"]), help="[default: counter if values only rise]")
    @click.option("--node", type=Template, metavar="TEMPLATE", help="Names a series from its labels: '{instance}'.")
    @click.option("--value", metavar="COLUMN", help="The column of values in a long table.  [default: value]")
    @functools.wraps(command)
    def with_table(**arguments: Any) -> None:
        chosen = {name: arguments.pop(name) for name in ("timezone", "dates", "decimal", "kind", "node", "value")}
        command(table=TableOptions(**chosen), **arguments)

    return with_table
