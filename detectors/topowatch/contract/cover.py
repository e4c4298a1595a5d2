"""The places that an alarm or a mute already accounts for."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from topowatch.graph.network import NO_LINKS
from topowatch.numerics.arrays import Ints


class Region(NamedTuple):
    nodes: Ints
    until: float
    """The first tick that is clean again; infinite while it lasts."""
    links: Ints = NO_LINKS
    """Rows of two node numbers, covered without their nodes."""
    vague: bool = False
    """Its alarm says less than this scan could, so the scan may still report the place."""


class Cover(NamedTuple):
    """A scan learns nothing in these regions, and reports nothing in those that are not vague."""

    regions: Sequence[Region]
    tick: int

    def within(self, window: int, firm: bool = False) -> tuple[Ints, Ints] | None:
        """The nodes and links that were covered at any time in the last `window` ticks, if there are any.

        `firm` leaves out the vague regions.
        """
        recent = [it for it in self.regions if it.until > self.tick - window and not (firm and it.vague)]
        if not recent:
            return None
        return np.concatenate([region.nodes for region in recent]), np.concatenate([region.links for region in recent])
