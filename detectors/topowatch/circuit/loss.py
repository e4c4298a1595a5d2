"""Traffic that goes into a router or a cable, and does not come out."""

import numpy as np

from topowatch.alarm import Effect, Readiness
from topowatch.baseline.frame import Frame
from topowatch.baseline.ports import DISCARDS, ERRORS, IN, OUT, Ports
from topowatch.circuit import balances
from topowatch.circuit.gauge import SIZE, SPREAD, Gauge
from topowatch.circuit.scan import BLUR, FaultScan, evidence_of, gauge_sighting, with_aftermath
from topowatch.contract.finding import Claim, Finding, Sighting
from topowatch.numerics.arrays import Ints
from topowatch.numerics.saved import Saved, SavedArrays
from topowatch.traffic.movement import Movement
from topowatch.wording import amount

_CLOSES = 0.015
"""A balance that varies by more than this lacks some of the router's ports, and says nothing about loss."""
_UNCOUNTED = 0.5
"""Traffic that a balance usually lacks may itself change by this share."""


class LossScan(FaultScan):
    name, claim = "loss", Claim.LOSS

    def __init__(self, ports: Ports, unit: str, least: float) -> None:
        super().__init__(ports, unit)
        cabling = self._cabling
        count, routers = len(cabling.ports), len(cabling.routers)
        # A bundle that the cabling names must count if its members do not report, and must not if they do. Both
        # balances are kept, and only one will close.
        self._counted = [~cabling.logical, ~cabling.logical | (cabling.direction >= 0)]
        self._ways = 2 if cabling.logical[: cabling.cabled].any() else 1
        self._routers = [Gauge(routers, least, _UNCOUNTED) for _ in self._counted]
        self._shares, self._totals, self._balance = np.zeros((2, count)), np.zeros((2, routers)), np.empty(routers)
        self._cables, self._lags, self._lost = Gauge(count, least), np.zeros((balances.ROWS, count)), np.empty(count)

    @property
    def suspicious(self) -> bool:
        return any(gauge.suspicious for gauge in (self._cables, *self._routers))

    def _advance(self, frame: Frame) -> float:
        rates, cabling = self._ports.latest(frame.tick), self._cabling
        for way, gauge in enumerate(self._routers[: self._ways]):
            balances.of_routers(
                rates, cabling.router, self._counted[way], self._shares[way], self._totals[way], self._balance
            )
            gauge.advance(self._balance, frame.tick)
            gauge.ratios[gauge.rows[SPREAD] > _CLOSES] = 0
        balances.of_cables(rates, cabling.peer, self._cables.rows[SIZE], self._lags, self._lost)
        self._cables.advance(self._lost, frame.tick)
        return max(float(gauge.ratios.max()) for gauge in (self._cables, *self._routers))

    def _find(self, frame: Frame) -> Finding | None:
        for way, gauge in enumerate(self._routers):
            for router in np.flatnonzero(gauge.ratios > 1).tolist():
                if finding := self._in_router(way, router, frame):
                    return finding
        port = int(self._cables.ratios.argmax())
        return self._on_cable(port, frame) if self._cables.ratios[port] > 1 else None

    def _in_router(self, way: int, router: int, frame: Frame) -> Finding | None:
        cabling, gauge = self._cabling, self._routers[way]
        span, ratio = gauge.span(router, frame.tick), float(gauge.ratios[router])
        movement, own = Movement(self._ports, frame.tick, span), self._counted[way] & (cabling.router == router)
        share = float(gauge.now(router) - gauge.usual(router))
        before, now = (float(np.nansum(rates[IN, own])) for rates in (movement.port_before, movement.port_now))
        gauge.report(np.array([router]), frame.tick)
        outside = own & (cabling.direction < 0) & ~np.isnan(movement.port_now[IN])
        if not outside.any() and now - before > share * now / 2 > 0.02 * before:
            # Without its other ports, new traffic that ends here would look the same.
            gauge.accept(np.array([router]))
            return None
        name, site = cabling.routers[router], tuple(cabling.touching(router).tolist())
        blamed, because = self._corroboration(np.flatnonzero(cabling.router == router))
        summary = (
            f"{name} loses {share:.1%} of its traffic, {amount(share * now, self._unit)}: more comes in than goes out."
        )
        finding = self._finding(ratio, span, (name,), blamed, site, share, now, summary + because)
        return with_aftermath(finding, movement)

    def _on_cable(self, port: int, frame: Frame) -> Finding:
        cabling, gauge = self._cabling, self._cables
        span, ratio, node = gauge.span(port, frame.tick), float(gauge.ratios[port]), int(cabling.direction[port])
        rates = self._ports.recent(frame.tick, max(min(span, BLUR) - 1, 1))
        rates = rates[~np.isnan(rates[:, OUT, port] + rates[:, IN, cabling.peer[port]])]
        sent, received = float(rates[:, OUT, port].mean()), float(rates[:, IN, cabling.peer[port]].mean())
        share = max(1 - received / sent - self._lags[balances.OFFSET, port], float(gauge.now(port) - gauge.usual(port)))
        gauge.report(np.array([port]), frame.tick)
        ends, routers = np.array([port, cabling.peer[port]]), cabling.between(node)
        near, far = self._names(ends)
        summary = (
            f"{'→'.join(routers)} loses {min(share, 1):.1%} of its traffic, {amount(share * sent, self._unit)}: "
            f"{near} sends more than {far} receives.{self._corroboration(ends)[1]}"
        )
        finding = self._finding(ratio, span, routers, ends, (node, int(cabling.reverse[node])), share, sent, summary)
        return with_aftermath(finding, Movement(self._ports, frame.tick, span))

    def _corroboration(self, ports: Ints) -> tuple[Ints, str]:
        """The port among these that counts most errors or discards, and a sentence on that."""
        faults = np.nan_to_num(self._ports.faults[:, ports])
        kind, worst = np.unravel_index(faults.argmax(), faults.shape)
        if faults[kind, worst] < 1:
            return ports[:0], ""
        what = {ERRORS: "errors", DISCARDS: "discards"}[int(kind)]
        return ports[
            [worst]
        ], f" {self._cabling.ports[ports[worst]]} counts {amount(faults[kind, worst])} {what} a second."

    def _finding(
        self,
        ratio: float,
        span: int,
        at: tuple[str, ...],
        ports: Ints,
        site: tuple[int, ...],
        share: float,
        load: float,
        summary: str,
    ) -> Finding:
        return Finding(
            claim=self.claim,
            kind="loss",
            severity="critical",
            evidence=evidence_of(ratio),
            score=1.0,
            span=span,
            blur=BLUR,
            at=at,
            ports=self._names(ports),
            site=site,
            nodes=site,
            amount=share * load,
            effects=(Effect("->".join(at), 0.0, share * load, "loss"),),
            observed=share * load,
            usual=0.0,
            summary=summary,
            detail=f"What comes in against what goes out, beyond the usual difference: {ratio:.1f} times its bar.",
        )

    def _units(self, finding: Finding) -> list[tuple[Gauge, Ints]]:
        if len(finding.at) > 1:
            return [(self._cables, self._numbers(finding.ports[:1]))]
        router = np.flatnonzero(np.array(self._cabling.routers) == finding.at[0])
        return [(gauge, router) for gauge in self._routers]

    def _look_again(self, finding: Finding, frame: Frame) -> Sighting:
        return gauge_sighting(self._units(finding), frame.tick)

    def accept(self, finding: Finding) -> None:
        for gauge, units in self._units(finding):
            gauge.accept(units)

    def readiness(self, frame: Frame, age: int) -> Readiness | None:
        ready = any(gauge.ready.any() for gauge in (self._cables, *self._routers))
        return Readiness("watching") if ready else Readiness("idle", "loss needs both in and out")

    def state(self) -> SavedArrays:
        state = {f"routers.{way}": gauge.saved("router") for way, gauge in enumerate(self._routers)}
        state |= {"shares": Saved(self._shares, "port"), "totals": Saved(self._totals, "router")}
        return state | {"cables": self._cables.saved("port"), "lags": Saved(self._lags, "port")}
