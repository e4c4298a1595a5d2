"""Sentences about traffic, and a change of level retold in routers."""

import numpy as np
from msgspec.structs import replace

from topowatch.baseline.ports import IN, OUT
from topowatch.contract.finding import Finding
from topowatch.numerics.arrays import Ints
from topowatch.traffic.movement import Movement
from topowatch.traffic.routes import detour, is_fresh, routers_on, trace
from topowatch.wording import amount, from_to, listed

_BALANCED = 0.6
"""What one way out of a router has gained, others must have lost by this share, for it to be a change of split."""
_MOSTLY = 0.5
"""A route tells a change if it holds this share of the directions that changed by as much."""
_LOST = 0.2
"""Traffic of which less than this share has turned up anywhere is lost."""


def how_full(movement: Movement, nodes: Ints) -> str:
    """The end of a sentence."""
    share, port = movement.fullest(nodes), movement.discarding(nodes)
    full = f", now at {share:.0%} of capacity" if share == share else ""
    return full + (f"; {movement.cabling.ports[port]} discards packets" if port is not None else "")


def where_it_went(movement: Movement, node: int, displaced: float, moved: Ints, unit: str) -> tuple[str, bool]:
    """A sentence on the traffic of a direction that has failed, and whether some of it is being lost."""
    its, rises = f"Its {amount(displaced, unit)}", moved[movement.change[moved] > _LOST * displaced]
    route = detour(movement, node, displaced)
    if not route and not len(rises):
        cabling, change = movement.cabling, movement.change
        beside = [(ends == ends[node]) & (np.arange(len(ends)) != node) for ends in (cabling.sender, cabling.receiver)]
        # The rest of its own bundle counts too.
        spread = max(change[links].sum() for links in beside) + max(displaced + change[node], 0)
        lost = spread < _LOST * displaced
        return f"{its} {'has not turned up on any other link' if lost else 'spread over other links'}.", bool(lost)
    route = route or trace(movement, int(rises[movement.change[rises].argmax()]))
    names, nodes = "→".join(routers_on(movement, route)), np.array(route)
    verb = "moved to" if movement.change[nodes].min() > _MOSTLY * displaced else "moved in part to"
    return f"{its} {verb} {names}{how_full(movement, nodes)}.", movement.discarding(nodes) is not None


def retell(finding: Finding, movement: Movement, unit: str) -> Finding:
    """A change of level on links as a flow with a route, as a router's changed split, or as one of many links."""
    cabling, sign = movement.cabling, 1 if finding.kind == "surge" else -1
    node = next((it for it in finding.nodes if sign * movement.change[it] > 0), finding.nodes[0])
    route = trace(movement, node)
    nodes, size = np.array(route), abs(float(np.median(movement.change[route])))
    alike = np.flatnonzero((sign * movement.change > size / 2) & movement.plain)
    if finding.widespread and len(route) < _MOSTLY * len(np.intersect1d(alike, finding.nodes)):
        return _everywhere(finding, movement, sign, unit)
    routers = routers_on(movement, route)
    finding = replace(
        finding,
        at=tuple(routers),
        nodes=tuple(dict.fromkeys([*route, *finding.nodes])),
        ports=tuple(cabling.ports[port] for it in route for port in cabling.ports_of(it)),
        amount=size,
        fresh=is_fresh(movement, route),
    )
    first, last = int(cabling.sender[route[0]]), int(cabling.receiver[route[-1]])
    ends = movement.edge_port(first, IN, sign * size or 1), movement.edge_port(last, OUT, sign * size or 1)
    others = np.flatnonzero((cabling.sender == first) & (sign * movement.change < 0) & movement.plain)
    if ends == (None, None) and _BALANCED < abs(movement.change[others].sum()) / (size or np.inf) < 1 / _BALANCED:
        other = trace(movement, int(others[np.abs(movement.change[others]).argmax()]))
        return _resplit(finding, movement, *((other, route) if sign > 0 else (route, other)), unit)
    start, stop = (
        router if port is None else cabling.ports[port]
        for router, port in zip((routers[0], routers[-1]), ends, strict=True)
    )
    through = f", through {listed(routers[1:-1])}" if len(routers) > 2 else ""
    how_much = amount(size, unit)
    if sign < 0:
        return replace(
            finding, summary=f"Traffic from {start} to {stop}{through}{',' * bool(through)} fell by {how_much}."
        )
    return replace(
        finding,
        severity="warning" if movement.discarding(nodes) is None else "critical",
        summary=f"{how_much} of new traffic enters at {start} and leaves at {stop}{through}"
        f"{how_full(movement, nodes)}.",
    )


def _resplit(finding: Finding, movement: Movement, old: list[int], new: list[int], unit: str) -> Finding:
    was, now = ("→".join(routers_on(movement, route)) for route in (old, new))
    router, full = movement.cabling.between(new[0])[0], how_full(movement, np.array(new))
    return replace(
        finding,
        kind="split",
        at=(router,),
        nodes=tuple(dict.fromkeys([*new, *old, *finding.nodes])),
        summary=f"{router} moved {amount(finding.amount, unit)} from {was} to {now}{full}.",
    )


def _everywhere(finding: Finding, movement: Movement, sign: int, unit: str) -> Finding:
    cabling, known = movement.cabling, ~np.isnan(movement.before + movement.now)
    changed = np.flatnonzero(movement.plain & (sign * movement.change > 0))
    before, now = float(movement.before[known].sum()), float(movement.now[known].sum())
    felt = np.bincount(
        np.append(cabling.sender[changed], cabling.receiver[changed]), np.tile(sign * movement.change[changed], 2)
    )
    routers = tuple(cabling.routers[router] for router in np.argsort(-felt, kind="stable")[:3] if felt[router])
    return replace(
        finding,
        at=routers,
        amount=abs(now - before),
        severity="critical" if now < (1 - _LOST / 2) * before else "warning",
        summary=f"Traffic {'rose' if sign > 0 else 'fell'} on {len(changed):,} of {known.sum():,} links at once, most "
        f"around {listed(routers)}. All links together went {from_to(before, now, unit)}.",
    )
