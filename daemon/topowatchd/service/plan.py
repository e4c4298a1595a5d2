"""The configured streams with their topologies."""

from dataclasses import dataclass
from functools import cached_property

import networkx as nx

from topowatch.options import resolve_detectors
from topowatchd.config import Config
from topowatchd.config.stream import StreamConfig
from topowatchd.errors import InputError
from topowatchd.stream import Stream
from topowatchd.stream.pruning import pruned
from topowatchd.topology import Topology, load_topology


@dataclass(frozen=True, eq=False)
class Blueprint:
    """All it takes to build one stream."""

    name: str
    config: StreamConfig
    topology: Topology
    notes: tuple[str, ...]
    """On what the config names and the topology lacks."""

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
            topology = load_topology(stream)
        except InputError as error:
            raise InputError(f"streams.{name}: {error}") from error
        fitted, notes = pruned(stream, topology)
        blueprints[name] = Blueprint(name, fitted, topology, notes)
        blueprints[name].new_stream()
    return blueprints
