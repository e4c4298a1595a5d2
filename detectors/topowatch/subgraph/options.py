"""Options of the subgraph tests. Imports no kernels."""

from topowatch.detector import Options
from topowatch.network import Network
from topowatch.subgraph.pairs import describe_pairs
from topowatch.windows.layout import check_least_change, check_windows

SUBGRAPH_BLOCK = 32


class SubgraphScan(Options, frozen=True, kw_only=True, tag="subgraph"):
    """Looks for a change in how nodes depend on each other, and names the links that explain it."""

    windows: tuple[int, ...] = (64, 128, 256)
    blind: bool = True
    """Run the blind energy test, equation (9)."""
    links: bool = True
    """Scan pairs of nodes for a link that appeared or vanished."""
    least_change: float = 0.0
    """The least change in a pair's whitened correlation, or relative change in energy, that may fire."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_windows(self.windows, SUBGRAPH_BLOCK)
        check_least_change(self.least_change)
        if not (self.blind or self.links):
            raise ValueError("the subgraph detector has all of its tests switched off")

    def describe(self, network: Network) -> str:
        parts = [f"changed links among {describe_pairs(network)}"] * self.links + ["the blind test"] * self.blind
        return f"{'; '.join(parts)}; over windows of {', '.join(map(str, sorted(self.windows)))} ticks"
