"""`topowatch init`: look at the data, and write a config for it."""

import os
import shlex
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import click
import yaml

from topowatch.graph.cabling import ROLES
from topowatchd.cli.replay_summary import printable
from topowatchd.cli.table_options import columns_option
from topowatchd.config import Config, parse_config
from topowatchd.config.yaml_file import read_yaml
from topowatchd.discovery.looking import Found, TopologyFile, look_at_prometheus, look_at_topic
from topowatchd.discovery.matching import Hints, Settings
from topowatchd.errors import InputError
from topowatchd.formats.collectors.template import Template
from topowatchd.formats.window import Window
from topowatchd.sources.kafka import KafkaTransport
from topowatchd.sources.prometheus.client import Client
from topowatchd.sources.source import Outage
from topowatchd.stream.sampling import describe_sample, describe_window
from topowatchd.text.times import parse_duration
from topowatchd.topology import load_topology

_FILE = click.Path(path_type=Path, dir_okay=False)
_REMARKS = {
    "period": "how often the samples come",
    "signal_on": "each port is watched, and alarms name cables and routers",
    "kind": "a counter is turned into a rate; a gauge is used as it is",
    "node": "the label that names a node of the topology",
    "device": "the labels that name a router and a port of the topology",
    "where": "other jobs have the same metrics",
}


def _pairs(_context: object, option: click.Parameter, texts: tuple[str, ...]) -> list[tuple[str, str]]:
    pairs = [text.rpartition("=")[::2] for text in texts]
    if option.name == "metrics" and any(role not in ("", *ROLES) for role, _ in pairs):
        raise click.BadParameter(f"a role is one of {', '.join(ROLES)}")
    if option.name == "rename" and not all(map(all, pairs)):
        raise click.BadParameter("write it THEIRS=OURS")
    return pairs


@click.command()
@click.option("--prometheus", "url", metavar="URL", help="Look at this Prometheus.")
@click.option("--brokers", metavar="LIST", help="Or at this Kafka.")
@click.option(
    "--connection", metavar="FILE", type=_FILE, help="Or at the `prometheus` or `kafka` section in this file."
)
@click.option("--topic", metavar="NAME", help="With Kafka: where the telemetry is.")
@click.option("--topology", metavar="FILE", type=_FILE, required=True, help="The cabling, or a graph of nodes.")
@columns_option
@click.option(
    "--metric", "metrics", metavar="[ROLE=]NAME", multiple=True, callback=_pairs, help="If its name is unusual."
)
@click.option("--node", type=Template, metavar="TEMPLATE", help="The label that names a node: '{instance}'.")
@click.option("--device", type=Template, metavar="TEMPLATE", help="The one that names a router.")
@click.option("--interface", type=Template, metavar="TEMPLATE", help="The one that names a port.")
@click.option(
    "--rename", metavar="THEIRS=OURS", multiple=True, callback=_pairs, help="A name in the data, and in FILE."
)
@click.option("--period", metavar="DURATION", type=parse_duration, help="[default: from the samples' times]")
@click.option("--kind", type=click.Choice(["counter", "gauge"]), help="[default: from the values]")
@click.option("--output", metavar="FILE", type=_FILE, default="topowatch.yaml", show_default=True)
def init(
    url: str | None,
    brokers: str | None,
    connection: Path | None,
    topic: str | None,
    topology: Path,
    columns: tuple[str, ...],
    metrics: list[tuple[str, str]],
    rename: list[tuple[str, str]],
    output: Path,
    **given: Any,
) -> None:
    """Look at a Prometheus or a Kafka topic, and write a config for it. Asks nothing, and overwrites nothing."""
    if output.exists() or output.is_symlink():
        raise InputError(f"{output} exists, and is left as it is; choose another file with --output")
    source, base = _source(url, brokers, connection, topic), output.absolute().parent
    by_role = {role: [name for own, name in metrics if own == role] for role, _ in metrics}
    templates = {key: getattr(given.pop(key), "text", None) for key in ("node", "device", "interface")}
    hints, file = Hints(by_role, rename=dict(rename), **templates, **given), TopologyFile.read(topology, columns)
    where: Settings = {"topology": _relative(topology, base)} | ({"columns": list(columns)} if columns else {})

    stand_in = where | {"topic": topic, "period": 1, "signal_on": "links"}
    found = _look(parse_config(source | {"streams": {"network": stand_in}}, base), topic, file, hints)
    settings = {key: found.settings[key] for key in ("topic",) if topic} | where | found.settings
    stream = parse_config(source | {"streams": {found.name: settings}}, base).streams[found.name]
    graph, sample = load_topology(stream), found.sample
    if isinstance(sample, Window):
        lines = describe_window(stream, graph, sample)
    else:
        lines = describe_sample(found.name, stream, graph, sample)
    try:
        with output.open("x", encoding="utf-8") as written:
            written.writelines(f"{line}\n" for line in _config_lines(source, found.name, settings))
    except OSError as error:
        raise InputError(f"cannot write {output}: {error.strerror}") from None
    for line in (*graph.notes, *(line for line in lines if " -> " not in line)):
        click.echo(printable(line))
    click.echo(f"\nWrote {output}. To see what it would have raised, and whether it would see a fault:")
    click.echo(f"topowatch replay --config {shlex.quote(str(output))} --since 14d --drill")


def _source(url: str | None, brokers: str | None, connection: Path | None, topic: str | None) -> Settings:
    """The config's section for it."""
    if sum(option is not None for option in (url, brokers, connection)) != 1:
        raise click.UsageError("give --prometheus URL, or --brokers LIST and --topic NAME")
    if (url and topic) or (brokers and not topic):
        raise click.UsageError("--brokers and --topic go together")
    if connection is None:
        return {"prometheus": {"url": url}} if url else {"kafka": {"brokers": brokers}}
    document, section = read_yaml(connection), "kafka" if topic else "prometheus"
    if not isinstance(document, dict) or section not in document:
        raise InputError(f"{connection}: it has no `{section}` section; Kafka also needs --topic")
    return {section: document[section]}


def _look(config: Config, topic: str | None, file: TopologyFile, hints: Hints) -> Found:
    try:
        if topic:
            with closing(KafkaTransport(config.require_kafka())) as transport:
                return look_at_topic(transport, topic, file, hints)
        with closing(Client(config.require_prometheus())) as client:
            return look_at_prometheus(client, file, hints)
    except Outage as error:
        raise click.ClickException(str(error)) from None


def _relative(path: Path, base: Path) -> str:
    return os.path.relpath(path, base) if path.absolute().is_relative_to(base) else str(path.absolute())


def _config_lines(source: Settings, name: str, settings: Settings) -> Iterator[str]:
    def entry(key: str, value: Any, indent: int) -> list[str]:
        text = yaml.safe_dump({key: value}, sort_keys=False, allow_unicode=True, width=1000)
        return [" " * indent + line for line in text.splitlines()]

    yield "# Written by `topowatch init`. `topowatch check FILE --sample 5000` shows how the data maps to the topology."
    for section, keys in source.items():
        yield from entry(section, keys, 0)
    if "create_topics" not in source.get("kafka", ["create_topics"]):
        yield "  # create_topics: true  # lets `run` create the alarm topic"
    yield "streams:"
    yield from (line.removesuffix(" null") for line in entry(name, None, 2))
    for key, value in settings.items():
        first, *rest = entry(key, value, 4)
        remark = _REMARKS.get(key) if value != "nodes" else None
        yield from (f"{first}  # {remark}" if remark else first, *rest)
    yield "    # false_alarm_every: 7d  # how often a false alarm is acceptable"
