"""Whether a change of level still lasts.

It is measured as a share of itself: 1 where it was found, and 0 where the nodes would be without it. Loads drift
while an incident lasts, so that is their old level moved as the rest of the network has moved since.
"""

import numpy as np
from msgspec.structs import replace

from topowatch.baseline.frame import Frame
from topowatch.contract.finding import Change, Finding, Sighting
from topowatch.numerics.arrays import Floats, Ints
from topowatch.numerics.gaps import mean_of, median_of
from topowatch.shift.levels import Levels

_CALM = 6
"""The ticks for which the nodes must be steady before the change has ended."""
_EARLIER = slice(-_CALM - 6, -_CALM - 2)
"""The ticks before those, less two in which a step back may have been under way."""
_LEFT = 1 / 3
"""With less than this share left, the change has ended."""
_GROWN = 1.5
"""From this share on, the change is measured anew."""
_NEAR = 2
"""A load can come back this many times as far as it fell, if its cycle has moved on meanwhile."""
_NOISE = 4
"""In standard deviations."""
_UNSTEADY = 0.25
"""Values that spread over less than this share of the change are steady, whatever the noise."""
_RESTLESS_TICKS, _RESTLESS = 19, 0.1
"""Nodes that have been moving by this share of the change a tick are only passing through their usual level."""
_SETTLED = 0.02
"""A return that still gains this share of the change in three ticks is not complete."""
_MOST_DRIFT = 4
"""In wanders. A node that never strays far does not follow the network's cycle either."""
_SILENCE = 32
"""Ticks without a value after which there is no telling."""
_FEWEST_CONTROLS = 4


def follow(finding: Finding, window: int, levels: Levels, frame: Frame) -> Sighting:
    nodes = np.array([change.node for change in finding.changes])
    before, now = np.array([(change.before, change.now) for change in finding.changes]).T
    values, sizes = frame.recent(nodes, _SILENCE), now - before
    if np.isnan(values).all():
        return Sighting(np.nan, False)
    # No node counts as more than so many times clearer than its noise, so that flat ones do not decide alone.
    noise = np.fmax(levels.step_sizes(nodes) * np.sqrt(np.pi) / 2, np.abs(sizes) / 100) + 1e-300
    without = before + _drift(finding, before, nodes, frame)
    weights = np.where(values == values, np.square(sizes / noise), 0)
    total = np.where(weights.any(axis=1), weights.sum(axis=1), np.nan)
    shares = np.nansum((values - without) * (sizes / noise / noise), axis=1) / total
    calm, spread = shares[-_CALM:], float(np.square(sizes / noise).sum() + 1e-300) ** -0.5
    if np.count_nonzero(calm == calm) < _CALM // 2:
        return Sighting(finding.score, True)

    share, earlier = float(mean_of(shares[-max(window, _CALM) :])), shares[_EARLIER]
    lasting = Sighting(finding.score * min(abs(share), 1), True)
    step, steady = float(mean_of(calm) - median_of(earlier)), _steady(calm, spread)
    if share > _GROWN + _NOISE * spread / np.sqrt(_CALM) and (calm > 1).all():
        grown = map(Change, nodes.tolist(), before.tolist(), (before + median_of(values[-_CALM:]) - without).tolist())
        return lasting._replace(revised=replace(finding, changes=tuple(it for it in grown if it.size == it.size)))
    stepped_back = _steady(earlier, spread) and abs(step + 1) < _LEFT and spread < _LEFT / _NOISE
    settled = not abs(mean_of(calm[: _CALM // 2]) - mean_of(calm[_CALM // 2 :])) > max(_NOISE * spread, _SETTLED)
    restless = float(median_of(np.abs(np.diff(shares[-_RESTLESS_TICKS:])))) > max(2 * spread, _RESTLESS)
    if steady and settled and not restless and (stepped_back or abs(share) < _LEFT):
        left = median_of(values[-_CALM:]) - (median_of(values[_EARLIER]) - sizes if stepped_back else without)
        gains = levels.gains(1, sizes > 0, nodes)
        behind = (left / np.where(sizes, sizes, np.inf) > 1 - _LEFT) & ~(np.abs(left) * gains < _NOISE + 1)
        major = ~(np.abs(sizes) * gains < _LEFT * np.max(np.abs(sizes) * gains))
        return lasting._replace(lasts=bool((behind & major).any()))
    return lasting


def _steady(shares: Floats, spread: float) -> bool:
    present = shares[shares == shares]
    return len(present) > 1 and bool(np.ptp(present) < max(_UNSTEADY, (_NOISE + 1) * spread))


def _drift(finding: Finding, before: Floats, nodes: Ints, frame: Frame) -> Floats:
    """How far the nodes would have moved by themselves."""
    controls = np.array([control.node for control in finding.controls], np.intp)
    befores = np.array([control.before for control in finding.controls], float)
    growth: Floats = median_of(frame.recent(controls, _CALM)) / befores
    if np.count_nonzero(growth == growth) < _FEWEST_CONTROLS:
        return np.zeros(len(nodes))
    most = _MOST_DRIFT * frame.baseline.wander[nodes]
    drift: Floats = np.clip(before * (float(median_of(growth)) - 1), -most, most)
    return drift


def is_return(finding: Finding, node: int, frame: Frame) -> bool:
    """Whether a node is now near its level before the change, for the size of that change."""
    now = median_of(frame.recent(np.array([node]), _CALM // 2))[0]
    return any(it.node == node and abs(now - it.before) < _NEAR * it.size for it in finding.changes)
