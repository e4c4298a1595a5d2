"""`topowatch replay`: run a recording through the same stream that the daemon uses."""

from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace
from rich.console import Console
from rich.progress import Progress

from topowatchd.cli.replay_summary import alarm_table, printable, summarise
from topowatchd.cli.table_options import table_options
from topowatchd.config import Config, load_config
from topowatchd.config.stream import Duration, Span, StreamConfig, choose_stream
from topowatchd.errors import InputError
from topowatchd.sources.recording import TableOptions, open_recording
from topowatchd.stream import AlarmRecord, Stream
from topowatchd.text.times import parse_duration
from topowatchd.ticks.series import POLLED_TOO_FAST
from topowatchd.topology import load_topology

_FILE = click.Path(path_type=Path, dir_okay=False)


@click.command()
@click.argument("signal", type=_FILE)
@click.option("--topology", metavar="FILE", type=_FILE, help="The graph on which the signal lies.")
@click.option("--config", "config_file", metavar="CONFIG", type=_FILE, help="Take the stream's settings from here.")
@click.option("--stream", "name", metavar="NAME", help="The stream in CONFIG, or else the name to give it.")
@click.option("--false-alarm-every", metavar="2000|7d", type=Span, help="In ticks or as a duration.")
@click.option("--period", metavar="DURATION", type=parse_duration, help="[default: from the file's times]")
@click.option("--signal-on", type=click.Choice(["nodes", "links"]), help="[default: nodes]")
@click.option(
    "--detector", "chosen_detectors", metavar="NAME", multiple=True, help="Repeatable.  [default: as in a config]"
)
@click.option("--baseline", type=click.Choice(["learned", "standard-normal"]), help="[default: learned]")
@click.option("--unit", metavar="UNIT", help="Of the signal, for summaries: ms, bit/s.")
@click.option("--json", "as_json", is_flag=True, help="Print one alarm record a line, as on the alarm topic.")
@click.option("--report", metavar="FILE", type=_FILE, help="Also write the results as one HTML page.")
@click.option("--checkpoint", is_flag=True, help="Store what was learned, so that CONFIG's daemon starts warm.")
@click.option("--overwrite", is_flag=True, help="With --checkpoint: replace the stream's stored state.")
@table_options
def replay(
    signal: Path,
    config_file: Path | None,
    name: str | None,
    as_json: bool,
    report: Path | None,
    checkpoint: bool,
    overwrite: bool,
    table: TableOptions,
    **settings: Any,
) -> None:
    """Backtest the recording SIGNAL: a table, Parquet, a Grafana export or a Prometheus range query."""
    settings = {key: value for key, value in settings.items() if value not in (None, ())}
    config = load_config(config_file) if config_file else None
    _check_options(config, settings, checkpoint, overwrite, report)
    name = choose_stream(config.streams, name) if config else name or "replay"
    base = config.streams[name].for_snapshots() if config else None
    period = settings.pop("period", base and base.period)
    if period is not None and period < 0.001:
        raise click.UsageError("--period must be at least 1ms")
    topology = load_topology(_configure(base, settings, None))

    errors = Console(stderr=True)
    with Progress(console=errors, transient=True, disable=not errors.is_terminal, redirect_stdout=False) as progress:
        reading, watching = progress.add_task("Reading", total=1), progress.add_task("Watching", total=1)
        with open_recording(
            signal, topology, table, period, lambda share: progress.update(reading, completed=share)
        ) as recording:
            progress.remove_task(reading)
            for note in (*topology.notes, *recording.notes):
                errors.out(f"Note: {printable(note)}", highlight=False)
            stream = Stream(name, _configure(base, settings, recording.period), recording.slots, whole_history=True)
            alarms: list[AlarmRecord] = []
            for times, values in recording:
                alarms += stream.feed_ticks(times, values).alarms
                progress.update(watching, completed=recording.progress)
            for device, sign in recording.coarse_devices().items():
                errors.out(f"Note: {printable(device)} {POLLED_TOO_FAST}: {sign}", highlight=False)

    if as_json:
        for alarm in alarms:
            click.echo(alarm.to_json())
    elif alarms:
        Console().print(alarm_table(alarms))
    for line in summarise(stream.view(), alarms):
        click.echo(line, err=as_json)
    if report:
        from topowatchd.web.report import write_report

        notes, coarse = (*topology.notes, *recording.notes), recording.coarse_devices()
        write_report(report, stream.view(), source=str(signal), notes=notes, coarse_devices=coarse, records=alarms)
        click.echo(f"Wrote {report}", err=True)
    if config and checkpoint:
        from topowatchd.checkpoint import save_warm_start

        save_warm_start(config, name, stream, replace=overwrite)
        click.echo(f"Stored a checkpoint for stream {name}", err=True)


def _check_options(
    config: Config | None, settings: dict[str, Any], checkpoint: bool, overwrite: bool, report: Path | None
) -> None:
    if config is None and "topology" not in settings:
        raise click.UsageError("give --topology FILE or --config CONFIG")
    if overwrite and not checkpoint:
        raise click.UsageError("--overwrite goes with --checkpoint")
    if checkpoint and (config is None or settings):
        raise click.UsageError("--checkpoint needs --config, and no option that overrides the stream's settings")
    if report and not report.absolute().parent.is_dir():
        raise InputError(f"{report}: its directory does not exist")


def _configure(base: StreamConfig | None, settings: dict[str, Any], period: float | None) -> StreamConfig:
    """Without a period, the result serves only to load the topology."""
    if period is None:
        settings, period = settings | {"false_alarm_every": None, "new_normal_after": None}, 1.0
    try:
        if base is None:
            return StreamConfig(topic="recording", period=Duration(period), **settings)
        return replace(base, period=Duration(period), **settings)
    except ValueError as error:
        raise InputError(str(error)) from None
