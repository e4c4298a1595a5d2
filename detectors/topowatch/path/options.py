"""Options of the path tests. Imports no kernels."""

from collections.abc import Iterable
from math import comb

from topowatch.baseline.timing import BLOCK
from topowatch.graph.network import Network
from topowatch.numerics.windows.layout import check_least_change, check_windows
from topowatch.search.options import PathOptions

_MOST_GRID = 16
_MOST_LINKS_IN_PARTS = 5_000_000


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
