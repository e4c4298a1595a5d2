"""The one place that alarms come from. It follows each open case until its findings have faded."""

from collections.abc import Mapping
from math import inf, isnan

import numpy as np
from msgspec.structs import replace

from topowatch.alarm import Alarm, Ending
from topowatch.alarms.case import Case, Excuse, Witness
from topowatch.alarms.diagnosis import explanation
from topowatch.alarms.docket import SETTLING, Docket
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
        for case in self._intake.take(watch, evidence) if exceeded else ():
            alarms += self._take_over(case)
            alarms += [] if case.excuse else [self._reporter.announce(case, tick - 1)]
        return alarms

    def _take_over(self, case: Case) -> list[Alarm]:
        """End the earlier cases that turn out to be effects of this one."""
        alarms, docket = [], self._docket
        for other in docket.open:
            first = other.first
            yields = case.claim < other.claim if case.first.site else first.congestion
            if yields and not other.places and explanation(first, other.onset + first.span, [case], docket.network):
                case.spread_to(replace(first, nodes=tuple(other.nodes)))
                case.note(other.effects)
                alarms += self._close(other, "superseded")
        return alarms

    def _follow(self, case: Case, watch: Watch) -> list[Alarm]:
        tick, mutes = self._frame.tick, self._docket.mutes
        reasons = [mutes.reason(witness.finding, tick) for witness in case.witnesses] if mutes else [None]
        if (muted := None not in reasons) and not case.first.site:
            return self._close(case, "muted", reasons[0] or "")
        if muted and not case.first.undoing and not (case.excuse and case.excuse.muted):
            # The fault is still followed, so that its effects stay covered and it pages if it outlasts the mute.
            ended = [] if case.excuse else [self._reporter.alarm(case, tick - 1, "muted", reasons[0] or "")]
            case.excuse = Excuse(muted=True, settles=inf if mutes.ends(tick) else None)
            return ended
        if case.first.site and tick == case.stirred + SETTLING - 1:
            self._resume(case)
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
        unmuted = excuse is not None and excuse.muted and not muted and tick - case.stirred > SETTLING
        if excuse and (unmuted or tick - case.onset > excuse.ticks or case.size > excuse.size):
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
                self._forget(tick - case.onset)
            witness.finding = sighting.revised
            case.note(self._reporter.effects(sighting.revised, self._frame))
        if sighting.stirred:
            case.stirred = tick
            self._docket.changed()
            self._forget(witness.finding.blur)
        if sighting.lasts:
            witness.seen = tick
        return sighting

    def _forget(self, ticks: int) -> None:
        """While an incident sets in, its cover lags behind it, so the last ticks are no history for levels."""
        for watch in self._docket.watches.values():
            if not watch.scan.reads_errors:
                watch.thresholds.forget(ticks, self._frame.tick)

    def _resume(self, case: Case) -> None:
        for watch in self._docket.watches.values():
            if watch.scan.claim >= case.claim:
                watch.scan.resume(np.array(case.nodes, np.int32), self._frame)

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
        if ending == "new normal" and not self._learned and not case.first.site:
            # A null that is taken at its word would find the same change again, so it stays covered while it lasts.
            case.excuse = Excuse(settles=inf)
            return alarms
        case.ended = float(tick)
        self._docket.changed()
        if not case.first.site or tick < case.stirred + SETTLING:
            self._resume(case)
        if ending == "new normal":
            self._relearn(case)
        return alarms

    def _relearn(self, case: Case) -> None:
        nodes, watches = np.array(case.nodes, np.int32), self._docket.watches
        self._frame.baseline.relearn(nodes)
        for witness in case.witnesses:
            watches[witness.watch].scan.accept(witness.finding)
        for watch in watches.values():
            if watch.scan.reads_errors or case.claim == Claim.LEVEL:
                watch.scan.relearn(nodes)

    def _learn_from(self, case: Case, lasting: bool) -> None:
        """Charge an alarm to the budget, and remember what a later incident may be a repeat or the undoing of."""
        tick, watches, excuse = self._frame.tick, self._docket.watches, case.excuse
        if self._learned and not case.places and not case.first.site and (excuse is None or excuse.settles is None):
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
