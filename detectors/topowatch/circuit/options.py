"""Options of the circuit detector. Imports no kernels."""

from topowatch.contract.options import Options
from topowatch.graph.network import Network


class CircuitScan(Options, frozen=True, kw_only=True, tag="circuit"):
    """Looks for dead cables and routers, loss, errors, and a changed split over parallel cables."""

    share: float = 4.0
    least_loss: float = 0.005
    """The share of its traffic that a router or a cable must lose."""
    least_split: float = 0.3
    """The change in a cable's share of its bundle, as a share of an even one."""
    least_errors: float = 0.1
    least_discards: float = 1.0
    """Both in packets a second."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("least_loss", "least_split", "least_errors", "least_discards"):
            if not getattr(self, name) > 0:
                raise ValueError(f"{name} must be a positive number, not {getattr(self, name)!r}")

    def describe(self, network: Network) -> str:
        return f"dead cables and routers, loss from {self.least_loss:.2%}, errors, discards and changed splits"
