"""From the node or path that passed a test to the whole place that has moved, in the signal's own units."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from topowatch.baseline.frame import Frame
from topowatch.baseline.timing import RECENT
from topowatch.contract.finding import Change, Claim, Finding
from topowatch.graph.network import Network
from topowatch.numerics.arrays import Bools, Floats, Ints
from topowatch.numerics.gaps import mean_of, median_of
from topowatch.shift.layout import KNEE, LONG
from topowatch.shift.levels import Levels
from topowatch.wording import from_to

_DRAWN_IN = 2.3
"""A neighbour that scores this much, the same way, belongs to the change: noise does in one case of a hundred."""
_PLAIN = 3
"""A node with this many times an unusual score has changed beyond doubt, wherever it is."""
_MANY_PLACES = 4
"""Changes that begin at once in this many separate places have one cause."""
_FEWEST_FOR_ALL = 12
"""On fewer nodes than this, their median says nothing about a change of them all."""
_MOST_CHANGES = 32
_MOST_LINKS = 100
_BEFORE = 8
"""The ticks before the onset that give the level before."""
BLUR = 12
"""Ticks. A change may take this long to reach all of its nodes."""


class Seed(NamedTuple):
    """What passed a test, over a window of so many ticks."""

    nodes: Ints
    scores: Floats
    sign: float
    window: int
    score: float
    evidence: float
    clear: bool
    caveat: str = ""


def describe(seed: Seed, levels: Levels, frame: Frame, network: Network, hidden: Floats, unit: str) -> Finding:
    span = _span(frame, seed, levels)
    scores = seed.sign * levels.since(frame, span)
    scores[seed.nodes] = np.maximum(scores[seed.nodes], seed.scores)
    moved, widespread = _moved(seed, scores, hidden == 0, levels.unusual, network)
    nodes = np.flatnonzero(moved & (hidden == 0))
    nodes = nodes[np.argsort(-np.abs(scores[nodes]), kind="stable")]

    changes = measure_changes(frame, nodes[:_MOST_CHANGES], span, levels.edge(seed.sign, nodes[:_MOST_CHANGES]))
    quiet = np.flatnonzero((np.abs(scores) < _DRAWN_IN) & (hidden == 0))
    inside = network.mask(nodes)
    links = np.flatnonzero(inside[network.first] & inside[network.second])[:_MOST_LINKS]
    lead = next((change for change in changes if seed.sign * (change.now - change.before) > 0), changes[0])
    along, against = nodes[scores[nodes] >= 0], nodes[scores[nodes] < 0]
    place = "one node" if len(seed.nodes) == 1 else f"a path of {len(seed.nodes)} nodes"
    return Finding(
        claim=Claim.LEVEL,
        kind="surge" if seed.sign > 0 else "drop",
        evidence=seed.evidence,
        score=seed.score,
        span=span,
        blur=BLUR + seed.window,
        nodes=tuple(nodes.tolist()),
        links=tuple(zip(network.first[links].tolist(), network.second[links].tolist(), strict=True)),
        reach=tuple(np.flatnonzero(moved & (hidden != 0)).tolist()),
        widespread=widespread,
        clear=seed.clear,
        changes=changes,
        controls=controls_among(frame, quiet, span),
        sharpness=float(np.abs(scores[nodes]).max()),
        observed=lead.now,
        usual=lead.before,
        summary=summarise(network, along, against, lead, unit),
        detail=f"Level of {place}, held over {seed.window} ticks{seed.caveat}.",
    )


def set_in(finding: Finding, scores: Floats, sharpest: int, unusual: float, network: Network) -> Finding:
    """A finding in its first ticks, as sharp as it has grown and with the nodes that it has drawn in.

    Those may never reach a threshold, and must not be learned from all the same.
    """
    sharpness = abs(float(scores[sharpest]))
    drawn_in = _joined_to(np.array(finding.nodes), np.abs(scores) > 2 * unusual, network)[0]
    nodes = tuple(dict.fromkeys([*finding.nodes, *np.flatnonzero(drawn_in).tolist()]))
    growth = max(sharpness / finding.sharpness, 1) if finding.sharpness else 1
    # Evidence is the square of a score, and so its chart grows as the change does.
    return replace(finding, nodes=nodes, sharpness=growth * finding.sharpness, score=growth**0.5 * finding.score)


def _joined_to(nodes: Ints, moved: Bools, network: Network) -> tuple[Bools, Ints]:
    """The moved nodes that a chain of such nodes joins to these; and a label for each node's connected place."""
    joined = moved | network.mask(nodes)
    kept = joined[network.first] & joined[network.second]
    links = coo_array((np.ones(kept.sum()), (network.first[kept], network.second[kept])), (network.size,) * 2)
    places = connected_components(links, directed=False)[1]
    return moved & np.isin(places, places[nodes]), places


def _moved(seed: Seed, scores: Floats, visible: Bools, unusual: float, network: Network) -> tuple[Bools, bool]:
    """The nodes that belong to the change, and whether it is all over the network."""
    strength, others = float(np.median(scores[seed.nodes])), scores[visible]
    if len(others) >= _FEWEST_FOR_ALL and np.median(others) > max(1, strength / 3):
        return (scores > 0) | (scores < -KNEE) | network.mask(seed.nodes), True
    # Next to a large change a small one is likelier to be chance, and traffic that leaves one node goes to others.
    gate = np.clip(strength / 4, _DRAWN_IN, 2 * unusual)
    moved = (scores > gate) | (scores < -max(gate, unusual))
    moved[seed.nodes[scores[seed.nodes] >= min(strength / 4, strength, KNEE)]] = True
    here, places = _joined_to(seed.nodes, moved, network)
    plain = np.unique(places[visible & (np.abs(scores) > max(_PLAIN * unusual, gate))])
    widespread = len(plain) >= _MANY_PLACES
    return here | (moved & np.isin(places, plain) & widespread), widespread


def _span(frame: Frame, seed: Seed, levels: Levels) -> int:
    """The ticks since the likeliest onset."""
    ticks = min(seed.window + LONG, RECENT - _BEFORE)
    offsets = seed.sign * (frame.recent(seed.nodes, ticks)[::-1] - levels.edge(seed.sign, seed.nodes))
    shares = np.nan_to_num(
        mean_of((offsets / np.fmax(np.abs(median_of(offsets[: seed.window])), 1e-200)).T.clip(-2, 2))
    )
    return int(np.argmax((shares - 0.5).cumsum()[1:])) + 2


def measure_changes(frame: Frame, nodes: Ints, span: int, usual: Floats) -> tuple[Change, ...]:
    """The levels before the last `span` ticks and in them, largest change first. `usual` stands in after a gap."""
    values = frame.recent(nodes, span + _BEFORE)
    before, now = median_of(values[:_BEFORE]), median_of(values[_BEFORE:])
    before = np.where(before == before, before, usual)
    changes = map(Change, nodes.tolist(), before.tolist(), np.where(now == now, now, before).tolist())
    return tuple(sorted(changes, key=lambda change: -change.size))


def controls_among(frame: Frame, nodes: Ints, span: int) -> tuple[Change, ...]:
    """Some of these nodes, evenly spread, that carry a load well above their noise."""
    nodes = nodes[:: len(nodes) // _MOST_CHANGES + 1]
    levels = median_of(frame.recent(nodes, span + _BEFORE)[:_BEFORE])
    loaded = levels > KNEE * frame.baseline.swing[nodes]
    return tuple(map(Change, nodes[loaded].tolist(), levels[loaded].tolist(), levels[loaded].tolist()))


def summarise(network: Network, along: Ints, against: Ints, lead: Change, unit: str) -> str:
    """`along` are the nodes that moved the way of the `lead`."""
    moved, opposite = ("rose", "fell") if lead.now > lead.before else ("fell", "rose")
    size = from_to(lead.before, lead.now, unit)
    if len(along) <= 1:
        story = f"{network.nodes[lead.node]} {moved} {size}."
    else:
        story = f"{_some(network, along)} {moved} together, {network.nodes[lead.node]} {size}."
    return story + (f" At the same time {_some(network, against)} {opposite}." if len(against) else "")


def _some(network: Network, nodes: Ints) -> str:
    if len(nodes) == network.size > _FEWEST_FOR_ALL:
        return f"All {network.size:,} nodes"
    return network.names(sorted(nodes.tolist())) if len(nodes) <= 6 else f"{len(nodes):,} of {network.size:,} nodes"
