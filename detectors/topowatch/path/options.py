"""Options of the path tests. Imports no kernels."""

from topowatch.detector import Options
from topowatch.network import Network
from topowatch.scan import BLOCK
from topowatch.windows.layout import check_least_change, check_windows

LONGEST_PATH = 32


class PathScan(Options, frozen=True, kw_only=True, tag="path"):
    """Looks for a chain of neighbours that starts to move together, over sliding windows."""

    share: float = 2.0
    windows: tuple[int, ...] = (24, 48, 64, 96, 128, 256, 512)
    """In ticks. Short windows catch strong incidents soon, and long ones weak incidents at all."""
    shortest: int = 2
    longest: int = 12
    """The lengths of path to search, in nodes."""
    least_change: float = 0.0
    """Links whose correlation is nearer than this to the usual one are left out."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_windows(self.windows, BLOCK)
        check_least_change(self.least_change)
        if not 2 <= self.shortest <= self.longest <= LONGEST_PATH:
            raise ValueError(f"paths need 2 <= shortest <= longest <= {LONGEST_PATH} nodes")

    def describe(self, network: Network) -> str:
        windows = ", ".join(map(str, sorted(self.windows)))
        return f"paths of {self.shortest} to {self.longest} nodes, both signs, over windows of {windows} ticks"
