"""Errors or discards that rise on a port."""

from typing import Literal

import numpy as np

from topowatch.alarm import Effect, Readiness
from topowatch.baseline.frame import Frame
from topowatch.baseline.ports import DISCARDS, Ports
from topowatch.circuit.gauge import Gauge
from topowatch.circuit.scan import BLUR, FaultScan, evidence_of, gauge_sighting
from topowatch.contract.finding import Claim, Finding, Sighting
from topowatch.numerics.arrays import Ints
from topowatch.numerics.saved import SavedArrays
from topowatch.traffic.movement import Movement
from topowatch.traffic.stories import how_full
from topowatch.wording import from_to, listed

_MEASURES: tuple[Literal["errors", "discards"], ...] = ("errors", "discards")
_ABOVE_USUAL = 4.0
"""A port that always counts some must count this many times as much on top. They follow its load, and more."""
_PATIENCE = 8
"""Ticks. Errors come in bursts, and a pause between two is no recovery."""


class ErrorScan(FaultScan):
    name, claim = "errors", Claim.ERRORS

    def __init__(self, ports: Ports, unit: str, least: tuple[float, float]) -> None:
        super().__init__(ports, unit)
        self._gauges = [Gauge(len(self._cabling.ports), it, _ABOVE_USUAL, calm=_PATIENCE) for it in least]
        self._values = np.empty(len(self._cabling.ports))
        # A bundle repeats its members' counts.
        self._ignored = np.where(self._cabling.logical & (self._cabling.direction < 0), np.nan, 0)

    def _advance(self, frame: Frame) -> float:
        for gauge, rates in zip(self._gauges, self._ports.faults, strict=True):
            gauge.advance(np.add(rates, self._ignored, out=self._values), frame.tick)
        return max(float(gauge.ratios.max()) for gauge in self._gauges)

    def _find(self, frame: Frame) -> Finding | None:
        kind = int(np.argmax([gauge.ratios.max() for gauge in self._gauges]))
        cabling, gauge, measure = self._cabling, self._gauges[kind], _MEASURES[kind]
        port = int(gauge.ratios.argmax())
        if (ratio := float(gauge.ratios[port])) <= 1:
            return None
        # Several ports of one router at once are one fault, such as a line card's.
        router, span = int(cabling.router[port]), gauge.span(port, frame.tick)
        ports = np.array(
            [port, *(it for it in np.flatnonzero((gauge.ratios > 1) & (cabling.router == router)) if it != port)]
        )
        nodes = np.unique(cabling.direction[ports])
        nodes, on_link = nodes[nodes >= 0], len(nodes) == 1 and nodes[0] >= 0
        site = nodes if kind == DISCARDS else cabling.reverse[nodes]
        names, usual, now = self._names(ports), gauge.usual(ports).tolist(), gauge.now(ports).tolist()
        gauge.report(ports, frame.tick)
        summary = f"{measure.capitalize()} on {names[0]} rose {from_to(usual[0], now[0])} a second"
        summary += f", on the link to {cabling.between(int(nodes[0]))[1]}" if on_link else ""
        if kind == DISCARDS and on_link:
            summary += how_full(Movement(self._ports, frame.tick, span), nodes).partition(";")[0]
        site = site if len(site) else cabling.touching(router)
        return Finding(
            claim=self.claim,
            kind="errors",
            evidence=evidence_of(ratio),
            score=1.0,
            span=span,
            blur=BLUR,
            at=cabling.between(int(nodes[0])) if on_link else (cabling.routers[router],),
            ports=names,
            site=tuple(site.tolist()),
            nodes=tuple(site.tolist()),
            congestion=kind == DISCARDS,
            effects=tuple(Effect(*it, measure) for it in zip(names, usual, now, strict=True)),
            observed=now[0],
            usual=usual[0],
            summary=summary + (f". They rose on {listed(names[1:], most=4)} too." if len(names) > 1 else "."),
            detail=f"The port's own count against its past: {ratio:.1f} times its bar.",
        )

    def _units(self, finding: Finding) -> tuple[Gauge, Ints]:
        return self._gauges[finding.congestion], self._numbers(finding.ports)

    def _look_again(self, finding: Finding, frame: Frame) -> Sighting:
        return gauge_sighting([self._units(finding)], frame.tick)

    def accept(self, finding: Finding) -> None:
        gauge, ports = self._units(finding)
        gauge.accept(ports)

    def readiness(self, frame: Frame, age: int) -> Readiness | None:
        ready = any(gauge.ready.any() for gauge in self._gauges)
        return Readiness("watching") if ready else Readiness("idle", "no errors or discards are given")

    def state(self) -> SavedArrays:
        return {measure: gauge.saved("port") for measure, gauge in zip(_MEASURES, self._gauges, strict=True)}
