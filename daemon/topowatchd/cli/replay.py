"""`topowatch replay`: run a recording, or a stream's own history, through the same stream that the daemon uses."""

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import click
from msgspec.structs import replace
from rich.console import Console
from rich.progress import Progress

from topowatchd.cli.replay_summary import alarm_table, printable, summarise
from topowatchd.cli.table_options import columns_option, table_options
from topowatchd.compiling import announcing_compilation
from topowatchd.config import Config, load_config
from topowatchd.config.stream import Duration, Span, StreamConfig, choose_stream
from topowatchd.drill.spool import Spool
from topowatchd.errors import InputError
from topowatchd.sources.recording import TableOptions, open_recording
from topowatchd.sources.source import Outage
from topowatchd.stream import AlarmRecord, Outcome, Stream
from topowatchd.stream.pruning import pruned
from topowatchd.text.names import list_names
from topowatchd.text.times import format_duration, parse_duration
from topowatchd.ticks.series import POLLED_TOO_FAST
from topowatchd.topology import load_topology

_FILE = click.Path(path_type=Path, dir_okay=False)
Bar = Callable[[float], None]


class _Replayed(NamedTuple):
    stream: Stream
    source: str
    notes: Sequence[str]
    coarse_devices: Mapping[str, str]


@click.command()
@click.argument("signal", type=_FILE, required=False)
@click.option("--since", metavar="DURATION", type=parse_duration, help="With no SIGNAL: read the stream's own source.")
@click.option("--drill", is_flag=True, help="Also put faults into the history, and say how soon each is diagnosed.")
@click.option("--topology", metavar="FILE", type=_FILE, help="The graph on which the signal lies.")
@columns_option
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
@announcing_compilation()
def replay(
    signal: Path | None,
    since: float | None,
    drill: bool,
    config_file: Path | None,
    name: str | None,
    as_json: bool,
    report: Path | None,
    checkpoint: bool,
    overwrite: bool,
    table: TableOptions,
    **settings: Any,
) -> None:
    """Backtest the recording SIGNAL: a table, Parquet, a Grafana export or a Prometheus range query.

    Or give --config and --since, to backtest on the stream's own Kafka or Prometheus.
    """
    settings = {key: value for key, value in settings.items() if value not in (None, ())}
    config = load_config(config_file) if config_file else None
    if (signal is None) == (since is None) or (signal is None and (config is None or table != TableOptions())):
        raise click.UsageError("give a file SIGNAL, with its options; or --config CONFIG and --since DURATION")
    _check_options(config, settings, checkpoint, overwrite, report)
    name = choose_stream(config.streams, name) if config else name or "replay"
    alarms: list[AlarmRecord] = []
    with tempfile.TemporaryFile() as scratch:
        spool = Spool(scratch)

        def gather(outcome: Outcome) -> None:
            alarms.extend(outcome.alarms)
            for ticks in outcome.ticks if drill else ():
                spool.add(ticks)

        if signal is not None:
            replayed = _from_file(signal, table, name, config.streams[name] if config else None, settings, gather)
        else:
            assert config is not None and since is not None
            replayed = _from_source(config, name, since, settings, gather)
        _show(replayed, alarms, as_json, report)
        if config and checkpoint:
            from topowatchd.checkpoint import save_warm_start

            save_warm_start(config, name, replayed.stream, replace=overwrite)
            click.echo(f"Stored a checkpoint for stream {name}", err=True)
        if drill:
            _drill(replayed.stream, spool, as_json)


@contextmanager
def _bar(title: str) -> Iterator[Bar]:
    errors = Console(stderr=True)
    with Progress(console=errors, transient=True, disable=not errors.is_terminal, redirect_stdout=False) as progress:
        task = progress.add_task(title, total=1)
        yield lambda share: progress.update(task, completed=share)


def _from_file(
    path: Path,
    table: TableOptions,
    name: str,
    base: StreamConfig | None,
    settings: dict[str, Any],
    gather: Callable[[Outcome], None],
) -> _Replayed:
    base = base and base.for_snapshots()
    period = settings.pop("period", base and base.period)
    topology = load_topology(_configure(base, settings, None))
    with _bar("Replaying") as bar, open_recording(path, topology, table, period, lambda it: bar(it / 2)) as recording:
        own, left_out = pruned(_configure(base, settings, recording.period), topology)
        stream = Stream(name, own, recording.slots, whole_history=True)
        for times, values in recording:
            gather(stream.feed_ticks(times, values))
            bar((1 + recording.progress) / 2)
        return _Replayed(stream, str(path), (*topology.notes, *left_out, *recording.notes), recording.coarse_devices())


def _from_source(
    config: Config, name: str, seconds: float, settings: dict[str, Any], gather: Callable[[Outcome], None]
) -> _Replayed:
    from topowatchd.sources.history import replay_history

    base = replace(config.streams[name], forward_to=None)
    own = _configure(base, settings, settings.pop("period", base.period))
    own, left_out = pruned(own, topology := load_topology(own))
    stream = Stream(name, own, topology, whole_history=True)
    source = f"the last {format_duration(seconds)} of {', '.join(own.topics) or 'Prometheus'}"
    try:
        with _bar("Replaying") as bar:
            for outcome, share in replay_history(config, stream, seconds):
                gather(outcome)
                bar(share)
    except Outage as error:
        raise click.ClickException(str(error)) from None
    if not (view := stream.view()).snapshots:
        needed = format_duration(own.lateness_seconds + 2 * own.period)
        advice = f"it needs about {needed} of data, and `topowatch check CONFIG --sample 1000` shows what there is"
        raise InputError(f"stream {name!r} got no tick from {source}; {advice}")
    unmatched = {
        "not in the topology, so left out": list(view.unknown_names),
        "cabled ports without data": view.silent_ports,
    }
    notes = [f"{what}: {list_names(names)}" for what, names in unmatched.items() if names]
    return _Replayed(stream, source, (*topology.notes, *left_out, *notes), view.coarse_devices)


def _show(replayed: _Replayed, alarms: list[AlarmRecord], as_json: bool, report: Path | None) -> None:
    stream, source, notes, coarse = replayed
    for note in (*notes, *(f"{device} {POLLED_TOO_FAST}: {sign}" for device, sign in coarse.items())):
        click.echo(f"Note: {printable(note)}", err=True)
    if as_json:
        for alarm in alarms:
            click.echo(alarm.to_json())
    elif alarms:
        Console().print(alarm_table(alarms))
    for line in summarise(stream.view(), alarms):
        click.echo(line, err=as_json)
    if report:
        from topowatchd.web.report import write_report

        write_report(report, stream.view(), source=source, notes=notes, coarse_devices=coarse, records=alarms)
        click.echo(f"Wrote {report}", err=True)


def _drill(stream: Stream, spool: Spool, as_json: bool) -> None:
    from topowatchd.cli.drill_summary import summarise_drill
    from topowatchd.drill.trials import drill

    with _bar("Drilling") as bar:
        scores = drill(stream.config, stream.slots, spool, bar)
    for line in ("", *summarise_drill(scores, stream.config.period)):
        click.echo(printable(line), err=as_json)


def _check_options(
    config: Config | None, settings: dict[str, Any], checkpoint: bool, overwrite: bool, report: Path | None
) -> None:
    if config is None and "topology" not in settings:
        raise click.UsageError("give --topology FILE or --config CONFIG")
    if settings.get("period", 1) < 0.001:
        raise click.UsageError("--period must be at least 1ms")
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
