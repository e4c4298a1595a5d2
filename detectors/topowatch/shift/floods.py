"""With signals on links: a rise that holds, judged by how much traffic it is.

Real demands burst all the time, small links most wildly, so a rise that is large for its own link is common. One that
is also large for the network, and holds for six ticks, is rare.
"""

import numpy as np

from topowatch.alarm import Readiness
from topowatch.baseline.frame import Frame
from topowatch.baseline.ports import Ports
from topowatch.baseline.timing import BLOCK, RECENT
from topowatch.contract.cover import Cover
from topowatch.contract.finding import Claim, Finding, Sighting
from topowatch.contract.scan import Scan, Test
from topowatch.numerics.arrays import Floats
from topowatch.numerics.gaps import median_of
from topowatch.numerics.kernels import kernel
from topowatch.numerics.saved import Saved, SavedArrays
from topowatch.shift.following import follow
from topowatch.shift.levels import Levels
from topowatch.shift.regions import BLUR, controls_among, measure_changes
from topowatch.traffic.movement import Movement
from topowatch.traffic.routes import trace
from topowatch.traffic.stories import retell

_HELD, _ONSET = 6, 2
"""The ticks for which a rise must hold, and those before them in which it may have set in."""
_LEAST_SIZE, _ITS_EVIDENCE, _GROWTH = 0.5, 10.0, 48.0
"""A size is the rise over the geometric mean of the link's load and the median link's. A calm network alarms from
about this size on."""
_FIRST_DAYS = 512
"""Ticks. Its bar is nothing but the network's history. Until there is one, floods are left to the scan of levels."""
_SMALL = 0.05
"""An idle link counts as having this share of the median link's load."""


@kernel
def _largest_rise(values: Floats, tick: int, typical: float, hidden: Floats) -> tuple[float, int]:
    """Its size and node. A rise is over the highest mean among the blocks before it, so that no return counts."""
    largest, where = np.nan, -1
    for node in range(values.shape[1]):
        held, present = np.inf, 0
        for age in range(1, _HELD + 1):
            value = values[(tick - age) % RECENT, node] + hidden[node]
            held, present = value if value < held else held, present + (value == value)
        before, size = -np.inf, np.nan
        for start in range(tick - RECENT, tick - _HELD - _ONSET, BLOCK):
            if present < _HELD // 2 + 1 or size < largest:
                break
            total, count = 0.0, 0
            for row in range(start, start + BLOCK):
                value = values[row % RECENT, node]
                total, count = total + (value if value == value else 0.0), count + (value == value)
            before = max(before, total / count) if count else np.inf
            size = (held - before) / np.sqrt((max(before, 0.0) + _SMALL * typical) * typical)
        if size == size and not size <= largest:
            largest, where = size, node
    return largest, where


class FloodScan(Scan):
    name, claim = "floods", Claim.LEVEL
    cadence, reads_errors, share = 1, False, 24.0
    tests = (Test("floods", _HELD, 1, 1.0, growth=_GROWTH, waits=_FIRST_DAYS),)

    def __init__(self, ports: Ports, levels: Levels, unit: str) -> None:
        self._ports, self._levels, self._unit, self._typical = ports, levels, unit, np.full(1, np.nan)

    def _rise(self, frame: Frame, cover: Cover) -> tuple[float, int]:
        """Evidence and node."""
        hidden = np.zeros(frame.values.shape[1])
        if cover.regions and (covered := cover.within(_HELD + _ONSET, firm=True)):
            hidden[covered[0]] = np.nan
        size, node = _largest_rise(frame.values, frame.tick, float(self._typical[0]), hidden)
        return _ITS_EVIDENCE + _GROWTH * float(np.log(np.maximum(size / _LEAST_SIZE, 1e-3))), node

    def measure(self, frame: Frame, cover: Cover) -> Floats | None:
        if frame.tick % RECENT == 0:
            loads = median_of(frame.values[::4])
            self._typical[0] = np.median(loads[loads > 0]) if (loads > 0).any() else self._typical[0]
        return np.array([self._rise(frame, cover)[0]])

    def locate(self, test: int, frame: Frame, cover: Cover) -> Finding | None:
        (evidence, node), span = self._rise(frame, cover), _HELD + 1
        if node < 0:
            return None
        movement = Movement(self._ports, frame.tick, span)
        nodes = np.array([it for it in trace(movement, node) if it == node or it not in frame.muted])
        changes = measure_changes(frame, nodes, span, movement.before[nodes])
        finding = Finding(
            claim=self.claim,
            kind="surge",
            evidence=evidence,
            score=1.0,
            span=span,
            blur=BLUR,
            nodes=(node, *nodes[nodes != node].tolist()),
            changes=changes,
            controls=controls_among(frame, np.flatnonzero(~movement.plain), span),
            observed=changes[0].now,
            usual=changes[0].before,
            summary="",
            detail=f"A rise held over {_HELD} ticks, against the largest that this network has had.",
        )
        return retell(finding, movement, self._unit)

    def follow(self, test: int, frame: Frame, finding: Finding, age: int) -> Sighting:
        return follow(finding, _HELD, self._levels, frame)

    def patience(self, test: int) -> int:
        return 0

    def readiness(self, frame: Frame, age: int) -> Readiness | None:
        return Readiness("idle")

    def state(self) -> SavedArrays:
        return {"typical": Saved(self._typical)}
