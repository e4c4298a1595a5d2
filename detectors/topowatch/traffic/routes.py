"""Follows a change along the direction of traffic. One flow adds the same amount to every hop of its route."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order, connected_components

from topowatch.baseline.ports import IN, OUT
from topowatch.numerics.arrays import Ints
from topowatch.traffic.movement import Movement

_SAME_FLOW = 0.5
"""A hop that has changed by this share of a flow carries it. Half, since equal routes may share it."""
_LONGEST = 32
_MOST_MOVED = 1.5
"""A rise of more than this many times the traffic that a fault displaced is not its detour."""
_LEAST_DETOUR = 0.2
"""The share of the displaced traffic that a route must have taken up, in order to be named."""


def trace(movement: Movement, node: int) -> list[int]:
    """The directions, in order, that have changed by about as much as this one, from ingress to egress."""
    cabling, route, size = movement.cabling, [node], float(movement.change[node])
    if not size:
        return route
    shares = movement.change / size
    # A noisy link needs more to count, up to all of the flow.
    carries = shares > np.clip(movement.noise / abs(size), _SAME_FLOW, 1)
    for near, far, way, end in ((cabling.sender, cabling.receiver, OUT, -1), (cabling.receiver, cabling.sender, IN, 0)):
        while len(route) < _LONGEST:
            router = int(far[route[end]])
            passed = np.append(cabling.sender[route], cabling.receiver[route])
            onward = np.flatnonzero(carries & (near == router) & ~np.isin(far, passed))
            if not len(onward) or movement.edge_port(router, way, size) is not None:
                break
            route.insert(len(route) if end else 0, int(onward[np.abs(np.log(shares[onward])).argmin()]))
    return route


def routers_on(movement: Movement, route: list[int]) -> list[str]:
    cabling = movement.cabling
    return [cabling.between(route[0])[0], *(cabling.between(node)[1] for node in route)]


def detour(movement: Movement, node: int, displaced: float) -> list[int]:
    """The route between a direction's two routers whose smallest rise is largest, if that is worth naming."""
    cabling, count = movement.cabling, len(movement.cabling.routers)
    start, goal = int(cabling.sender[node]), int(cabling.receiver[node])
    for share in (0.8, 0.4, _LEAST_DETOUR):
        risen = np.flatnonzero((movement.change > share * displaced) & (np.arange(len(movement.change)) != node))
        hops = coo_array((risen + 1, (cabling.sender[risen], cabling.receiver[risen])), (count, count)).tocsr()
        came_from, route, router = breadth_first_order(hops, start)[1], list[int](), goal
        while came_from[router] >= 0:
            route.insert(0, int(hops[came_from[router], router]) - 1)
            router = came_from[router]
        if route:
            return route
    return []


def aftermath(movement: Movement, site: Ints, displaced: float) -> Ints:
    """The directions that a fault at `site` has plainly moved: joined to it by others that moved, and no new flow."""
    cabling, change, count = movement.cabling, movement.change, len(movement.cabling.routers)
    moved = movement.plain & (change < _MOST_MOVED * displaced)
    for node in np.argsort(-change * moved, kind="stable")[:4].tolist():
        if moved[node] and change[node] > 0 and is_fresh(movement, route := trace(movement, node)):
            moved[route] = False
    moved[site] = True
    links = coo_array((np.ones(moved.sum()), (cabling.sender[moved], cabling.receiver[moved])), (count, count))
    places = connected_components(links, directed=False)[1][cabling.sender]
    return np.flatnonzero(moved & np.isin(places, places[site]))


def is_fresh(movement: Movement, route: list[int]) -> bool:
    """Whether a rise comes from outside the network, and leaves it again, as far as the ports there tell."""
    cabling, size = movement.cabling, float(np.median(movement.change[route]))
    first, last = int(cabling.sender[route[0]]), int(cabling.receiver[route[-1]])
    enters, leaves = movement.edge_port(first, IN, size), movement.edge_port(last, OUT, size)
    return size > 0 and (enters is not None or leaves is not None)
