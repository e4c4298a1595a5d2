"""Topologies to simulate on."""

from pathlib import Path

import networkx as nx

BACKBONE_FILE = Path(__file__).with_name("backbone.csv")


def backbone() -> "nx.Graph[str]":
    """An imaginary European backbone."""
    _header, *links = BACKBONE_FILE.read_text(encoding="utf-8").splitlines()
    return nx.parse_edgelist(links, delimiter=",")


def small_world(nodes: int, seed: int = 0) -> "nx.Graph[str]":
    """A connected graph of any size from five nodes up, with four links to the average node."""
    graph = nx.connected_watts_strogatz_graph(nodes, 4, 0.2, seed=seed)
    named: nx.Graph[str] = nx.relabel_nodes(graph, "n{}".format)
    return named
