"""Names the cable, the bundle member or the router that is down."""

import numpy as np
from msgspec.structs import replace

from topowatch.alarm import DeadCable, Effect, Readiness
from topowatch.baseline.frame import Frame
from topowatch.baseline.ports import IN, OUT, Ports
from topowatch.circuit.liveness import (
    ACCEPTED,
    BACK,
    BUSY_RUN,
    BUSY_SINCE,
    CHANGED,
    COUNT,
    DEAD,
    DOWN,
    FLAP_WINDOW,
    FLAPS,
    IDLE_SHARE,
    LEVEL,
    LONGEST_IDLE,
    LONGEST_UP,
    OUTAGES,
    QUIET_SINCE,
    RECOVERING,
    ROWS,
    SEEN,
    STATE,
    STEADY,
    UP,
    advance,
)
from topowatch.circuit.scan import BLUR, FaultScan, evidence_of, with_aftermath
from topowatch.contract.finding import Claim, Finding, Sighting
from topowatch.numerics.arrays import Bools, Floats, Ints
from topowatch.numerics.saved import Saved, SavedArrays
from topowatch.traffic.movement import Movement
from topowatch.traffic.stories import how_full, where_it_went
from topowatch.wording import BITS_IN, amount, listed

_KEEPALIVES = 10_000
"""In bit/s. A cable with less has no traffic to lose."""
_WAIT = 4
"""Ticks for which a cable waits to learn whether the silent router behind it has lost its other cables too."""
_READINGS_TO_TELL, _LONGEST_GAP, _GAP_MEMORY = 3, 6, 64
"""Where ticks often lack values, a dead cable shows only after so many gaps. A longer gap is an outage."""
_MANY_NEIGHBOURS = 3
"""A router that loses its cables to this many neighbours at once is where the fault is."""
_FEWEST_FOR_ALL = 6
"""When this many links, and most of the network, fall quiet at once, it is the traffic that is gone."""


class DownScan(FaultScan):
    name, claim = "down", Claim.DOWN

    def __init__(self, ports: Ports, unit: str) -> None:
        super().__init__(ports, unit)
        cabling, self._least = self._cabling, _KEEPALIVES / BITS_IN.get(unit, np.inf)
        self._state, self._heard = np.zeros((ROWS, len(cabling.ports))), np.zeros(len(cabling.routers))
        self._gap = np.zeros(1)
        """The ticks for which some cable usually goes unseen."""
        self._first, self._second = cabling.cables.T
        self._nodes = cabling.direction[self._first]
        self._near, self._far = cabling.sender[self._nodes], cabling.receiver[self._nodes]
        self._ratios, self._suspect = np.zeros(len(self._first)), np.zeros(len(self._first), bool)

    def _row(self, row: int) -> Floats:
        """For each cable."""
        return np.asarray(self._state[row, self._first])

    def _either(self, row: int) -> Floats:
        """For each cable, the larger of its ends'."""
        larger: Floats = np.fmax(self._row(row), self._state[row, self._second] * (self._second >= 0))
        return larger

    def quiet_ports(self) -> Ints:
        """The first port of each cable that has carried traffic, and now does not or has only just begun to."""
        state = self._state
        return np.flatnonzero(
            ((state[QUIET_SINCE] > 0) & (state[COUNT] >= STEADY) & (state[IDLE_SHARE] < 0.5)) | (state[STATE] != UP)
        )

    @property
    def suspicious(self) -> bool:
        return bool(self._suspect.any())

    @property
    def lag(self) -> int:
        return round(_READINGS_TO_TELL * float(self._gap[0]))

    def _note_gaps(self, tick: int) -> None:
        unseen = (tick - self._either(SEEN))[(self._row(COUNT) >= STEADY) & (self._row(STATE) == UP)]
        self._gap += (unseen[unseen < _LONGEST_GAP].max(initial=0) - self._gap) / _GAP_MEMORY

    def _advance(self, frame: Frame) -> float:
        rates, cabling = self._ports.latest(frame.tick), self._cabling
        advance(
            rates,
            cabling.router,
            cabling.cables,
            frame.tick,
            self._least,
            self._heard,
            self._state,
            self._ratios,
            self._suspect,
        )
        self._note_gaps(frame.tick)
        return 2.0 if BACK in self._state[STATE] else float(self._ratios.max())

    def _find(self, frame: Frame) -> Finding | None:
        if len(back := np.flatnonzero(self._row(STATE) == BACK)):
            self._state[STATE, self._first[back]] = UP
            return replace(self._finding(back, frame, span=1), undoing=True, summary="A dead cable is back.")
        dead = np.flatnonzero(self._ratios > 1)
        if len(dead) and self._traffic_is_gone(int(dead[0])):
            self._state[BUSY_RUN, self._first[self._suspect]] = 0
            self._state[LONGEST_IDLE, self._first[self._suspect]] += FLAP_WINDOW
            return None
        levels = self._either(LEVEL)
        for first in dead[np.argsort(-levels[dead], kind="stable")].tolist():
            if finding := self._diagnose(first, frame):
                return finding
        return None

    def _traffic_is_gone(self, cable: int) -> bool:
        """Whether most of the network has fallen quiet at once, and not all of it at one end of this cable."""
        quiet = self._suspect
        links = np.unique(np.minimum(self._nodes, self._cabling.reverse[self._nodes])[quiet])
        most = len(links) >= _FEWEST_FOR_ALL and 2 * quiet.sum() > (self._row(COUNT) >= STEADY).sum()
        return bool(most) and not any(self._of(end)[quiet].all() for end in (self._near[cable], self._far[cable]))

    def _of(self, router: int) -> Bools:
        of: Bools = (self._near == router) | (self._far == router)
        return of

    def _diagnose(self, first: int, frame: Frame) -> Finding | None:
        """None while it is too early to tell a cable from the router behind it."""
        since, quiet = self._row(QUIET_SINCE)[first], self._row(QUIET_SINCE) > 0
        dying = self._suspect | (self._ratios > 1)
        # The router that has lost most comes first.
        for router in sorted((self._near[first], self._far[first]), key=lambda it: -self._neighbours(it, dying)):
            alive, lost = self._is_alive(router, since), self._neighbours(router, dying)
            # One that still reports may merely have no traffic for a moment.
            unsure = self._busy(router).any() or (self._heard[router] >= since and lost > 1)
            if not alive and unsure and frame.tick - since < _WAIT:
                return None
            if alive and lost >= _MANY_NEIGHBOURS:
                return self._line_card(np.flatnonzero(self._of(router) & dying), router, frame)
            if not alive and lost >= 2:
                return self._routers(self._dark_region(router, since, dying), dying, since, frame)
        same = (self._nodes == self._nodes[first]) | (self._nodes == self._cabling.reverse[self._nodes[first]])
        return self._cables(np.flatnonzero(same & dying), int(np.count_nonzero(same & ~quiet)), frame)

    def _busy(self, router: int) -> Bools:
        """Its cables that carried traffic when they were last seen."""
        busy: Bools = self._of(router) & (self._row(QUIET_SINCE) == 0) & (self._row(COUNT) >= STEADY)
        return busy

    def _is_alive(self, router: int, since: float) -> bool:
        return bool((self._either(BUSY_SINCE)[self._busy(router)] >= since + (self._heard[router] < since)).any())

    def _dark_region(self, router: int, since: float, dying: Bools) -> list[int]:
        """The router, and those around it that have lost all their traffic with it."""
        region = [router]
        for member in region:
            own = self._of(member)
            for other in np.unique(self._near[own] + self._far[own] - member).tolist():
                if other not in region and (self._of(other) & dying).any() and not self._is_alive(other, since):
                    region.append(other)
        return region

    def _neighbours(self, router: int, cables: Bools) -> int:
        chosen = self._of(router) & cables
        return len(np.unique(self._near[chosen] + self._far[chosen]))

    def _report(self, cables: Ints, frame: Frame) -> Finding:
        ports, state = self._first[cables], self._state
        since = int(state[QUIET_SINCE, ports].min())
        finding = self._finding(cables, frame, frame.tick - since + 2)
        was_up = since - state[CHANGED, ports]
        flapping = bool(((state[OUTAGES, ports] > 0) & (was_up <= FLAP_WINDOW)).all())
        state[FLAPS, ports], state[LONGEST_UP, ports] = flapping, np.maximum(was_up, FLAP_WINDOW / 2) * flapping
        state[STATE, ports], state[CHANGED, ports] = DOWN, frame.tick
        state[OUTAGES, ports] += 1
        self._ratios[cables], self._suspect[cables] = 0, False
        return replace(finding, kind="flapping" if flapping else "down")

    def _finding(self, cables: Ints, frame: Frame, span: int) -> Finding:
        cabling, movement = self._cabling, Movement(self._ports, frame.tick, span)
        ends = cabling.cables[cables]
        ports = ends.ravel()[ends.ravel() >= 0]
        far = np.where(cabling.peer[ports] >= 0, movement.port_before[IN, cabling.peer[ports]], np.nan)
        sent = np.nan_to_num(np.fmax(movement.port_before[OUT, ports], far))
        sizes = np.maximum(sent, 0) if sent.any() else self._state[LEVEL, ports]
        site = tuple(
            dict.fromkeys(
                [
                    *cabling.direction[ports[np.argsort(-sizes, kind="stable")]].tolist(),
                    *cabling.reverse[self._nodes[cables]].tolist(),
                ]
            )
        )
        busiest = float(np.bincount(cabling.direction[ports], sizes).max())
        finding = Finding(
            claim=self.claim,
            kind="down",
            evidence=evidence_of(max(float(self._ratios[cables].max()), 2)),
            score=1.0,
            span=span,
            blur=BLUR,
            at=tuple(dict.fromkeys(router for node in self._nodes[cables] for router in cabling.between(node))),
            ports=self._names(ports),
            site=site,
            nodes=site,
            amount=float(sizes.sum()),
            effects=tuple(
                Effect(cabling.ports[port], size, 0.0)
                for port, size in zip(ports.tolist(), sizes.tolist(), strict=True)
                if size
            ),
            observed=0.0,
            usual=busiest,
            summary="",
            detail=f"Under {DEAD:.1%} of the usual load, both ways, on devices whose other ports are live.",
        )
        return with_aftermath(finding, movement)

    def _cables(self, cables: Ints, working: int, frame: Frame) -> Finding:
        finding = self._report(cables, frame)
        movement, node = Movement(self._ports, frame.tick, finding.span), finding.site[0]
        link, state = "–".join(finding.at), "is flapping" if finding.kind == "flapping" else "is down"
        ports = [name for name in self._names(self._first[cables]) if "->" not in name]
        named = f" ({listed(ports, most=2)})" if ports else ""
        if working:
            state = state if len(cables) == 1 else state.replace("is", "are")
            story = f"{len(cables)} of the {len(cables) + working} cables of {link} {state}{named}."
            if not -movement.change[node] > finding.usual / 2:
                took = f"Its {amount(finding.usual, self._unit)} moved to the rest of the bundle"
                lost = movement.discarding(np.array([node])) is not None
                return replace(
                    finding,
                    summary=f"{story} {took}{how_full(movement, np.array([node]))}.",
                    severity="critical" if lost else "warning",
                )
        else:
            story = f"{link} {state}{named}."
        went, lost = where_it_went(movement, node, finding.usual, np.array(finding.nodes), self._unit)
        return replace(finding, summary=f"{story} {went}", severity="critical" if lost else "warning")

    def _line_card(self, cables: Ints, router: int, frame: Frame) -> Finding:
        finding, name = self._report(cables, frame), self._cabling.routers[router]
        neighbours = listed([other for other in finding.at if other != name], most=6)
        story = f"{name} has lost {len(cables)} of its {self._of(router).sum()} cables at once, to {neighbours}."
        return self._at_routers(finding, [name], story)

    def _routers(self, region: list[int], dying: Bools, since: float, frame: Frame) -> Finding:
        """Those that have fallen silent are the cause. The others still answer, and are cut off behind them."""
        silent = [router for router in region if 0 < self._heard[router] < since]
        failed = silent or [max(region, key=lambda router: self._neighbours(router, dying))]
        at_fault, touched = (np.any([*map(self._of, routers)], axis=0) & dying for routers in (failed, region))
        ends = np.union1d(self._near[at_fault], self._far[at_fault]).tolist()
        names, neighbours, cut_off = (
            [self._cabling.routers[router] for router in routers if own or router not in failed]
            for routers, own in ((failed, True), (ends, False), (region, False))
        )
        finding = self._report(np.concatenate([np.flatnonzero(at_fault), np.flatnonzero(touched & ~at_fault)]), frame)
        state = "flapping" if finding.kind == "flapping" else "down"
        verb, stopped, its = ("is", "it has", "its") if len(failed) == 1 else ("are", "they have", "their")
        story = f"{listed(names, most=6)} {verb} {state}: " + f"{stopped} stopped reporting, and " * bool(silent)
        story += f"{its} links to {listed(neighbours, most=6)} carry nothing."
        behind = f" No traffic reaches {listed(cut_off, most=6)} either." if cut_off else ""
        return self._at_routers(finding, names, story, behind)

    def _at_routers(self, finding: Finding, names: list[str], story: str, more: str = "") -> Finding:
        summary = f"{story} They carried {amount(finding.amount / 2, self._unit)}.{more}"
        return replace(finding, at=tuple(names), severity="critical", summary=summary)

    def _look_again(self, finding: Finding, frame: Frame) -> Sighting:
        state, ports = self._state, np.intersect1d(self._numbers(finding.ports), self._first)
        if finding.undoing:
            return Sighting(1.0, True)
        states = state[STATE, ports]
        if (states == UP).any() and DOWN in states and RECOVERING not in states:
            # What is still down when the rest is back is a fault of its own.
            state[STATE, ports], state[OUTAGES, ports[states == DOWN]] = UP, 0
            return Sighting(1.0, False)
        stirred = bool((state[CHANGED, ports] == frame.tick).any())
        flaps, revised = int(state[FLAPS, ports].max(initial=0)), None
        if stirred and flaps and DOWN in states:
            revised = replace(finding, postscript=f"It went down {flaps + 1} times.")
        return Sighting(1.0, bool(np.isin(states, (DOWN, RECOVERING)).any()), revised, stirred=stirred)

    def accept(self, finding: Finding) -> None:
        ports = np.intersect1d(self._numbers(finding.ports), self._first)
        self._state[STATE, ports] = np.where(self._state[STATE, ports] == DOWN, ACCEPTED, UP)

    def dead_cables(self) -> list[DeadCable]:
        cabling, found = self._cabling, []
        for number in np.flatnonzero(np.isin(self._row(STATE), (DOWN, ACCEPTED))).tolist():
            since = int(self._state[QUIET_SINCE, self._first[number]]) - 1
            found.append(DeadCable(cabling.between(self._nodes[number]), self._names(cabling.cables[number]), since))
        return found

    def readiness(self, frame: Frame, age: int) -> Readiness | None:
        if (self._state[COUNT] >= STEADY).any():
            return Readiness("watching")
        if age <= 4 * STEADY:
            return Readiness("learning", f"warming up: no cable has had {STEADY} busy values yet")
        return Readiness("idle", "no cable carries traffic")

    def state(self) -> SavedArrays:
        return {"cables": Saved(self._state, "port"), "heard": Saved(self._heard, "router"), "gap": Saved(self._gap)}
