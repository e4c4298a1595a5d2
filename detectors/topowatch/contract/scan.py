"""What every statistical test gives the monitor. A detector is one or more scans under one name."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from topowatch.numerics.arrays import Floats, Ints
from topowatch.numerics.saved import SavedArrays

BLOCK = 8
"""Snapshots are processed this many at a time, unless a scan looks at every tick."""


PATH_RANK = 0
"""The rank of path scans. Named suspects come before it, and scans that know less after it."""


class Errors(NamedTuple):
    """What the baseline could not forecast, as float32 with a row per tick. NaN is missing."""

    local: Floats
    """Scaled to the last few ticks and clipped, as far as the node's tails call for it."""
    steady: Floats
    """Scaled to the long run, so that a change in variance shows."""


class Test(NamedTuple):
    """One statistic, looked at every `stride` ticks. The shares of a scan's tests add up to 1."""

    name: str
    window: int
    stride: int
    share: float
    caution: float = 0.0
    """On a stream that breaks the null, this test gets exp(-caution) times as much of the budget as the others."""


class Finding(Struct, frozen=True, kw_only=True):
    """The strongest place that a test sees, by node numbers."""

    evidence: float
    score: float
    """The same on the scale of a standard normal score, without the price of the search."""
    span: int
    """For how many ticks this seems to have gone on."""
    nodes: tuple[int, ...]
    links: tuple[tuple[int, int], ...] = ()
    reach: tuple[int, ...] = ()
    """Other nodes that are drawn in. An open alarm on one of them is the same incident."""
    fall: bool = False
    """Correlation has fallen. That is often a side effect, so its alarm leaves the place open to a rise."""
    diffuse: bool = False
    """The evidence is from the whole graph, and `nodes` only contribute most."""
    observed: float
    usual: float
    summary: str


class Region(NamedTuple):
    nodes: Ints
    links: Ints
    """Rows of two node numbers, covered without their nodes."""
    until: float
    """The first tick that is clean again; infinite while it lasts."""
    falls_only: bool = False


NO_NODES: Ints = np.empty(0, np.int32)
NO_LINKS: Ints = np.empty((0, 2), np.int32)


class Cover(NamedTuple):
    """Places that an alarm or a mute already accounts for. A scan neither reports them nor learns from them."""

    regions: Sequence[Region]
    tick: int

    def within(self, window: int, rises: bool = False) -> tuple[Ints, Ints] | None:
        """The nodes and links that were covered at any time in the last `window` ticks, if there are any."""
        recent = [
            region for region in self.regions if region.until > self.tick - window and not (rises and region.falls_only)
        ]
        if not recent:
            return None
        return np.concatenate([region.nodes for region in recent]), np.concatenate([region.links for region in recent])


class Scan(ABC):
    """A family of tests on one stream.

    Evidence is minus the log of a p-value that has already paid for the search over places: under the null,
    P(evidence > x) <= exp(-x) at each look. The monitor pays for tests, looks and detectors.
    """

    name: str
    """Unique among a detector's scans; it names the scan's state."""
    rank: int
    """How vague its alarms are. An alarm covers its place for scans of the same or a higher rank."""
    capped = False
    """Whether its last look hit a cap on work, and may have missed something."""
    tests: Sequence[Test]
    share: float = 1.0
    """Its weight among the scans of its detector."""

    @abstractmethod
    def measure(self, errors: Errors, cover: Cover) -> Floats | None:
        """Take in the rows that end before tick `cover.tick`; they never cross a multiple of `BLOCK`.

        Returns each test's evidence outside the cover, quiet or not, with NaN for a test that is not due or has no
        data; or None if no test is due. Rows that are all missing must teach it nothing.
        """

    @abstractmethod
    def locate(self, test: int, cover: Cover) -> Finding | None:
        """The strongest place outside the cover, for a test that was due at the last `measure`."""

    @abstractmethod
    def rescore(self, test: int, finding: Finding) -> float:
        """An earlier finding's score now, covered or not, for a test that was due. NaN without data."""

    def relearn(self, nodes: Ints) -> None:  # noqa: B027
        """Forget what was usual at these nodes, since a change there has become the new normal."""

    def state(self) -> SavedArrays:
        return {}
