"""`topowatch check`: what a config will do, without doing it. Imports no kernels."""

import json
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import click

from topowatch.options import describe
from topowatchd.checkpoint.store import Store, load_newest
from topowatchd.checkpoint.streams import choose_store, connect, refusing_misfits
from topowatchd.cli.replay_summary import printable
from topowatchd.config import Config, load_config
from topowatchd.config.kafka import KafkaConfig
from topowatchd.discovery.matching import listed_metrics
from topowatchd.errors import InputError
from topowatchd.service.plan import Blueprint, load_blueprints
from topowatchd.sources.history import newest_records
from topowatchd.sources.kafka import Outage, Transport
from topowatchd.sources.kafka.client.security import Security
from topowatchd.sources.prometheus.client import Client
from topowatchd.sources.prometheus.queries import selector
from topowatchd.sources.prometheus.sampling import newest_window
from topowatchd.stream.sampling import describe_sample, describe_window
from topowatchd.text.times import format_duration

_WEEK_SECONDS = 7 * 86_400


@click.command()
@click.argument("config_file", metavar="CONFIG", type=click.Path(path_type=Path))
@click.option(
    "--sample",
    metavar="N",
    type=click.IntRange(1, 1_000_000),
    help="Also read the newest N records or samples of each stream, and show how they map to nodes.",
)
@click.option("--nodes", is_flag=True, help="Print only each stream's `order` and its nodes in that order, as JSON.")
def check(config_file: Path, sample: int | None, nodes: bool) -> None:
    """Validate CONFIG and its topologies, and show what will run.

    Changes nothing. A source is asked only for --sample, or if the state is kept in a topic.
    """
    config = load_config(config_file)
    blueprints = load_blueprints(config)
    if nodes:
        orders = {name: {"order": it.topology.order, "nodes": it.topology.nodes} for name, it in blueprints.items()}
        click.echo(json.dumps(orders))
        return
    if config.kafka is not None:
        Security(config.kafka).settings()
    for line in _describe_daemon(config):
        _say(line)
    problems = []
    with connect(config) as transport:
        store = _reach_store(config, transport)
        for blueprint in blueprints.values():
            _say("")
            _say(f"Stream {blueprint.name}")
            for line in _describe_stream(blueprint):
                _say(f"  {line}")
            try:
                if store is not None:
                    _say(f"  state: {_describe_state(store, blueprint)}")
                for line in _sample(config, transport, blueprint, sample) if sample else ():
                    _say(f"  {line}")
            except InputError as error:
                problems.append(f"stream {blueprint.name!r}: {error}")
            except Outage as error:
                raise click.ClickException(str(error)) from error
    watched = [stream for stream in config.streams.values() if stream.forward_to is None]
    weekly = sum(_WEEK_SECONDS / (stream.budget_ticks * stream.period) for stream in watched)
    _say("")
    _say(f"False alarms a week to expect over all streams: at most {float(f'{weekly:.3g}'):,g}")
    if problems:
        raise InputError("\n".join(problems))


def _say(line: str) -> None:
    click.echo(printable(line))


def _reach_store(config: Config, transport: Transport | None) -> Store | None:
    store = choose_store(config, transport)
    try:
        store.refresh()
    except Outage as error:
        _say(f"The stored state could not be checked. {error}")
        return None
    return store


def _describe_daemon(config: Config) -> Iterator[str]:
    state = config.state
    yield from _describe_kafka(config.kafka) if config.kafka else ["Alarms go to the metrics and the status page only"]
    if config.prometheus:
        Client(config.prometheus).close()
        yield f"Prometheus: {config.prometheus.url}"
    store = f"topic {state.topic}" if state.topic else f"directory {state.directory}"
    yield f"State: {store}, a checkpoint every {format_duration(state.checkpoint_every)}"
    yield f"Status page and metrics: http://{config.listen}/"


def _describe_kafka(kafka: KafkaConfig) -> Iterator[str]:
    user = f", {kafka.sasl.mechanism}" if kafka.sasl else ""
    user += f" as {kafka.sasl.username}" if kafka.sasl and kafka.sasl.username else ""
    yield f"Kafka: {', '.join(kafka.addresses)} ({kafka.protocol}{user}), group {kafka.group}"
    yield f"Alarms go to topic {kafka.alarm_topic}"
    if kafka.rejected_topic:
        yield f"Rejected records go to topic {kafka.rejected_topic}"
    yield f"Missing topics are {'created' if kafka.create_topics else 'not created (kafka.create_topics)'}"


def _describe_stream(blueprint: Blueprint) -> Iterator[str]:
    stream, graph = blueprint.config, blueprint.topology.graph
    if stream.topics:
        yield f"reads: {stream.format} records from {', '.join(stream.topics)}"
    else:
        yield f"reads: {stream.query or selector(stream.metrics, stream.where)} from Prometheus"
    yield f"period: {format_duration(stream.period)}"
    yield f"topology: {stream.topology}, {len(graph):,} nodes, {graph.number_of_edges():,} links"
    yield from (f"  {note}" for note in blueprint.topology.notes)
    yield f"order: {blueprint.topology.order}"
    if stream.forward_to is not None:
        yield f"forwards snapshots to {stream.forward_to}, and raises no alarms"
        return
    yield f"baseline: {stream.baseline}"
    yield from describe(graph, stream.detectors)
    every = format_duration(stream.budget_ticks * stream.period)
    yield f"budget: one false alarm in {every} ({stream.budget_ticks:,} ticks)"
    yield from (f"mute: {mute.describe()}" for mute in stream.mute)
    yield from (f"note: {note}" for note in blueprint.notes)


def _describe_state(store: Store, blueprint: Blueprint) -> str:
    with refusing_misfits(blueprint.name):
        checkpoint, damaged = load_newest(store, blueprint.name)
        if checkpoint is None:
            return f"{'damaged' if damaged else 'none stored'}; it will learn from its source's history"
        blueprint.new_stream().fits(checkpoint.state)
    age = format_duration(max(0, round(time.time() - checkpoint.header.written)))
    changed = "" if checkpoint.header.order == blueprint.topology.order else ", for the nodes and links that remain"
    return f"the checkpoint written {age} ago will be used{changed}{'; the other one is damaged' if damaged else ''}"


def _sample(config: Config, transport: Transport | None, blueprint: Blueprint, count: int) -> list[str]:
    stream, topology = blueprint.config, blueprint.topology
    if transport is not None and stream.topics:
        return describe_sample(blueprint.name, stream, topology, newest_records(transport, stream.topics, count))
    with closing(Client(config.require_prometheus())) as client:
        window = newest_window(client, stream, len(topology.nodes), count)
        if window is not None and window.series:
            return describe_window(stream, topology, window)
        return ["Prometheus has no recent sample for it", f"its metrics: {listed_metrics(client.metric_names(0))}"]
