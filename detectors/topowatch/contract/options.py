"""What the options of all detectors have in common."""

from math import inf
from typing import Self

from msgspec import Struct

from topowatch.graph.network import Network


class Options(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, tag_field="type"):
    """A detector as a user configures it. Values are checked on construction, and names against the graph later."""

    share: float = 1.0
    """This detector's weight when the false-alarm budget is split."""

    def __post_init__(self) -> None:
        if not 0 < self.share < inf:
            raise ValueError(f"share must be a positive number, not {self.share!r}")

    @property
    def name(self) -> str:
        return str(self.__struct_config__.tag)

    def for_links(self) -> Self:
        """What these options mean with signals on links."""
        return self

    def check(self, network: Network, learned: bool) -> None:
        """Raise ValueError if these options do not fit the graph or the baseline."""

    def describe(self, network: Network) -> str:
        """What will be tested on this graph, in a line."""
        raise NotImplementedError
