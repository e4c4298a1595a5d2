"""What can be planted in a simulated signal, and how to tell that an alarm found it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, cycle
from typing import Literal

import networkx as nx
import numpy as np

from topowatchd.errors import InputError
from topowatchd.stream.alarm_record import AlarmRecord

Kind = Literal["path", "link added", "link lost"]

PATH_NODES = 5
ATTEMPTS = 200


@dataclass(frozen=True, slots=True)
class Incident:
    """A change that lasts from row `start` up to row `stop`."""

    kind: Kind
    nodes: tuple[str, ...]
    """A path in order, or the two ends of a link."""
    start: int
    stop: int
    correlation: float = 0.8
    """Between neighbours on a path."""

    @property
    def at(self) -> tuple[str, ...]:
        return self.nodes

    @property
    def detector(self) -> str:
        """The detector that is meant to find this."""
        return "path" if self.kind == "path" else "subgraph"

    def describe(self) -> str:
        if self.kind == "path":
            return f"{', '.join(self.nodes)} start to move together"
        change = "appears" if self.kind == "link added" else "is lost"
        return f"a link between {self.nodes[0]} and {self.nodes[1]} {change}"

    def is_found_by(self, alarm: AlarmRecord) -> bool:
        return alarm.detector == self.detector and self.is_placed_by(alarm.nodes)

    def is_placed_by(self, nodes: Collection[str]) -> bool:
        return is_placed_by(self.nodes, nodes)


def is_placed_by(place: Collection[str], nodes: Collection[str]) -> bool:
    """Whether `nodes` hold most of a place, without burying it among others."""
    shared = len(set(nodes) & set(place))
    return shared > len(place) / 2 and shared >= len(nodes) / 3


def random_incidents(
    graph: "nx.Graph[str]",
    kinds: Sequence[Kind],
    *,
    start: int,
    duration: int,
    pause: int,
    correlation: float = 0.8,
    seed: int = 0,
) -> Iterator[Incident]:
    """Incidents without end, one at a time, taking `kinds` in turn."""
    rng = np.random.default_rng(seed)
    nodes = list(graph)
    for kind, onset in zip(cycle(kinds), count(start, duration + pause)):
        walks = (_walk(graph, nodes[rng.integers(len(nodes))], rng) for _ in range(ATTEMPTS))
        places = (_place(graph, kind, walk) for walk in walks)
        place = next(filter(None, places), None)
        if place is None:
            needed = {"path": f"path of {PATH_NODES} nodes", "link added": "nearby pair without a link"}
            raise InputError(f"cannot plant '{kind}': found no {needed.get(kind, 'link')} in the topology")
        yield Incident(kind, place, onset, onset + duration, correlation)


def _walk(graph: "nx.Graph[str]", first: str, rng: np.random.Generator) -> list[str]:
    """A self-avoiding walk, shorter than `PATH_NODES` if it runs into a dead end."""
    walk = [first]
    while len(walk) < PATH_NODES and (onward := [node for node in graph[walk[-1]] if node not in walk]):
        walk.append(onward[rng.integers(len(onward))])
    return walk


def _place(graph: "nx.Graph[str]", kind: Kind, walk: list[str]) -> tuple[str, ...] | None:
    if len(walk) < 2:
        return None
    if kind == "path":
        return tuple(walk) if len(walk) == PATH_NODES else None
    if kind == "link lost":
        return walk[0], walk[1]
    return None if graph.has_edge(walk[0], walk[-1]) else (walk[0], walk[-1])
