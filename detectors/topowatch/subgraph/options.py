"""Options of the subgraph tests. Imports no kernels."""

from collections.abc import Sequence
from math import inf
from numbers import Real
from typing import Any, Literal, get_args

from msgspec import Struct

from topowatch.detector import Options
from topowatch.network import Network
from topowatch.subgraph.pairs import describe_pairs, find_nodes, find_pairs
from topowatch.windows.layout import check_least_change, check_windows

ShiftName = Literal["laplacian", "normalised-laplacian", "adjacency"]
SuspectTest = Literal["neyman-pearson", "locally-most-powerful"]

SUBGRAPH_BLOCK = 32
DENSE_UP_TO = 600
"""Nodes. Larger graphs get no dense matrix, and their spectrum is estimated."""
MOST_TAPS = 8
MOST_SUSPECTS = 256
MOST_CHOSEN = 100
"""Sensors that can be searched for."""


def _check_taps(taps: Sequence[float] | None) -> None:
    if taps is not None and not (len(taps) <= MOST_TAPS and any(taps) and all(abs(tap) < 1e30 for tap in taps)):
        raise ValueError(f"taps must be 1 to {MOST_TAPS} finite numbers that are not all 0, not {list(taps)}")


def _check_links(key: str, links: Sequence[Sequence[Any]], lengths: tuple[int, ...]) -> None:
    for link in links:
        if isinstance(link, str) or not isinstance(link, Sequence) or len(link) not in lengths:
            shapes = " or ".join(("[a, b]", "[a, b, weight]")[length - 2] for length in lengths)
            raise ValueError(f"each link in `{key}` must be {shapes}, not {link!r}")
        if len(link) == 3 and (
            isinstance(link[2], bool) or not (isinstance(link[2], Real) and 0 < float(link[2]) < inf)
        ):
            raise ValueError(f"a weight in `{key}` must be a positive number, not {link[2]!r}")


def _check_choice(key: str, value: str, choices: Any) -> None:
    if value not in get_args(choices):
        raise ValueError(f"unknown {key} {value!r}; choose from {', '.join(get_args(choices))}")


class Suspect(Struct, frozen=True, forbid_unknown_fields=True):
    """A named change to the graph. A link is (a, b) or, with its new weight, (a, b, weight)."""

    name: str
    added: tuple[tuple[Any, ...], ...] = ()
    removed: tuple[tuple[Any, ...], ...] = ()
    reweighted: tuple[tuple[Any, ...], ...] = ()
    taps: tuple[float, ...] | None = None
    """The filter's taps after the change, if they change too."""
    test: SuspectTest = "neyman-pearson"
    """Equation (5), or equation (8) for a change that may be much smaller than stated."""

    def __post_init__(self) -> None:
        _check_links("added", self.added, (2, 3))
        _check_links("removed", self.removed, (2,))
        _check_links("reweighted", self.reweighted, (3,))
        _check_taps(self.taps)
        _check_choice("test", self.test, SuspectTest)
        if not self.name or not (self.added or self.removed or self.reweighted):
            raise ValueError("a suspect needs a name, and links that are `added`, `removed` or `reweighted`")


class SubgraphScan(Options, frozen=True, kw_only=True, tag="subgraph"):
    """Looks for a change in how nodes depend on each other, and names the links that explain it."""

    windows: tuple[int, ...] = (64, 128, 256)
    blind: bool = True
    """Run the blind energy test, equation (9)."""
    links: bool = True
    """Scan pairs of nodes for a link that appeared or vanished. It needs all nodes, so `sensors` turns it off."""
    watch: tuple[tuple[Any, ...], ...] = ()
    """Pairs to scan even on a graph that is too large for all pairs."""
    suspects: tuple[Suspect, ...] = ()
    shift: ShiftName | None = None
    """By default the Laplacian; the normalised one if taps are estimated on a graph with hubs."""
    weighted: bool = False
    """Use each link's `weight` attribute in the shift."""
    taps: tuple[float, ...] | None = None
    """H = sum(taps[k] S^k). Without them the learned baseline estimates the filter, and the other assumes none."""
    sensors: tuple[Any, ...] = ()
    """Test these nodes alone."""
    least_change: float = 0.0
    """The least change in a pair's whitened correlation, or relative change in energy, that may fire."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_windows(self.windows, SUBGRAPH_BLOCK)
        check_least_change(self.least_change)
        _check_links("watch", self.watch, (2,))
        _check_taps(self.taps)
        _check_choice("shift", self.shift or "laplacian", ShiftName)
        if not (self.blind or self.scans_links or self.suspects):
            raise ValueError("the subgraph detector has all of its tests switched off")
        if self.watch and not self.scans_links:
            raise ValueError("`watch` needs the scan of links, which `links: false` and `sensors` turn off")
        if self.taps is None and (self.sensors or any(suspect.taps for suspect in self.suspects)):
            raise ValueError("`sensors`, and a suspect's own taps, need the usual `taps`; `topowatch fit` finds them")
        if len(self.sensors) > DENSE_UP_TO or len(self.suspects) > MOST_SUSPECTS:
            raise ValueError(f"there may be at most {DENSE_UP_TO} sensors and {MOST_SUSPECTS} suspects")
        names = [suspect.name for suspect in self.suspects]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two suspects are named {repeated[0]!r}")

    @property
    def scans_links(self) -> bool:
        return self.links and not self.sensors

    def check(self, network: Network, learned: bool) -> None:
        find_pairs(network, self.watch)
        find_nodes(network, self.sensors, distinct=True)
        if self.suspects and self.taps is None and not learned:
            raise ValueError("suspects need `taps`, or the learned baseline, which estimates them")
        if self.taps is not None or self.suspects or self.weighted:
            from topowatch.subgraph.suspects.change import check_filters  # scipy is slow to import

            check_filters(network, self)

    def describe(self, network: Network) -> str:
        parts = [f"changed links among {describe_pairs(network, self.watch)}"] if self.scans_links else []
        if self.suspects:
            parts.append("suspects " + ", ".join(f"{suspect.name!r} ({suspect.test})" for suspect in self.suspects))
        if self.blind:
            parts.append("the blind test")
        if self.sensors:
            parts.append(f"on {len(self.sensors)} sensor nodes alone")
        if self.taps is not None or self.shift or self.weighted:
            taps = "a filter" if self.taps is None else f"{len(self.taps)} given taps"
            parts.append(f"{taps} in the {'weighted ' * self.weighted}{self.shift or 'laplacian'}")
        return f"{'; '.join(parts)}; over windows of {', '.join(map(str, sorted(self.windows)))} ticks"
