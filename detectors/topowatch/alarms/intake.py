"""Evidence above a threshold is traced to a place, and filed with the case that explains it or as a new one."""

from math import inf

import numpy as np
from msgspec.structs import replace

from topowatch.alarms.case import Case, Excuse, Witness
from topowatch.alarms.diagnosis import began_together, explanation, mostly
from topowatch.alarms.docket import Docket
from topowatch.alarms.precedents import Precedents
from topowatch.alarms.reporter import Reporter
from topowatch.baseline.frame import Frame
from topowatch.budget.shares import Watch
from topowatch.contract.finding import Claim, Finding
from topowatch.numerics.arrays import Floats

_SEARCHES = 4
"""The most searches for further incidents at one look. The rest wait for the next."""
_SURVEY = 128
"""The same once the trouble is network-wide, so that its alarm can say how wide."""
_MOST_OPEN = 31
"""Beyond this many alarms of one scan the trouble is network-wide, and one more alarm stands for all the rest."""
_WAIT = 2
"""The further ticks that a finding waits for a clearer one."""
_MOST_UNSEEN = 64
"""An incident may have begun up to a window before it seems to, and at most this many ticks."""


class Intake:
    def __init__(self, frame: Frame, docket: Docket, reporter: Reporter, precedents: Precedents) -> None:
        self._frame, self._docket, self._reporter, self._precedents = frame, docket, reporter, precedents

    def take(self, watch: Watch, evidence: Floats) -> list[Case]:
        """Act on a look in which some test is above its threshold. Uses up `evidence`, and returns the new cases."""
        levels, opened, searches, found = watch.thresholds.levels, list[Case](), 0, False
        while searches < (_SURVEY if opened and opened[-1].places else _SEARCHES):
            searches, test = searches + 1, int(np.nanargmax(evidence / levels))
            if evidence[test] <= levels[test]:
                break
            finding = watch.scan.locate(test, self._frame, self._docket.cover(watch, self._frame.tick))
            evidence[test] = finding.evidence if finding else 0
            if finding and finding.evidence > levels[test]:
                found = True
                opened += self._file(watch, test, self._clearest(watch, test, finding))
                self._docket.changed()
        if not found:
            watch.thresholds.record(evidence)
        return opened

    def _clearest(self, watch: Watch, test: int, finding: Finding) -> Witness:
        """The most specific account of a finding. Its evidence stays that of the test that fired."""
        tick = self._frame.tick
        for other in self._docket.watches.values():
            if other.scan.claim >= watch.scan.claim or (best := other.thresholds.plausible(tick)) is None:
                continue
            clearer = other.scan.suggest(best, self._frame, self._docket.cover(other, tick))
            if clearer is None or clearer.evidence <= other.thresholds.near()[best]:
                continue
            if mostly(finding.nodes, clearer.nodes + clearer.reach):
                clearer = replace(clearer, evidence=finding.evidence, detail=finding.detail)
                return Witness(other.name, other.scan.tests[best].name, clearer, tick)
        return Witness(watch.name, watch.scan.tests[test].name, finding, tick)

    def _file(self, watch: Watch, test: int, witness: Witness) -> list[Case]:
        """Returns the case if it is new."""
        finding, tick, docket = witness.finding, witness.seen, self._docket
        if case := explanation(finding, tick, docket.cases, docket.network):
            if case.ended <= tick or case.first.site:
                watch.scan.resume(np.array(finding.nodes, np.int32), self._frame)
            if case.ended <= tick:
                case.spread_to(finding)
            else:
                together = began_together(finding, tick, case.onset)
                shows = together or bool(finding.site)
                case.extend(witness, self._reporter.effects(finding, self._frame) if shows else (), together)
            return []
        crowd = [case for case in docket.announced if case.watch == watch.name]
        if wide := next((case for case in crowd if case.places), None):
            wide.extend(witness, self._reporter.effects(finding, self._frame), together=True)
            wide.places.append(_heart(finding))
            return []
        case = self.open(watch, test, witness)
        case.excuse = self._precedents.excuse(finding, tick) or self._delay(finding, tick)
        if len(crowd) >= _MOST_OPEN and not case.excuse:
            case.places = [_heart(finding)]
        return [case]

    def _delay(self, finding: Finding, tick: int) -> Excuse | None:
        """Why a finding that is news should not page yet: it is muted, or its cause may be about to show."""
        mutes = self._docket.mutes
        if finding.site and mutes and mutes.reason(finding, tick) is not None:
            return Excuse(muted=True, settles=inf if mutes.ends(tick) else None)
        clearer = [watch.scan for watch in self._docket.watches.values() if watch.scan.claim < finding.claim]
        lag = max((scan.lag for scan in clearer), default=0) if not finding.site else 0
        waits = finding.claim > Claim.DOWN and (lag or finding.congestion or any(scan.suspicious for scan in clearer))
        return Excuse(ticks=float(finding.span + _WAIT + lag)) if waits and finding.claim <= Claim.LEVEL else None

    def open(self, watch: Watch, test: int, witness: Witness) -> Case:
        finding, tick, fired = witness.finding, witness.seen, watch.scan.tests[test]
        case = Case(
            detector=watch.detector,
            watch=watch.name,
            test=fired.name,
            threshold=float(watch.thresholds.levels[test]),
            claim=finding.claim,
            first=finding,
            onset=max(tick - finding.span, 0),
            stirred=tick,
            fired=tick - 1,
            score=finding.score,
            peak=finding.score,
            nodes=list(finding.nodes),
            links=list(finding.links),
            effects=[],
            witnesses=[witness],
        )
        case.note(self._reporter.effects(finding, self._frame))
        self._docket.add(case)
        watches = self._docket.watches
        for other in watches.values():
            if other.scan.claim >= watches[witness.watch].scan.claim:
                other.thresholds.forget(finding.span + min(fired.window, _MOST_UNSEEN), tick)
        return case


def _heart(finding: Finding) -> int:
    """The node that best stands for a place. The ends of a path are the least certain."""
    return finding.nodes[0 if finding.changes or finding.site else len(finding.nodes) // 2]
