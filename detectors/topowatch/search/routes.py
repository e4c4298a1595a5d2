"""The paths that an operator has listed, at the Bonferroni price of those alone."""

from math import inf, log, nan

import numpy as np

from topowatch.graph.network import Network
from topowatch.numerics.arrays import Floats, Ints
from topowatch.numerics.kernels import kernel
from topowatch.search.classes import PathClass, Stretch
from topowatch.search.tails import Tail, tail_at


@kernel
def _best_route(
    offsets: Ints, links: Ints, scores: Floats, sign: float, table: Floats, step: float
) -> tuple[float, int]:
    best, chosen = -inf, -1
    for route in range(len(offsets) - 1):
        total, length = 0.0, 0
        for place in range(offsets[route], offsets[route + 1]):
            score = sign * scores[links[place]]
            if score == score:
                total, length = total + score, length + 1
        evidence = tail_at(table, step, length, total)
        if length and evidence > best:
            best, chosen = evidence, route
    return best, chosen


class Routes(PathClass):
    """Each route is tested whole, on those of its links that have a score. With `parts`, so is each part of it."""

    def __init__(self, network: Network, routes: list[Ints], parts: bool) -> None:
        self.network, self.longest, self._routes = network, max(map(len, routes)), routes
        members = [tuple(route.tolist()) for route in routes]
        if parts:
            members = [route[a:b] for route in members for b in range(len(route) + 1) for a in range(b - 1)]
        self._members = dict.fromkeys(min(member, member[::-1]) for member in members)
        self._hops = np.array([member[at : at + 2] for member in self._members for at in range(len(member) - 1)])
        self._links, self._offsets = network.links(self._hops), np.cumsum([0, *(len(m) - 1 for m in self._members)])
        self._chosen = -1

    def evidence(self, scores: Floats, sign: float, tail: Tail) -> float:
        best, self._chosen = _best_route(self._offsets, self._links, scores, sign, *tail)
        return max(best, 0.0) - self.log_size() if self._chosen >= 0 else nan

    def _last_hops(self, scores: Floats) -> Ints:
        places = slice(*self._offsets[self._chosen : self._chosen + 2]) if self._chosen >= 0 else slice(0)
        hops: Ints = self._hops[places][~np.isnan(scores[self._links[places]])]
        return hops

    def log_size(self) -> float:
        return log(len(self._members))

    def stretches(self, path: Ints) -> list[Stretch]:
        nodes = tuple(path.tolist())
        return [
            Stretch(start, stop, self.log_size())
            for stop in range(len(nodes))
            for start in range(stop)
            if min(part := nodes[start : stop + 1], part[::-1]) in self._members
        ]

    def sample(self, nodes: int, count: int, rng: np.random.Generator) -> Ints:
        fitting = np.array([route for route in self._routes if len(route) == nodes], np.int32).reshape(-1, nodes)
        return rng.choice(fitting, count) if len(fitting) else fitting
