"""Options of the path tests. Imports no kernels."""

from collections.abc import Hashable, Iterable, Sized
from math import comb
from typing import Any, Literal

import numpy as np

from topowatch.arrays import Ints
from topowatch.detector import Options
from topowatch.network import Network
from topowatch.scan import BLOCK
from topowatch.windows.layout import check_least_change, check_windows

LONGEST_PATH = 64
MOST_EFFORT = 16
_MOST_GRID = 16
_MOST_LINKS_IN_PARTS = 5_000_000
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

    def describe(self, network: Network) -> str:
        lengths = f"{self.shortest} to {self.longest}" if self.shortest < self.longest else f"{self.longest}"
        paths = f"paths of {lengths} nodes"
        if len(self.routes):
            paths = f"{len(self.routes):,} listed {'route' if len(self.routes) == 1 else 'routes'}"
        elif len(self.starts):
            paths += f" from {network.names(self.start_numbers(network).tolist(), most=4)}"
        signs = "both signs" if self.sign == "both" else f"{self.sign} correlation"
        return f"{paths}, {signs}{', exact search' if self.exact else ''}"


def _numbers(network: Network, nodes: Iterable[Hashable], where: str) -> Ints:
    try:
        return network.numbers(node if node in network.index else _as_name(network, node) for node in nodes)
    except TypeError:
        raise ValueError(f"{where}: expected a list of node names") from None
    except ValueError as error:
        raise ValueError(f"{where}: {error}") from None


def _as_name(network: Network, node: Hashable) -> Hashable:
    """YAML reads the name 7 as a number, which is harmless, and 1.10 or no as values that have lost their spelling."""
    if isinstance(node, bool | float):
        raise ValueError(f"the graph has no node {node!r}; in YAML, put a name such as 1.10 or no in quotes")
    return str(node) if isinstance(node, int) and str(node) in network.index else node


def _check_grid(name: str, values: tuple[float, ...]) -> None:
    if not 0 < len(set(values)) == len(values) <= _MOST_GRID:
        raise ValueError(f"{name} must list from 1 to {_MOST_GRID} values, each only once")
    if not all(0 < value < 1 for value in values):
        raise ValueError(f"each {name} must be above 0 and below 1, not {', '.join(map(str, values))}")


def _listed(values: Iterable[float]) -> str:
    return ", ".join(map(str, values))


class PathScan(PathOptions, frozen=True, kw_only=True, tag="path"):
    """Looks for a chain of neighbours that starts to move together, over sliding windows."""

    share: float = 2.0
    windows: tuple[int, ...] = (32, 64, 96, 128, 256, 512)
    """In ticks. Short windows catch strong incidents soon, and long ones weak incidents at all."""
    least_change: float = 0.0
    """Links whose correlation is nearer than this to the usual one score 0."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_windows(self.windows, BLOCK)
        check_least_change(self.least_change)

    def describe(self, network: Network) -> str:
        return f"{super().describe(network)}, over windows of {_listed(sorted(self.windows))} ticks"


class PairCount(PathOptions, frozen=True, kw_only=True, tag="pair-count"):
    """Test (2) of the paper: on one snapshot, how many neighbours along a path are within sqrt(2) t of each other."""

    t: tuple[float, ...] = (0.1, 0.05, 0.02, 0.005)
    reference: bool = False
    """Take t from Proposition 1, which holds for long paths and in practice sees exact copies only."""

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_grid("t", self.t)
        lengths = {len(route) for route in self.routes} or {self.shortest, self.longest}
        if self.reference and len(lengths) > 1:
            raise ValueError("Proposition 1 is for one length: reference needs shortest = longest, or equal routes")

    def describe(self, network: Network) -> str:
        t = "from Proposition 1" if self.reference else _listed(self.t)
        return f"{super().describe(network)}; close pairs in each snapshot, t {t}"


class LongestRun(PathOptions, frozen=True, kw_only=True, tag="longest-run"):
    """Remark 3 of the paper: on one snapshot, the longest path whose neighbours are all within sqrt(2) t."""

    t: tuple[float, ...] = (0.1, 0.05, 0.02, 0.005)

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_grid("t", self.t)
        if (links := sum(comb(len(route) + 1, 3) for route in self.routes)) > _MOST_LINKS_IN_PARTS:
            raise ValueError(f"all parts of these routes have {links:,} links; the limit is {_MOST_LINKS_IN_PARTS:,}")

    def describe(self, network: Network) -> str:
        return f"{super().describe(network)}; unbroken runs of close pairs in each snapshot, t {_listed(self.t)}"


class LikelihoodRatio(PathOptions, frozen=True, kw_only=True, tag="likelihood-ratio"):
    """Section 2.3 of the paper: on one snapshot, the likelihood ratio of an autoregressive path to white noise."""

    psi: tuple[float, ...] = (0.98, 0.997, 0.9995, 0.99995)
    """The sizes of correlation to try; list one if it is known. `sign` gives their signs."""

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_grid("psi", self.psi)

    def describe(self, network: Network) -> str:
        return f"{super().describe(network)}; likelihood ratio of each snapshot, psi {_listed(self.psi)}"


SnapshotOptions = PairCount | LongestRun | LikelihoodRatio
