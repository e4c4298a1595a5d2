"""Traffic that leaves muted links, or comes back to them. It is planned, and so is all that it moves elsewhere."""

import numpy as np

from topowatch.alarm import Readiness
from topowatch.baseline.frame import Frame
from topowatch.baseline.ports import Ports
from topowatch.circuit.scan import BLUR, FaultScan, evidence_of, with_aftermath
from topowatch.contract.finding import Claim, Finding, Sighting
from topowatch.numerics.saved import Saved, SavedArrays
from topowatch.traffic.movement import Movement

_SPAN = 2
_DRAINED = 0.3
"""The share of its load, before or after, by which a muted link must change."""


class DrainScan(FaultScan):
    name, claim = "drains", Claim.DRAIN

    def __init__(self, ports: Ports, unit: str) -> None:
        super().__init__(ports, unit)
        self._reported, self._finding = np.full(len(self._cabling.directions), -np.inf), list[Finding]()

    def _advance(self, frame: Frame) -> float:
        self._finding = []
        if not len(frame.muted):
            return 0.0
        muted = frame.muted[frame.tick - self._reported[frame.muted] > BLUR]
        movement = Movement(self._ports, frame.tick, _SPAN)
        changes = np.abs(movement.change[muted])
        large = movement.plain[muted] & (changes > _DRAINED * np.fmax(movement.before, movement.now)[muted])
        if not large.any():
            return 0.0
        site = tuple(np.unique(muted[large]).tolist())
        self._reported[list(site)] = frame.tick
        finding = Finding(
            claim=self.claim,
            kind="drop",
            evidence=evidence_of(2),
            score=1.0,
            span=_SPAN,
            blur=BLUR,
            site=site,
            nodes=site,
            amount=float(changes[large].sum()),
            undoing=True,
            observed=0.0,
            usual=0.0,
            summary="Traffic has moved off or onto muted links.",
        )
        self._finding = [with_aftermath(finding, movement)]
        return 2.0

    def _find(self, frame: Frame) -> Finding | None:
        return self._finding.pop() if self._finding else None

    def _look_again(self, finding: Finding, frame: Frame) -> Sighting:
        return Sighting(1.0, True)

    def readiness(self, frame: Frame, age: int) -> Readiness | None:
        return Readiness("idle")

    def state(self) -> SavedArrays:
        return {"reported": Saved(self._reported, "node")}
