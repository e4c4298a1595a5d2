"""Options of the shift detector. Imports no kernels."""

from math import inf
from typing import Self

from msgspec.structs import replace

from topowatch.graph.network import Network
from topowatch.search.options import PathOptions

_ON_LINKS = 64 / 3
"""There floods get most of the budget, since ordinary flows often make links move together, or step a little."""


class ShiftScan(PathOptions, frozen=True, kw_only=True, tag="shift"):
    """Looks for a rise or fall in level at one node, along a path or over a region.

    `sign` chooses rises or falls. The options of the search apply to paths; single nodes are always tested.
    """

    share: float = 1.5
    least_change: float = 0.0
    """A change of less than this share of a node's level is ignored."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.least_change < inf:
            raise ValueError(f"least_change is a share of a node's level, from 0 on, not {self.least_change!r}")

    def for_links(self) -> Self:
        return replace(self, share=self.share * _ON_LINKS)

    def describe(self, network: Network) -> str:
        changes = {"both": "rises and falls", "positive": "rises", "negative": "falls"}[self.sign]
        least = f" of over {self.least_change:.0%}" if self.least_change else ""
        return f"{changes}{least} at single nodes, and on {self.describe_paths(network)}"
