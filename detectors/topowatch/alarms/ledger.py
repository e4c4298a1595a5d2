"""When findings become alarms, and when alarms end.

A finding extends an open alarm that it overlaps, or a larger one that began next to it at the same time. An alarm
covers its place, so that the incident is neither learned nor reported twice, and cannot hide another one
elsewhere. It ends when its findings have faded.
"""

from collections.abc import Callable, Mapping, Sequence
from hashlib import blake2b
from math import inf, isnan

import msgspec
import numpy as np
from msgspec.structs import replace

from topowatch.alarm import Alarm, Ending
from topowatch.alarms.case import Case, Witness
from topowatch.alarms.mutes import Mutes
from topowatch.budget.shares import Watch
from topowatch.contract.scan import NO_LINKS, PATH_RANK, Cover, Finding, Region
from topowatch.correlation.pairs import LAG
from topowatch.graph.network import Network
from topowatch.numerics.arrays import Array, Floats, Ints
from topowatch.numerics.packing import pack, unpack

_SEARCHES = 4
"""The most searches for further incidents at one look. The rest wait for the next."""
_MOST_OPEN = 32
"""Beyond this many alarms of one scan the trouble is network-wide, and further findings extend the newest."""
_PLAUSIBLE = 0.5
"""The share of its Bonferroni floor above which a path may explain another scan's finding."""
_FADED = 1 / 3
"""The share of its first score under which a finding no longer counts as seen."""
_MARGINAL = 1.3
"""A brief alarm whose score never grew beyond this factor may be ordinary noise, and counts as history."""


def _rank(watch: Watch, finding: Finding) -> float:
    """A fall is a little vaguer than a rise."""
    return watch.scan.rank + finding.fall / 2


def _mostly(nodes: Sequence[int], among: Sequence[int]) -> bool:
    return 2 * len(set(nodes).intersection(among)) >= len(nodes)


class Ledger:
    """`moment` names a tick in alarm ids; `relearn` is told the nodes of a change that has become the new normal."""

    def __init__(
        self,
        network: Network,
        watches: Sequence[Watch],
        mutes: Mutes,
        new_normal_after: float,
        moment: Callable[[int], str],
        relearn: Callable[[Ints], None],
    ) -> None:
        self._network, self._watches, self._mutes = network, {watch.name: watch for watch in watches}, mutes
        self._new_normal_after, self._moment, self._relearn = new_normal_after, moment, relearn
        self.reach_back = 2 * max(LAG, *(test.window for watch in watches for test in watch.scan.tests))
        """No window, and nothing that waits to be learned, is older than this many ticks."""
        self._cases: list[Case] = []

    @property
    def open(self) -> list[Case]:
        return [case for case in self._cases if case.ended == inf]

    def cover(self, watch: Watch | None, tick: int) -> Cover:
        """The places that a scan, or the baseline, must leave alone."""
        regions = self._mutes.regions(tick)
        for case in self._cases:
            nodes, vaguer = np.asarray(case.nodes, np.int32), False
            if watch is not None:
                vaguer = case.rank > watch.scan.rank and case.ended == inf
                if vaguer and watch.scan.rank > PATH_RANK:
                    continue
                if case.first.diffuse and case.watch == watch.name:
                    nodes = np.arange(self._network.size, dtype=np.int32)
            regions.append(Region(nodes, NO_LINKS, case.ended, falls_only=vaguer))
        return Cover(regions, tick)

    def review(self, watch: Watch, evidence: Floats, tick: int) -> list[Alarm]:
        """Act on a look at the rows before `tick`. Uses up `evidence`."""
        alarms = []
        if self._cases:
            self._cases = [case for case in self._cases if case.ended > tick - self.reach_back]
            for case in self.open:
                if case.watch == watch.name and (ending := self._follow(case, watch, tick)):
                    alarms.append(self._close(case, ending, tick))
        if (evidence > watch.thresholds.levels).any():
            alarms += self._raise(watch, evidence, tick)
        return alarms

    def _raise(self, watch: Watch, evidence: Floats, tick: int) -> list[Alarm]:
        alarms, levels = [], watch.thresholds.levels
        for _search in range(_SEARCHES):
            test = int(np.nanargmax(evidence / levels))
            if evidence[test] <= levels[test]:
                break
            finding = watch.scan.locate(test, self.cover(watch, tick))
            evidence[test] = finding.evidence if finding else -inf
            if finding is None or finding.evidence <= levels[test]:
                continue
            source, witness = self._clearest(watch, Witness(watch.scan.tests[test].name, finding, tick))
            if (case := self._same_incident(source, witness.finding, tick)) is None:
                alarms.append(self._open(source, witness, float(levels[test]), tick))
                continue
            case.extend(witness.finding, witness if case.watch == source.name else None)
            case.rank = min(case.rank, _rank(source, witness.finding))
        return alarms

    def _clearest(self, watch: Watch, witness: Witness) -> tuple[Watch, Witness]:
        """Tell a subgraph finding as a path, if one runs through it: a strong flow disturbs the filter too."""
        finding, tick = witness.finding, witness.seen
        for other in self._watches.values():
            margins = np.where(tick % other.strides == 0, other.evidence / other.thresholds.floors, np.nan)
            if not watch.scan.rank > other.scan.rank == PATH_RANK or not (margins > _PLAUSIBLE).any():
                continue
            test = int(np.nanargmax(margins))
            path = other.scan.locate(test, self.cover(other, tick))
            if path and not path.fall and len(path.nodes) > 3 and _mostly(finding.nodes, path.nodes + path.reach):
                return other, Witness(other.scan.tests[test].name, replace(path, evidence=finding.evidence), tick)
        return watch, witness

    def _same_incident(self, watch: Watch, finding: Finding, tick: int) -> Case | None:
        touched = {*finding.nodes, *finding.reach}
        adjacent = set(self._network.around(np.array(finding.nodes)).tolist())
        for case in self.open:
            if case.rank > _rank(watch, finding):
                # A vaguer alarm must already name most of the place, or this is news. A named suspect always is.
                if watch.scan.rank >= PATH_RANK and _mostly(finding.nodes, case.nodes):
                    return case
            else:
                together = abs((tick - finding.span) - (case.fired - case.first.span)) <= max(48, finding.span / 2)
                side_effect = together and len(finding.nodes) <= len(case.nodes)
                if not (touched | adjacent if side_effect else touched).isdisjoint(case.nodes):
                    return case
        own = [case for case in self.open if case.watch == watch.name]
        return own[-1] if len(own) >= _MOST_OPEN else None

    def _open(self, watch: Watch, witness: Witness, threshold: float, tick: int) -> Alarm:
        finding = witness.finding
        identity = [self._moment(tick - 1), watch.detector, sorted(str(self._network.nodes[n]) for n in finding.nodes)]
        case = Case(
            id=blake2b(msgspec.msgpack.encode(identity), digest_size=8).hexdigest(),
            detector=watch.detector,
            watch=watch.name,
            rank=_rank(watch, finding),
            fired=tick - 1,
            test=witness.test,
            first=finding,
            threshold=threshold,
            score=finding.score,
            peak=finding.score,
            nodes=list(finding.nodes),
            links=list(finding.links),
            witnesses=[witness],
        )
        self._cases.append(case)
        for other in self._watches.values():
            if other.scan.rank >= watch.scan.rank:
                other.thresholds.forget(finding.span)
        return case.alarm(self._network, tick - 1)

    def _follow(self, case: Case, watch: Watch, tick: int) -> Ending | None:
        """Look at an open alarm's findings again. Returns why it ends, if it does."""
        if all(self._mutes.silence(witness.finding, tick) for witness in case.witnesses):
            return "muted"
        lingering, without_data = [], False
        for witness in case.witnesses:
            number = watch.test_numbers[witness.test]
            test = watch.scan.tests[number]
            if tick % test.stride == 0:
                score = watch.scan.rescore(number, witness.finding)
                if witness is case.witnesses[0]:
                    case.score, case.peak = 0.0 if isnan(score) else score, max(case.peak, score)
                if score > max(_FADED * min(witness.finding.score, 12), 2):
                    witness.seen = tick
                elif tick - witness.seen >= max(32, test.window // 4):
                    without_data = isnan(score)
                    continue
            lingering.append(witness)
        case.witnesses = lingering
        if not lingering:
            return "no data" if without_data else "recovered"
        return "new normal" if tick - case.fired > self._new_normal_after else None

    def _close(self, case: Case, ending: Ending, tick: int) -> Alarm:
        case.ended = float(tick)
        if ending == "new normal":
            self._relearn(np.array(case.nodes, np.int32))
        if ending in ("recovered", "new normal"):
            watch = self._watches[case.watch]
            test = watch.test_numbers[case.test]
            brief = tick - case.fired < watch.scan.tests[test].window + 64
            marginal = brief and case.peak < _MARGINAL * case.first.score
            watch.thresholds.count_alarm(test, case.first.evidence if marginal else np.nan)
        return case.alarm(self._network, tick - 1, ending)

    def export(self) -> dict[str, Array]:
        return {"cases": pack(self._cases), "pairs.links": self._network.keys.copy()}

    def restore(self, state: Mapping[str, Array], moved: Ints) -> None:
        self._cases = unpack(state["cases"], list[Case])
        for case in self._cases:
            case.renumber(moved, self._network, state["pairs.links"])
            tests = self._watches[case.watch].test_numbers if case.watch in self._watches else {}
            case.witnesses = [witness for witness in case.witnesses if witness.test in tests and case.test in tests]

    def orphans(self, tick: int) -> list[Alarm]:
        """End, at row `tick`, the alarms that a restore has left with nothing to watch."""
        return [self._close(case, "reconfigured", tick + 1) for case in self.open if not case.witnesses]
