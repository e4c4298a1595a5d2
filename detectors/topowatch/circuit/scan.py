"""What the circuit detector's scans have in common."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from topowatch.baseline.frame import Frame
from topowatch.baseline.ports import Ports
from topowatch.circuit.gauge import Gauge
from topowatch.contract.cover import Cover
from topowatch.contract.finding import Finding, Sighting
from topowatch.contract.scan import Scan, Test
from topowatch.numerics.arrays import Floats, Ints
from topowatch.traffic.movement import Movement
from topowatch.traffic.routes import aftermath

BAR = 10.0
"""The evidence of a fault that just reaches its bar. It grows with the square of the ratio between the two."""
BLUR = 6
"""Ticks. Devices report at their own times, so a fault may take this long to show everywhere."""
_MOST_RATIO = 100
_SILENCE = 32
"""Ticks without a value after which there is no telling."""


class FaultScan(Scan):
    """A fault is a fact, not a rare draw: each port has a bar of its own, and no alarm raises the threshold.

    The scan itself remembers what it has reported, so it needs no cover.
    """

    cadence, reads_errors = 1, False
    tests = (Test("faults", 4, 1, 1.0, fixed=BAR),)

    def __init__(self, ports: Ports, unit: str) -> None:
        self._ports, self._cabling, self._unit = ports, ports.cabling, unit

    @abstractmethod
    def _advance(self, frame: Frame) -> float:
        """Take in a tick. Returns the highest ratio of an unreported fault to its bar."""

    @abstractmethod
    def _find(self, frame: Frame) -> Finding | None:
        """The worst unreported fault, which is reported from then on."""

    @abstractmethod
    def _look_again(self, finding: Finding, frame: Frame) -> Sighting: ...

    def measure(self, frame: Frame, cover: Cover) -> Floats | None:
        return np.array([evidence_of(self._advance(frame))])

    def locate(self, test: int, frame: Frame, cover: Cover) -> Finding | None:
        return self._find(frame)

    def follow(self, test: int, frame: Frame, finding: Finding, age: int) -> Sighting:
        sighting = self._look_again(finding, frame)
        if age > BLUR or not finding.amount or sighting.revised:
            return sighting
        movement = Movement(self._ports, frame.tick, finding.span + age - 1)
        return sighting._replace(revised=with_aftermath(finding, movement))

    def patience(self, test: int) -> int:
        return 0

    def _numbers(self, names: tuple[str, ...]) -> Ints:
        """The ports of these names that are still there."""
        return np.array([self._cabling.index[name] for name in names if name in self._cabling.index], np.intp)

    def _names(self, ports: Ints) -> tuple[str, ...]:
        return tuple(self._cabling.ports[port] for port in ports.tolist() if port >= 0)


def evidence_of(ratio: float) -> float:
    return BAR * min(ratio, _MOST_RATIO) ** 2


def with_aftermath(finding: Finding, movement: Movement) -> Finding:
    """The finding with the directions that its fault has moved, and their changes as its effects."""
    moved = aftermath(movement, np.array(finding.site), finding.amount)
    effects = {effect.name: effect for effect in (*finding.effects, *movement.effects(moved))}
    nodes = tuple(dict.fromkeys([*finding.site, *finding.nodes, *moved.tolist()]))
    return replace(finding, nodes=nodes, effects=tuple(effects.values()))


def gauge_sighting(watched: Sequence[tuple[Gauge, Ints]], tick: int) -> Sighting:
    """For a fault that lasts as long as any of these quantities is off."""
    if min(gauge.silent(units, tick) for gauge, units in watched) > _SILENCE:
        for gauge, units in watched:
            gauge.forget(units)
        return Sighting(np.nan, False)
    left = sum(gauge.left(units, tick).sum() for gauge, units in watched)
    return Sighting(1.0, bool(left), stirred=any(gauge.turning(units) for gauge, units in watched))
