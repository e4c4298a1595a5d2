"""A change in how a router shares traffic among parallel cables. Shares are far steadier than loads."""

import numpy as np

from topowatch.alarm import Effect, Readiness
from topowatch.baseline.frame import Frame
from topowatch.baseline.ports import IN, OUT, Ports
from topowatch.circuit.down import DownScan
from topowatch.circuit.gauge import Gauge
from topowatch.circuit.scan import BLUR, FaultScan, evidence_of, gauge_sighting, with_aftermath
from topowatch.contract.finding import Claim, Finding, Sighting
from topowatch.numerics.arrays import Bools, Floats, Ints
from topowatch.numerics.kernels import kernel
from topowatch.numerics.saved import Saved, SavedArrays
from topowatch.traffic.movement import Movement
from topowatch.traffic.stories import how_full
from topowatch.wording import amount

_LOADED = 0.1
"""With less than this share of its usual load, a bundle has too few flows to spread evenly."""
_HASTE = 1.25
_LEVEL_TICKS = 64
_EXCHANGED = 0.15
"""What some cables gain, others must lose by at least this share."""
_MOSTLY_BACK = 1 / 3
"""With less than this share of the change left, over all cables, it has ended."""


@kernel
def _shares(rates: Floats, first_ports: Ints, peers: Ints, broken: Bools, levels: Floats, out: Floats) -> None:
    """Each member's load over the mean of its bundle's, as sent or else as received. NaN in `broken` bundles."""
    out[:] = np.nan
    for node in range(len(levels)):
        start, stop = first_ports[node], first_ports[node + 1]
        if stop - start < 2 or broken[node]:
            continue
        members = out[start:stop]
        members[:] = rates[OUT, start:stop]
        if np.isnan(members.sum()):
            for port in range(start, stop):
                out[port] = rates[IN, peers[port]] if peers[port] >= 0 else np.nan
        total, level = members.sum(), levels[node]
        members *= (stop - start) / total if total > _LOADED * level else np.nan
        if total > 0:
            levels[node] = level + (min(total, 8 * level) - level) / _LEVEL_TICKS if level else total


def _is_one_flow(movement: Movement, node: int) -> bool:
    """Whether a large flow has begun or ended on one cable, and left the others as they were."""
    ports = movement.cabling.ports_of(node)
    changes = movement.port_now[OUT, ports] - movement.port_before[OUT, ports]
    gained, lost = changes[changes > 0].sum(), -changes[changes < 0].sum()
    return bool(min(gained, lost) < _EXCHANGED * max(gained, lost))


class SplitScan(FaultScan):
    name, claim = "split", Claim.SPLIT

    def __init__(self, ports: Ports, unit: str, least: float, down: DownScan) -> None:
        super().__init__(ports, unit)
        self._down, self._gauge = down, Gauge(len(self._cabling.ports), least, both_ways=True, haste=_HASTE)
        self._levels, self._values = np.zeros(len(self._cabling.directions)), np.empty(len(self._cabling.ports))

    @property
    def suspicious(self) -> bool:
        return self._gauge.suspicious

    def _advance(self, frame: Frame) -> float:
        cabling = self._cabling
        # The siblings of a dead cable take up its traffic, which is no news of its own.
        broken, nodes = np.zeros(len(self._levels), bool), cabling.direction[self._down.quiet_ports()]
        broken[nodes] = broken[cabling.reverse[nodes]] = True
        _shares(self._ports.latest(frame.tick), cabling.first_port, cabling.peer, broken, self._levels, self._values)
        self._gauge.advance(self._values, frame.tick)
        return float(self._gauge.ratios.max())

    def _find(self, frame: Frame) -> Finding | None:
        cabling, gauge = self._cabling, self._gauge
        if not len(changed := np.flatnonzero(gauge.ratios > 1)):
            return None
        nodes = cabling.direction[changed]
        moved = np.abs(gauge.now(changed) - gauge.usual(changed)) * self._levels[nodes] / cabling.members[nodes]
        router = int(np.bincount(cabling.router[changed], moved).argmax())
        own = cabling.router[changed] == router
        ports, moved = changed[own][np.argsort(-moved[own], kind="stable")], moved[own]
        ratio, span = float(gauge.ratios[ports].max()), gauge.span(int(ports[0]), frame.tick)
        site = tuple(dict.fromkeys(cabling.direction[ports].tolist()))
        lead = max(cabling.ports_of(site[0]).tolist(), key=lambda port: float(gauge.now(port) - gauge.usual(port)))
        ports = np.array([lead, *ports[ports != lead]])
        usual, now = (float(it(lead)) / cabling.members[site[0]] for it in (gauge.usual, gauge.now))
        gauge.report(ports, frame.tick)

        movement, (name, peer) = Movement(self._ports, frame.tick, span), cabling.between(site[0])
        if len(site) == 1 and _is_one_flow(movement, site[0]):
            gauge.accept(ports)
            return None
        before, after = (
            np.fmax(it[OUT, ports], it[IN, cabling.peer[ports]]) for it in (movement.port_before, movement.port_now)
        )
        others = (
            f" Its split has changed toward {len(site) - 1} more {'neighbour' if len(site) == 2 else 'neighbours'} too."
            * (len(site) > 1)
        )
        finding = Finding(
            claim=self.claim,
            kind="split",
            evidence=evidence_of(ratio),
            score=1.0,
            span=span,
            blur=BLUR,
            at=(name,),
            ports=self._names(ports),
            site=site,
            nodes=site,
            amount=float(moved.sum()),
            effects=tuple(
                Effect(*it)
                for it in zip(self._names(ports), before.tolist(), after.tolist(), strict=True)
                if it[1] == it[1] and it[2] == it[2]
            ),
            observed=float(np.nan_to_num(after[0])),
            usual=float(np.nan_to_num(before[0])),
            summary=f"{name} splits its traffic to {peer} differently: {cabling.ports[lead]} carries {now:.0%} of "
            f"{amount(self._levels[site[0]], self._unit)}, usually {usual:.0%}"
            f"{how_full(movement, np.array(site[:1]))}.{others}",
            detail=f"Each cable's share of its bundle against its past: {ratio:.1f} times its bar.",
        )
        return with_aftermath(finding, movement)

    def _look_again(self, finding: Finding, frame: Frame) -> Sighting:
        ports = self._numbers(finding.ports)
        sighting = gauge_sighting([(self._gauge, ports)], frame.tick)
        if sighting.lasts and np.count_nonzero(self._gauge.left(ports, frame.tick)) <= _MOSTLY_BACK * len(ports):
            self._gauge.accept(ports)
            return sighting._replace(lasts=False)
        return sighting

    def accept(self, finding: Finding) -> None:
        self._gauge.accept(self._numbers(finding.ports))

    def readiness(self, frame: Frame, age: int) -> Readiness | None:
        return Readiness("watching") if self._gauge.ready.any() else Readiness("idle", "no bundle carries traffic")

    def state(self) -> SavedArrays:
        return {"shares": self._gauge.saved("port"), "levels": Saved(self._levels, "node")}
