"""Options of the subgraph tests. Imports no kernels."""

from typing import TYPE_CHECKING, Any

from topowatch.contract.options import Options
from topowatch.graph.lookup import find_nodes, find_pairs
from topowatch.graph.network import Network
from topowatch.numerics.windows.layout import check_least_change, check_windows
from topowatch.subgraph.hypothesis import ShiftName, Suspect, check_choice, check_links, check_taps
from topowatch.subgraph.limits import DENSE_UP_TO, MOST_SUSPECTS, SUBGRAPH_BLOCK
from topowatch.subgraph.pairs import describe_pairs

if TYPE_CHECKING:
    from topowatch.subgraph.filters.operator import ShiftOperator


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
        check_links("watch", self.watch, (2,))
        check_taps(self.taps)
        check_choice("shift", self.shift or "laplacian", ShiftName)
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

    def chosen_shift(self, network: Network) -> "ShiftOperator":
        from topowatch.subgraph.filters.operator import ShiftOperator, default_shift  # scipy is slow to import

        name = self.shift or (default_shift(network) if self.taps is None else "laplacian")
        return ShiftOperator(network, name, self.weighted)

    def check(self, network: Network, learned: bool) -> None:
        find_pairs(network, self.watch)
        find_nodes(network, self.sensors, distinct=True)
        if self.suspects and self.taps is None and not learned:
            raise ValueError("suspects need `taps`, or the learned baseline, which estimates them")
        if self.taps is not None or self.suspects or self.weighted:
            from topowatch.subgraph.suspects.change import check_filters  # scipy is slow to import

            check_filters(self.chosen_shift(network), self.taps, self.suspects)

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
