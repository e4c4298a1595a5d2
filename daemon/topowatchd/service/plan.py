"""The configured streams with their topologies, and which partitions each one reads."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import networkx as nx

from topowatch.options import resolve_detectors
from topowatchd.config import Config
from topowatchd.config.daemon import stream_topics
from topowatchd.config.stream import StreamConfig
from topowatchd.errors import InputError
from topowatchd.formats.records import Partition
from topowatchd.sources.kafka.placement import home_partition
from topowatchd.sources.kafka.protocol import Claim, Topic
from topowatchd.sources.kafka.topics import obstacle
from topowatchd.stream import Stream
from topowatchd.topology import Topology, load_topology


@dataclass(frozen=True, eq=False)
class Blueprint:
    """All it takes to build one stream."""

    name: str
    config: StreamConfig
    topology: Topology

    @cached_property
    def detectors(self) -> tuple[str, ...]:
        return tuple(detector.name for detector in resolve_detectors(self.config.detectors))

    def new_stream(self) -> Stream:
        return Stream(self.name, self.config, self.topology)

    def is_like(self, other: "Blueprint") -> bool:
        mine, theirs = self.topology, other.topology
        same_signals = (self.config, mine.nodes, mine.cables) == (other.config, theirs.nodes, theirs.cables)
        return same_signals and bool(nx.utils.graphs_equal(mine.graph, theirs.graph))


def load_blueprints(config: Config) -> dict[str, Blueprint]:
    """Raises `InputError` unless every stream can be built."""
    blueprints = {}
    for name, stream in config.streams.items():
        try:
            blueprints[name] = Blueprint(name, stream, load_topology(stream))
        except InputError as error:
            raise InputError(f"streams.{name}: {error}") from error
        blueprints[name].new_stream()
    return blueprints


def keyed_topics(config: Config) -> set[str]:
    """Topics that replicas divide by partition: those that only snapshot streams read, and more than one."""
    if config.state.topic is None:
        return set()
    streams = config.streams.values()
    readers = Counter(topic for stream in streams for topic in stream.topics)
    unkeyed = {topic for stream in streams if stream.format != "snapshot" for topic in stream.topics}
    return {topic for topic, count in readers.items() if count > 1} - unkeyed


def stream_obstacle(config: Config, stream: StreamConfig, topics: Mapping[str, Topic]) -> str:
    return obstacle(config, topics, stream.topics, [stream.forward_to] if stream.forward_to else [])


def place(config: Config, topics: Mapping[str, Topic]) -> dict[str, tuple[Partition, ...]]:
    """The partitions of each stream whose topics can all be used."""
    keyed = keyed_topics(config)

    def partitions(name: str, topic: str) -> list[Partition]:
        count = topics[topic].partitions
        numbers = [home_partition(name.encode(), count)] if topic in keyed else range(count)
        return [(topic, number) for number in numbers]

    return {
        name: tuple(partition for topic in stream.topics for partition in partitions(name, topic))
        for name, stream in config.streams.items()
        if not stream_obstacle(config, stream, topics) and all(topics[topic].led for topic in stream_topics(stream))
    }


def claims_for(
    config: Config,
    blueprints: Mapping[str, Blueprint],
    placed: Mapping[str, tuple[Partition, ...]],
    topics: Mapping[str, Topic],
) -> list[Claim]:
    read = sorted({topic for partitions in placed.values() for topic, _ in partitions})
    everything = tuple((topic, number) for topic in read for number in range(topics[topic].partitions))
    if config.state.topic is None:
        return [Claim(everything, 1)]
    readers = defaultdict(list)
    for name, partitions in placed.items():
        readers[partitions].append(name)
    claims = [
        Claim(partitions, sum(len(blueprints[name].topology.nodes) for name in names), tuple(names))
        for partitions, names in readers.items()
    ]
    # Partitions that are no stream's home are read too, to report the records that stray there.
    return claims + [Claim((partition,), 0) for partition in everything]
