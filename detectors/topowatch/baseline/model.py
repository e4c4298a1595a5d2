"""What a baseline does: it says what each node should have read, and how far off it was."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from topowatch.numerics.arrays import Bools, Floats, Ints
from topowatch.numerics.saved import SavedArrays

Recent = Callable[[Ints, int], Floats]
"""Gives some nodes' values over the last so many ticks."""


class Errors(NamedTuple):
    """What the baseline could not forecast, as float32 with a row per tick.

    NaN is a value that says nothing about how nodes move together: missing, flat, or far out of scale.
    """

    local: Floats
    """Scaled to the last few ticks and clipped, as far as the node's tails call for it."""
    steady: Floats
    """Scaled to the long run, so that a change in variance shows."""


class Baseline(ABC):
    wander: Floats
    """Each node's mean distance from its long-run level, in its own units."""
    swing: Floats
    """Each node's mean change from one tick to the next, in its own units."""

    @abstractmethod
    def forecast(self, rows: Floats, tick: int, errors: Errors) -> None:
        """Write the errors of the rows that end before `tick`, and learn from them."""

    def hold(self, nodes: Ints, recent: Recent) -> None:  # noqa: B027
        """From now on these nodes, and no others, are in an incident and teach nothing."""

    def restart_spoiled(self, recent: Recent) -> None:  # noqa: B027
        """Start again at nodes whose estimates contradict their recent values."""

    def varied(self) -> Bools:
        """The nodes that have been seen to vary."""
        return self.swing > 0

    def wild(self) -> bool:
        """Whether so many nodes have heavy tails that the stream is plainly not the papers' null."""
        return False

    def relearn(self, nodes: Ints) -> None:  # noqa: B027
        """A change at these nodes has become the new normal."""

    def state(self) -> SavedArrays:
        return {}
