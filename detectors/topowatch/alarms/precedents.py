"""Past incidents that make a new one no news: a job that recurs, and a lasting change that is undone."""

from math import inf

from msgspec import Struct
from msgspec.structs import replace

from topowatch.alarm import Kind
from topowatch.alarms.case import Case, Excuse, carry_changes, carry_nodes
from topowatch.alarms.diagnosis import mostly
from topowatch.baseline.timing import BLOCK, DAY, RECENT, WEEK
from topowatch.contract.finding import Change, Claim, Finding
from topowatch.numerics.arrays import Array, Ints
from topowatch.numerics.packing import pack, unpack

_CYCLES = ((DAY, 7), (WEEK, 4))
"""Each cycle in seconds, and how many of them are looked back on. Seven days see a weekday's job past a weekend."""
_REPEATS = 2
"""Earlier occurrences that make a habit. One may be chance."""
_PUNCTUAL, _LATEST = 15 * 60, 2 * 3600
"""Seconds. A job's start may vary by the first, and a vague onset by up to the second."""
_LONGER, _LARGER = 2, 3
"""A job that takes this many times as long as ever, or is this many times as large, is news after all."""
_OVERSHOOT = 1.5
"""A change back that is this many times the change itself is more than its undoing."""
_MOST_EPISODES, _MOST_NODES = 1024, 100
_LEAST_MEMORY = 10_000
"""Ticks. A lasting change is remembered for a week, and at least for this long."""


class Episode(Struct, frozen=True, array_like=True):
    claim: Claim
    kind: Kind
    nodes: tuple[int, ...]
    onset: int
    ticks: int
    size: float
    lasting: bool
    """It became the new normal, and has not been undone."""
    changes: tuple[Change, ...]
    observed: float
    usual: float

    def is_at(self, finding: Finding) -> bool:
        return mostly(finding.nodes, self.nodes) or mostly(self.nodes, finding.nodes)


class Precedents:
    def __init__(self, period: float) -> None:
        self._period, self._episodes = period, list[Episode]()

    def remember(self, case: Case, tick: int, lasting: bool) -> None:
        first = case.first
        changes = (case.witnesses[0].finding if case.witnesses else first).changes if lasting else ()
        nodes, ticks = tuple(case.nodes[:_MOST_NODES]), tick - case.onset
        episode = Episode(
            first.claim, first.kind, nodes, case.onset, ticks, case.size, lasting, changes, first.observed, first.usual
        )
        self._episodes = [*self._episodes[1 - _MOST_EPISODES :], episode]

    def excuse(self, finding: Finding, tick: int) -> Excuse | None:
        if not finding.wanted:
            return Excuse()
        if finding.undoing:
            return Excuse(settles=float(2 * BLOCK if finding.site else 0))
        if finding.site:
            return None
        here = [episode for episode in self._episodes if episode.nodes and episode.is_at(finding)]
        return self._undoing(finding, tick, here) or self._habit(finding, tick - finding.span, here)

    def _undoing(self, finding: Finding, tick: int, episodes: list[Episode]) -> Excuse | None:
        memory = max(WEEK / self._period if self._period else 0, _LEAST_MEMORY)
        for episode in reversed(episodes):
            if episode.lasting and tick - episode.onset - episode.ticks < memory and _reverses(finding, episode):
                self._episodes[self._episodes.index(episode)] = replace(episode, lasting=False, changes=())
                return Excuse(size=_OVERSHOOT * episode.size or inf, settles=float(RECENT))
        return None

    def _habit(self, finding: Finding, onset: int, episodes: list[Episode]) -> Excuse | None:
        if not self._period:
            return None
        leeway = max(min(max(finding.blur / 4, _PUNCTUAL / self._period), _LATEST / self._period), 1)
        alike = [(it.onset, it) for it in episodes if it.kind == finding.kind or it.claim < finding.claim]
        if runs := self._runs(onset, leeway, alike):
            longest = max(inf if it.lasting else it.ticks for it in runs)
            return Excuse(_LONGER * longest + leeway, _LARGER * max(it.size for it in runs) or inf)
        # A run whose start went unnoticed must not be noticed as it ends.
        ends = [(it.onset + it.ticks, it) for it in episodes if it.claim == finding.claim and it.kind != finding.kind]
        if finding.changes and (runs := self._runs(onset, leeway + BLOCK, ends)):
            return Excuse(size=_OVERSHOOT * max(it.size for it in runs), settles=float(BLOCK))
        return None

    def _runs(self, tick: int, leeway: float, episodes: list[tuple[int, Episode]]) -> list[Episode]:
        """Those whose tick is a whole number of days, or else of weeks, before this one, if they make a habit."""
        for seconds, most in _CYCLES:
            cycle, runs = seconds / self._period, dict[int, Episode]()
            for then, episode in episodes if 4 * leeway <= cycle else ():
                cycles = round((tick - then) / cycle)
                if 0 < cycles <= most and abs(tick - then - cycles * cycle) <= leeway:
                    runs.setdefault(cycles, episode)
            if len(runs) >= _REPEATS:
                return list(runs.values())
        return []

    def export(self) -> Array:
        return pack(self._episodes)

    def restore(self, packed: Array, moved: Ints) -> None:
        self._episodes = [
            replace(episode, nodes=carry_nodes(episode.nodes, moved), changes=carry_changes(episode.changes, moved))
            for episode in unpack(packed, list[Episode])
        ]


def _reverses(finding: Finding, episode: Episode) -> bool:
    if not finding.changes:
        change = episode.observed - episode.usual
        return finding.kind == episode.kind and abs(finding.observed - episode.usual) < abs(change) / 2
    made = {change.node: change.now - change.before for change in episode.changes}
    back = [it for it in finding.changes if made.get(it.node, 0) * (it.now - it.before) < 0]
    return 2 * len(back) >= len(finding.changes)
