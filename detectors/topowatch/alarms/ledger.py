"""The one place that alarms come from. It follows each open case until its findings have faded."""

from collections.abc import Mapping
from math import inf, isnan

import numpy as np

from topowatch.alarm import Alarm, Ending
from topowatch.alarms.case import Case, Excuse, Witness
from topowatch.alarms.docket import Docket
from topowatch.alarms.intake import Intake
from topowatch.alarms.precedents import Precedents
from topowatch.alarms.reporter import Reporter
from topowatch.baseline.frame import Frame
from topowatch.budget.shares import Watch
from topowatch.contract.finding import Claim, Finding, Sighting
from topowatch.numerics.arrays import Array, Floats, Ints

_MARGINAL, _BRIEF = 1.3, 64
"""An alarm whose score never grew beyond this factor, and that outlasted its window by fewer ticks than this, may be
ordinary noise, and counts as history."""


class Ledger:
    """`new_normal_after` is in ticks, and `period` in seconds or 0. Unless `learned`, nothing ever becomes usual."""

    def __init__(
        self, frame: Frame, docket: Docket, reporter: Reporter, new_normal_after: float, period: float, learned: bool
    ) -> None:
        self._frame, self._docket, self._reporter = frame, docket, reporter
        self._new_normal_after, self._learned = new_normal_after, learned
        self._precedents = Precedents(period)
        self._intake = Intake(frame, docket, reporter, self._precedents)

    def review(self, watch: Watch, evidence: Floats) -> list[Alarm]:
        """Act on a look at the latest rows. Uses up `evidence`."""
        alarms, tick = [], self._frame.tick
        exceeded = watch.thresholds.exceeded(evidence, tick)
        if self._docket.cases:
            self._docket.drop_old(tick)
            for case in self._docket.open:
                if any(witness.watch == watch.name for witness in case.witnesses):
                    alarms += self._follow(case, watch)
        return alarms + self._intake.take(watch, evidence) if exceeded else alarms

    def _follow(self, case: Case, watch: Watch) -> list[Alarm]:
        tick, mutes = self._frame.tick, self._docket.mutes
        reasons = [mutes.reason(witness.finding, tick) for witness in case.witnesses] if mutes else [None]
        if None not in reasons:
            return self._close(case, "muted", reasons[0] or "")
        lingering, without_data = [], False
        for witness in case.witnesses:
            if sighting := self._look_again(case, witness, watch):
                test, successor = sighting.successor or (0, None)
                if successor and successor.evidence > watch.thresholds.levels[test]:
                    return self._supersede(case, watch, test, successor)
                if not sighting.lasts and tick - witness.seen >= watch.scan.patience(watch.test_numbers[witness.test]):
                    without_data = isnan(sighting.score)
                    continue
            lingering.append(witness)
        if not lingering:
            return self._close(case, "no data" if without_data else "recovered")
        case.witnesses, excuse = lingering, case.excuse
        if excuse and (tick - case.onset > excuse.ticks or case.size > excuse.size):
            return [self._reporter.announce(case, tick - 1)]
        settles = self._new_normal_after if excuse is None or excuse.settles is None else excuse.settles
        return self._close(case, "new normal") if tick - case.fired > settles else []

    def _look_again(self, case: Case, witness: Witness, watch: Watch) -> Sighting | None:
        """None unless it is this watch's witness, and there is something new to see."""
        tick, scan = self._frame.tick, watch.scan
        if witness.watch != watch.name:
            return None
        test = watch.test_numbers[witness.test]
        if scan.reads_errors and tick % scan.tests[test].stride:
            return None
        sighting = scan.follow(test, self._frame, witness.finding, tick - case.fired)
        if witness is case.witnesses[0]:
            case.score, case.peak = 0.0 if isnan(sighting.score) else sighting.score, max(case.peak, sighting.score)
        if sighting.revised:
            if len(sighting.revised.nodes) > len(witness.finding.nodes):
                case.spread_to(sighting.revised)
                self._docket.changed()
            if tick - case.fired <= witness.finding.blur:
                watch.thresholds.forget(tick - case.onset, tick)
            witness.finding = sighting.revised
            case.note(self._reporter.effects(sighting.revised, self._frame))
        if sighting.lasts:
            witness.seen = tick
        return sighting

    def _supersede(self, case: Case, watch: Watch, test: int, finding: Finding) -> list[Alarm]:
        ended, tick = self._close(case, "superseded"), self._frame.tick
        successor = self._intake.open(watch, test, Witness(watch.name, watch.scan.tests[test].name, finding, tick))
        successor.excuse = self._precedents.excuse(finding, tick)
        return ended if successor.excuse else [*ended, self._reporter.announce(successor, tick - 1)]

    def _close(self, case: Case, ending: Ending, reason: str = "", row: int | None = None) -> list[Alarm]:
        tick = self._frame.tick
        alarms = [] if case.excuse else [self._reporter.alarm(case, tick - 1 if row is None else row, ending, reason)]
        if ending in ("recovered", "new normal"):
            self._learn_from(case, lasting=ending == "new normal")
        if ending == "new normal" and not self._learned:
            # A null that is taken at its word would find the same change again, so it stays covered while it lasts.
            case.excuse = Excuse(settles=inf)
            return alarms
        case.ended, nodes = float(tick), np.array(case.nodes, np.int32)
        self._docket.changed()
        if ending == "new normal":
            self._frame.baseline.relearn(nodes)
        for watch in self._docket.watches.values():
            if watch.scan.claim >= case.claim:
                watch.scan.resume(nodes, self._frame)
            if ending == "new normal" and (watch.scan.reads_errors or case.claim <= Claim.LEVEL):
                watch.scan.relearn(nodes)
        return alarms

    def _learn_from(self, case: Case, lasting: bool) -> None:
        """Charge an alarm to the budget, and remember what a later incident may be a repeat or the undoing of."""
        tick, watches, excuse = self._frame.tick, self._docket.watches, case.excuse
        if self._learned and not case.places and (excuse is None or excuse.settles is None):
            self._precedents.remember(case, tick, lasting)
        if excuse:
            return
        watch = watches[case.watch]
        test = watch.test_numbers[case.test]
        brief = tick - case.fired < watch.scan.tests[test].window + _BRIEF
        watch.thresholds.count_alarm(test, case.first.evidence, case.peak >= _MARGINAL * case.first.score, brief)
        if not lasting:
            watches[case.witnesses[0].watch].scan.count_alarm(case.witnesses[0].finding, self._frame)

    def orphans(self) -> list[Alarm]:
        """End, at the next row, the alarms that a restore has left with nothing to watch."""
        orphans = [case for case in self._docket.open if not case.witnesses]
        return [alarm for case in orphans for alarm in self._close(case, "reconfigured", row=self._frame.tick)]

    def export(self) -> dict[str, Array]:
        return self._docket.export() | {"precedents": self._precedents.export()}

    def restore(self, state: Mapping[str, Array], moved: Ints) -> None:
        self._docket.restore(state, moved)
        self._precedents.restore(state["precedents"], moved)
