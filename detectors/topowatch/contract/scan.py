"""What every statistical test gives the monitor. A detector is one or more scans under one name."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from topowatch.alarm import DeadCable, Readiness
from topowatch.baseline.frame import Frame
from topowatch.baseline.timing import BLOCK
from topowatch.contract.cover import Cover
from topowatch.contract.finding import Claim, Finding, Sighting
from topowatch.numerics.arrays import Floats, Ints
from topowatch.numerics.saved import SavedArrays


class Test(NamedTuple):
    """One statistic, looked at every `stride` ticks. The shares of a scan's tests add up to 1."""

    name: str
    window: int
    stride: int
    share: float
    caution: float = 0.0
    """On a stream that breaks the null, this test gets exp(-caution) times as much of the budget as the others."""
    growth: float = 0.0
    """For a test of sizes: what its evidence gains when the size grows by a factor of e.

    Such a test may fire before it has a history, at a higher bar. A scan's tests are all of this kind, or none."""
    waits: int = 0
    """For a test of sizes: the ticks of history that it must have all the same."""
    fixed: float = 0.0
    """For a test of facts: its threshold, which neither the budget nor the stream's history moves."""


class Scan(ABC):
    """A family of tests on one stream.

    Evidence is minus the log of a p-value that has already paid for the search over places: under the null,
    P(evidence > x) <= exp(-x) at each look. The monitor pays for tests, looks and detectors.
    """

    name: str
    """Unique among a detector's scans; it names the scan's state."""
    claim: Claim
    """The most specific that its findings make."""
    tests: Sequence[Test]
    share: float = 1.0
    """Its weight among the scans of its detector."""
    cadence = BLOCK
    """It is given a frame after every so many ticks: 1 or `BLOCK`."""
    reads_errors = True
    """Otherwise it reads raw values only, and the baseline need not keep pace with it."""

    @property
    def capped(self) -> bool:
        """Whether its last look hit a cap on work, and may have missed something."""
        return False

    @property
    def lag(self) -> int:
        """The ticks by which gaps in the data may delay its findings."""
        return 0

    @property
    def suspicious(self) -> bool:
        """Whether it may be about to find something, for which vaguer findings should wait a moment."""
        return False

    @abstractmethod
    def measure(self, frame: Frame, cover: Cover) -> Floats | None:
        """Take in the `cadence` rows that end before `frame.tick`.

        Returns each test's evidence outside the cover, quiet or not, with NaN for a test that is not due or has no
        data; or None if no test is due. Rows that are all missing must teach it nothing.
        """

    @abstractmethod
    def locate(self, test: int, frame: Frame, cover: Cover) -> Finding | None:
        """The strongest place outside the cover, for a test that was due at the last `measure`."""

    @abstractmethod
    def follow(self, test: int, frame: Frame, finding: Finding, age: int) -> Sighting:
        """Look again at a finding of `age` ticks ago, covered or not, for a test that was due."""

    def patience(self, test: int) -> int:
        """The ticks for which a finding must have gone unseen before it has ended."""
        return max(32, self.tests[test].window // 4)

    def suggest(self, test: int, frame: Frame, cover: Cover) -> Finding | None:
        """A finding that is too weak to fire, but clear enough to explain a vaguer one that did."""
        return None

    def resume(self, nodes: Ints, frame: Frame) -> None:  # noqa: B027
        """An incident at these nodes has ended, and they are as they were."""

    def count_alarm(self, finding: Finding, frame: Frame) -> None:  # noqa: B027
        """One of its findings raised an alarm, and has passed."""

    def accept(self, finding: Finding) -> None:  # noqa: B027
        """One of its findings has lasted, and is the new normal."""

    def readiness(self, frame: Frame, age: int) -> Readiness | None:
        """Whether it can see after `age` ticks, if its evidence does not tell."""
        return None

    def dead_cables(self) -> list[DeadCable]:
        return []

    def relearn(self, nodes: Ints) -> None:  # noqa: B027
        """Forget what was usual at these nodes, since a change there has become the new normal."""

    def state(self) -> SavedArrays:
        return {}
