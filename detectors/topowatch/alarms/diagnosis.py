"""Which incident a finding belongs to. Only what findings claim counts here, never which detector made them."""

from collections.abc import Iterable, Sequence

import numpy as np

from topowatch.alarms.case import Case
from topowatch.contract.finding import Claim, Finding
from topowatch.graph.network import Network

_SLIGHT = 1 / 3
"""A change of less than this share of an incident, as it ends, is the last of its return."""
_MOVED_ALIKE = 2.0
_MOST_MOVED = 1.5
"""A fault moves at most this many times the traffic that it was seen to displace."""


def mostly(nodes: Sequence[int], among: Iterable[int]) -> bool:
    return 2 * len(set(nodes).intersection(among)) >= len(nodes)


def began_together(finding: Finding, tick: int, moment: float) -> bool:
    return abs(tick - finding.span - moment) <= max(finding.blur, finding.span / 2)


def explanation(finding: Finding, tick: int, cases: Sequence[Case], network: Network) -> Case | None:
    """The most specific case of which this finding, made at `tick`, is a part, an effect or the recovery."""
    adjacent = {*finding.reach, *network.around(np.array(finding.nodes)).tolist()}
    for case in sorted(cases, key=lambda it: it.claim):
        if case.first.site:
            explains = _fault_explains(case, finding, tick, adjacent)
        elif finding.site:
            explains = _congests(case, finding, tick) and case.first.kind in ("surge", "split")
        else:
            explains = _pattern_explains(case, finding, tick, adjacent)
        if explains:
            return case
    return None


def _fault_explains(case: Case, finding: Finding, tick: int, adjacent: set[int]) -> bool:
    """For a fault of a circuit. It moves traffic when it comes and when it goes, and not in between."""
    cause, is_open = case.first, case.ended > tick
    timely = any(began_together(finding, tick, moment) for moment in (case.onset, case.stirred))
    touches, near = not set(finding.nodes).isdisjoint(case.nodes), not adjacent.isdisjoint(case.nodes)
    here = is_open and not set(finding.at).isdisjoint(cause.at)
    if finding.claim == Claim.DOWN:
        # A standby falls idle when the link that it stood in for is back.
        relieved = (cause.undoing or case.stirred > case.fired + 1) and set(finding.site) <= set(case.nodes) - set(
            cause.site
        )
        part = is_open and set(cause.at) <= set(finding.at) and (timely or len(cause.at) == 1) and not cause.undoing
        return cause.claim == Claim.DOWN and (
            part
            or (timely and relieved and began_together(finding, tick, max(case.stirred, case.onset * cause.undoing)))
        )
    if finding.claim == Claim.LOSS:
        return is_open and (
            (cause.claim == Claim.LOSS and set(cause.at) == set(finding.at))
            or (cause.claim == Claim.DOWN and here and timely)
        )
    if finding.claim == Claim.ERRORS:
        same_place = is_open and (set(finding.at) <= set(cause.at) or set(cause.at) <= set(finding.at))
        return (same_place and (cause.claim < Claim.ERRORS or timely)) or _congests(case, finding, tick)
    if finding.claim == Claim.DRAIN:
        return cause.claim == Claim.DOWN and timely and touches
    if not cause.amount:
        return is_open and touches and finding.claim > Claim.LEVEL
    if finding.claim == Claim.SPLIT:
        return timely and (near or here)
    if finding.claim == Claim.LEVEL:
        within = finding.amount <= _MOST_MOVED * cause.amount
        if finding.kind == "drop" and cause.claim < Claim.SPLIT:
            return timely and (within or touches or finding.widespread)
        return timely and within and not finding.fresh
    return timely or (is_open and near)


def _congests(case: Case, finding: Finding, tick: int) -> bool:
    """Whether these are discards on a link onto which the case has put traffic."""
    loaded = set(case.nodes) - set(case.first.site)
    return finding.congestion and case.ended > tick and not loaded.isdisjoint(finding.site)


def _pattern_explains(case: Case, finding: Finding, tick: int, adjacent: set[int]) -> bool:
    """For a change of level or of correlation."""
    touches = not {*finding.nodes, *finding.reach}.isdisjoint(case.nodes)
    together = began_together(finding, tick, case.onset)
    spreading = len(finding.nodes) <= len(case.nodes) or finding.claim == case.claim == Claim.LEVEL
    near = case.first.widespread or (spreading and not adjacent.isdisjoint(case.nodes))
    if case.ended <= tick:
        # Around an incident, nodes that it moved too little to notice may be noticed as they move back.
        recovering = case.claim <= finding.claim <= Claim.LEVEL and began_together(finding, tick, case.ended)
        back = finding.kind != case.first.kind and not mostly(finding.nodes, case.nodes)
        slight = all(change.size < case.size * _SLIGHT for change in finding.changes)
        return recovering and (back or slight) and near
    if finding.claim < case.claim:
        # It says more than the alarm did, so it is news, unless it only restates what the alarm has named.
        restates = finding.claim >= Claim.CORRELATION or (finding.claim == Claim.LEVEL and together)
        return (restates and mostly(finding.nodes, case.nodes)) or (touches and not finding.clear)
    return touches or (together and (near or _is_moved(case.first, finding)))


def _is_moved(first: Finding, second: Finding) -> bool:
    """Whether one is traffic that has gone, and the other about as much that has come."""
    amounts = sorted((first.amount, second.amount))
    return {first.kind, second.kind} == {"surge", "drop"} and 0 < amounts[1] <= _MOVED_ALIKE * amounts[0]
