"""Which incident a finding belongs to. Only what findings claim counts here, never which detector made them."""

from collections.abc import Iterable, Sequence

import numpy as np

from topowatch.alarms.case import Case
from topowatch.contract.finding import Claim, Finding
from topowatch.graph.network import Network

_SLIGHT = 1 / 3
"""A change of less than this share of an incident, as it ends, is the last of its return."""


def mostly(nodes: Sequence[int], among: Iterable[int]) -> bool:
    return 2 * len(set(nodes).intersection(among)) >= len(nodes)


def began_together(finding: Finding, tick: int, moment: float) -> bool:
    return abs(tick - finding.span - moment) <= max(finding.blur, finding.span / 2)


def explanation(finding: Finding, tick: int, cases: Sequence[Case], network: Network) -> Case | None:
    """The case of which this finding is a part, an effect or the recovery."""
    touched = {*finding.nodes, *finding.reach}
    adjacent = touched.union(network.around(np.array(finding.nodes)).tolist())
    for case in cases:
        together = began_together(finding, tick, case.onset)
        if case.ended <= tick:
            # Around an incident, nodes that it moved too little to notice may be noticed as they move back.
            recovering = case.claim <= finding.claim <= Claim.LEVEL and began_together(finding, tick, case.ended)
            back = finding.kind != case.first.kind and not mostly(finding.nodes, case.nodes)
            slight = all(change.size < case.size * _SLIGHT for change in finding.changes)
            if recovering and (back or slight) and _near(case, finding, adjacent):
                return case
        elif finding.claim < case.claim:
            # It says more than the alarm did, so it is news, unless it only restates what the alarm has named.
            restates = finding.claim >= Claim.CORRELATION or (finding.claim == Claim.LEVEL and together)
            if restates and mostly(finding.nodes, case.nodes):
                return case
            if not finding.clear and not touched.isdisjoint(case.nodes):
                return case
        elif not touched.isdisjoint(case.nodes) or (together and _near(case, finding, adjacent)):
            return case
    return None


def _near(case: Case, finding: Finding, adjacent: set[int]) -> bool:
    """Whether a finding that came at the right time is placed as a side effect would be."""
    spreading = len(finding.nodes) <= len(case.nodes) or finding.claim == case.claim == Claim.LEVEL
    return case.first.widespread or (spreading and not adjacent.isdisjoint(case.nodes))
