"""Where to draw a topology's nodes, or on a large graph an alarm's neighbourhood."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations, islice
from typing import Any

import networkx as nx
import numpy as np

from topowatchd.web.page.labels import Label, Spot, place_labels

Link = tuple[str, str]

WIDTH, HEIGHT = 720, 500
MARGIN_X, MARGIN_Y = 60, 30
MAX_WHOLE_GRAPH = 120
MAX_WHOLE_GRAPH_WITH_ALARM = 60
MAX_NEIGHBOURHOOD = 40
MAX_NEIGHBOURS = 6
MAX_QUIET_LINKS = 600


@dataclass(frozen=True, slots=True)
class Dot:
    name: str
    at: Spot
    lit: bool


@dataclass(frozen=True, slots=True)
class Line:
    link: Link
    ends: tuple[Spot, Spot]
    light: str
    in_topology: bool


@dataclass(frozen=True, slots=True)
class Drawing:
    dots: list[Dot]
    lines: list[Line]
    labels: list[Label]
    size: tuple[int, int] = WIDTH, HEIGHT


def draw_topology(
    graph: "nx.Graph[str]", nodes: Sequence[str] = (), links: Iterable[Link] = (), other_links: Iterable[Link] = ()
) -> Drawing | None:
    """Light one alarm's `nodes` and `links`, and more faintly the links of other alarms.

    None for a large graph with nothing to centre on. The cost does not grow with the graph.
    """
    fits = len(graph) <= (MAX_WHOLE_GRAPH_WITH_ALARM if nodes else MAX_WHOLE_GRAPH)
    shown = tuple(graph) if fits else _neighbourhood(graph, nodes)
    if not shown:
        return None
    wires = tuple(pair for pair in combinations(shown, 2) if graph.has_edge(*pair))
    places = _layout(shown, wires)
    layers = {"quiet": wires[:MAX_QUIET_LINKS], "other": other_links, "lit": links}
    lines = [
        Line((a, b), (places[a], places[b]), light, graph.has_edge(a, b))
        for light, layer in layers.items()
        for a, b in layer
        if a in places and b in places
    ]
    lit = set(nodes)
    dots = [Dot(node, places[node], node in lit) for node in sorted(shown, key=lit.__contains__)]
    return Drawing(dots, lines, place_labels(places, [line.ends for line in lines], lit, (WIDTH, HEIGHT)))


def _neighbourhood(graph: "nx.Graph[str]", centre: Sequence[str]) -> tuple[str, ...]:
    """Breadth first, with only a few neighbours of each node, so that a hub does not fill the picture."""
    found = list(islice(dict.fromkeys(node for node in centre if node in graph), MAX_WHOLE_GRAPH))
    for node in found:
        room = min(MAX_NEIGHBOURS, MAX_NEIGHBOURHOOD - len(found))
        if room <= 0:
            break
        found += list(islice((other for other in graph[node] if other not in found), room))
    return tuple(found)


@lru_cache(maxsize=64)
def _layout(nodes: tuple[str, ...], links: tuple[Link, ...]) -> dict[str, Spot]:
    """Distances on the page follow hop counts (Kamada-Kawai), started from classical scaling."""
    if len(nodes) == 1:
        return {nodes[0]: (WIDTH / 2, HEIGHT / 2)}
    graph: nx.Graph[str] = nx.Graph()
    graph.add_nodes_from(nodes)
    graph.add_edges_from(links)
    hops = nx.floyd_warshall_numpy(graph)
    hops[np.isinf(hops)] = hops[np.isfinite(hops)].max() + 1  # Separate components sit side by side.
    centring = np.eye(len(nodes)) - 1 / len(nodes)
    spreads, axes = np.linalg.eigh(-0.5 * centring @ hops**2 @ centring)
    start = axes[:, :-3:-1] * np.sqrt(np.abs(spreads[:-3:-1]))
    start += np.random.default_rng(0).normal(0, 0.1, start.shape)  # Twins would never separate.
    distances: Any = {node: dict(zip(nodes, row, strict=True)) for node, row in zip(nodes, hops, strict=True)}
    placed = nx.kamada_kawai_layout(graph, dist=distances, pos=dict(zip(nodes, start, strict=True)))
    points = np.array([placed[node] for node in nodes])
    points = (points - (points.min(0) + points.max(0)) / 2) / np.maximum(np.ptp(points, axis=0), 1)
    points = points * (WIDTH - 2 * MARGIN_X, HEIGHT - 2 * MARGIN_Y) + (WIDTH / 2, HEIGHT / 2)
    return {node: (x, y) for node, (x, y) in zip(nodes, points.round(1).tolist(), strict=True)}
