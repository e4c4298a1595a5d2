"""What a scan reports, by node numbers. Findings are evidence; `alarms` makes the diagnosis."""

from enum import IntEnum
from typing import NamedTuple

from msgspec import Struct

from topowatch.alarm import Effect, Kind, Severity

_FADED = 1 / 3
"""The share of its first score under which a finding no longer counts as seen."""
_STRONG = 12
"""A first score counts up to this, so that a strong incident that weakens is still followed."""
_NOISE = 2
"""Scores up to this are common where nothing is wrong."""


class Claim(IntEnum):
    """What a finding says has happened, from the most specific to the vaguest. Checkpoints hold these numbers."""

    DOWN = 10
    LOSS = 20
    ERRORS = 25
    DRAIN = 28
    """Traffic has moved off or onto muted links."""
    SPLIT = 30
    LEVEL = 40
    NAMED_COUPLING = 50
    """A change of links that the operator described beforehand."""
    CORRELATION = 60
    LESS_CORRELATION = 65
    """Often a side effect of something else."""
    COUPLING = 70
    MISFIT = 80
    """The whole signal fits the graph less well. The finding's nodes only contribute most."""


class Change(Struct, frozen=True, array_like=True):
    """A node's level, in the signal's own units."""

    node: int
    before: float
    now: float

    @property
    def size(self) -> float:
        return abs(self.now - self.before)


class Finding(Struct, frozen=True, kw_only=True):
    """The strongest place that a test sees."""

    claim: Claim
    kind: Kind
    severity: Severity = "warning"
    evidence: float
    score: float
    """The same on the scale of a standard normal score, without the price of the search."""
    span: int
    """For how many ticks this seems to have gone on."""
    blur: int = 48
    """Another finding began at the same time as this one if their onsets are within this many ticks."""
    nodes: tuple[int, ...]
    links: tuple[tuple[int, int], ...] = ()
    reach: tuple[int, ...] = ()
    """Other nodes that are drawn in. An open alarm on one of them is the same incident."""
    widespread: bool = False
    """It is in so many places that whatever else began at the same time belongs to it."""
    clear: bool = True
    """Otherwise it may be a passing moment of something that a vaguer alarm describes."""
    wanted: bool = True
    """Otherwise the operator has asked not to hear of its kind."""
    undoing: bool = False
    """It only ends, or belongs to, something that nobody needs to be told of any more."""
    changes: tuple[Change, ...] = ()
    """The largest changes of level, largest first."""
    controls: tuple[Change, ...] = ()
    """Nodes that did not change, which later show how far the network has drifted since."""
    sharpness: float = 0.0
    """The highest score that one of its nodes has had over a few ticks, while the change set in."""
    at: tuple[str, ...] = ()
    ports: tuple[str, ...] = ()
    """With signals on links: the routers and the ports at fault."""
    site: tuple[int, ...] = ()
    """For a fault of a circuit: its own directions. Its other `nodes` are those that it has moved."""
    amount: float = 0.0
    """The traffic that it displaces, loses or adds."""
    fresh: bool = False
    """That traffic enters from outside the network, so it is no detour."""
    congestion: bool = False
    """More traffic would explain it."""
    effects: tuple[Effect, ...] = ()
    observed: float
    usual: float
    summary: str
    detail: str = ""
    postscript: str = ""
    """What has happened since, for the summary of its end."""


class Sighting(NamedTuple):
    """An earlier finding, looked at again."""

    score: float
    """NaN without data."""
    lasts: bool
    revised: Finding | None = None
    """What to look for from now on, if that has changed."""
    successor: tuple[int, Finding] | None = None
    """A new and much larger incident in the same place, with the number of the test that sees it."""
    stirred: bool = False
    """The fault has just come or gone again, which moves traffic as its onset did."""


def sighting_of(finding: Finding, score: float) -> Sighting:
    """For a finding that lasts as long as its test's score stays up."""
    return Sighting(score, score > max(_FADED * min(finding.score, _STRONG), _NOISE))
