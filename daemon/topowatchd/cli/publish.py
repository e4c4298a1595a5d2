"""`topowatch publish`: send a recording to Kafka as snapshots."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

import click
from rich.console import Console
from rich.progress import Progress

from topowatchd.cli.replay_summary import printable
from topowatchd.cli.table_options import table_options
from topowatchd.compiling import announcing_compilation
from topowatchd.config import load_config
from topowatchd.config.stream import choose_stream
from topowatchd.errors import InputError
from topowatchd.formats.snapshots import Encoding, encode_tick
from topowatchd.sources.kafka import KafkaTransport, Message, Outage
from topowatchd.sources.kafka.topics import require_writable
from topowatchd.sources.recording import TableOptions, open_recording
from topowatchd.topology import load_topology

_BATCH_BYTES = 2 << 20


@click.command()
@click.argument("signal", type=click.Path(path_type=Path))
@click.option("--config", "config_file", metavar="CONFIG", required=True, type=click.Path(path_type=Path))
@click.option("--stream", "name", metavar="NAME", help="Needed if CONFIG has several streams.")
@click.option(
    "--encoding",
    type=click.Choice(["auto", "json", "msgpack", "packed"]),
    default="auto",
    help="auto is JSON for small graphs and packed floats for large ones.",
)
@click.option("--live", is_flag=True, help="Hold each row back until its own time has come.")
@table_options
@announcing_compilation()
def publish(
    signal: Path, config_file: Path, name: str | None, encoding: Encoding, live: bool, table: TableOptions
) -> None:
    """Send the recording SIGNAL to a stream's topic, one snapshot for each row."""
    config = load_config(config_file)
    name = choose_stream(config.streams, name)
    stream = config.streams[name]
    if stream.format != "snapshot":
        raise InputError(f"stream {name!r} reads {stream.format} records, and publish writes snapshots")
    topology, topic, sent = load_topology(stream), stream.topics[0], 0
    console = Console(stderr=True)
    with (
        open_recording(signal, topology, table, stream.period) as recording,
        closing(KafkaTransport(config.require_kafka())) as transport,
        Progress(console=console, transient=True, disable=not console.is_terminal) as progress,
    ):
        bar = progress.add_task("Publishing", total=1)
        snapshots = (
            (float(moment), encode_tick(recording.slots, float(moment), row, encoding))
            for times, values in recording
            for moment, row in zip(times, values, strict=True)
        )
        try:
            require_writable(transport, config, [topic])
            for batch in _batches(snapshots, live):
                transport.send([Message(topic, name.encode(), value) for value in batch])
                sent += len(batch)
                progress.update(bar, completed=recording.progress)
        except Outage as error:
            raise click.ClickException(f"{error} ({sent:,} snapshots were acknowledged)") from error
    for note in recording.notes:
        click.echo(printable(note), err=True)
    click.echo(f"Sent {sent:,} snapshots to topic {topic}")


def _batches(snapshots: Iterable[tuple[float, bytes]], live: bool) -> Iterator[list[bytes]]:
    batch: list[bytes] = []
    size = 0
    for moment, value in snapshots:
        if batch and (size >= _BATCH_BYTES or (live and moment > time.time())):
            yield batch
            batch, size = [], 0
        if live:
            time.sleep(max(0, moment - time.time()))
        batch.append(value)
        size += len(value)
    if batch:
        yield batch
