"""Options that choose a class of paths. Imports no kernels."""

from collections.abc import Hashable, Iterable, Sized
from typing import Any, Literal

import numpy as np

from topowatch.contract.options import Options
from topowatch.graph.lookup import find_nodes
from topowatch.graph.network import Network
from topowatch.numerics.arrays import Ints

LONGEST_PATH = 64
MOST_EFFORT = 16
_SIGNS = {"both": (1.0, -1.0), "positive": (1.0,), "negative": (-1.0,)}


class PathOptions(Options, frozen=True, kw_only=True):
    """The class of paths that a test searches, and how hard."""

    shortest: int = 2
    longest: int = 12
    """The lengths of path to search, in nodes. Routes have their own."""
    starts: tuple[Any, ...] = ()
    """Search only the paths that start at one of these nodes."""
    routes: tuple[tuple[Any, ...], ...] = ()
    """Test only these paths, each a list of nodes."""
    sign: Literal["both", "positive", "negative"] = "both"
    exact: bool = False
    """Prove that no path is better than the one found, or else report the work cap."""
    effort: float = 1.0
    """A factor on the search's work cap."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 2 <= self.shortest <= self.longest <= LONGEST_PATH:
            raise ValueError(
                f"paths need 2 <= shortest <= longest <= {LONGEST_PATH} nodes, not {self.shortest} and {self.longest}"
            )
        if self.sign not in _SIGNS:
            raise ValueError(f"sign must be one of {', '.join(_SIGNS)}, not {self.sign!r}")
        if not 0 < self.effort <= MOST_EFFORT:
            raise ValueError(f"effort must be above 0 and at most {MOST_EFFORT}, not {self.effort!r}")
        if not all(isinstance(nodes, Sized) and not isinstance(nodes, str) for nodes in (self.starts, *self.routes)):
            raise ValueError("starts and each route must be a list of nodes, not a string or a single node")
        if len(self.starts) and len(self.routes):
            raise ValueError("give starts or routes, not both")
        for number, route in enumerate(self.routes, 1):
            if not 2 <= len(route) <= LONGEST_PATH:
                raise ValueError(f"route {number} needs from 2 to {LONGEST_PATH} nodes, not {len(route)}")

    @property
    def signs(self) -> tuple[float, ...]:
        return _SIGNS[self.sign]

    def start_numbers(self, network: Network) -> Ints:
        starts = np.unique(_numbers(network, self.starts, "starts"))
        if len(starts) and not network.degree[starts].any():
            raise ValueError("starts: none of these nodes has a link")
        return starts

    def route_numbers(self, network: Network) -> list[Ints]:
        routes = [_numbers(network, route, f"route {number}") for number, route in enumerate(self.routes, 1)]
        for number, route in enumerate(routes, 1):
            if len(set(route.tolist())) < len(route):
                raise ValueError(f"route {number} visits a node twice")
            try:
                network.links(np.column_stack([route[:-1], route[1:]]))
            except ValueError as error:
                raise ValueError(f"route {number}: {error}") from None
        return routes

    def check(self, network: Network, learned: bool) -> None:
        self.start_numbers(network)
        self.route_numbers(network)
        if self.shortest > max(network.size, 2) and not len(self.routes):
            raise ValueError(f"shortest is {self.shortest} nodes, and the graph has only {network.size}")

    def describe_paths(self, network: Network) -> str:
        if len(self.routes):
            return f"{len(self.routes):,} listed {'route' if len(self.routes) == 1 else 'routes'}"
        lengths = f"{self.shortest} to {self.longest}" if self.shortest < self.longest else f"{self.longest}"
        starts = f" from {network.names(self.start_numbers(network).tolist(), most=4)}" if len(self.starts) else ""
        return f"paths of {lengths} nodes{starts}"

    def describe(self, network: Network) -> str:
        signs = "both signs" if self.sign == "both" else f"{self.sign} correlation"
        return f"{self.describe_paths(network)}, {signs}{', exact search' if self.exact else ''}"


def _numbers(network: Network, nodes: Iterable[Hashable], where: str) -> Ints:
    try:
        return find_nodes(network, nodes)
    except ValueError as error:
        raise ValueError(f"{where}: {error}") from None
