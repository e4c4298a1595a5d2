"""All self-avoiding paths of a graph, or those from given nodes."""

from math import inf, log, nan

import numpy as np
from scipy.special import logsumexp

from topowatch.graph.network import Network
from topowatch.numerics.arrays import Floats, Ints
from topowatch.search.classes import PathClass, Stretch, hops_of
from topowatch.search.growth import HUB, Effort, Terrain, search
from topowatch.search.lookahead import NO_LOOKAHEAD, look_ahead
from topowatch.search.options import PathOptions
from topowatch.search.tails import Tail

_WIDEST = 1 << 16
_EXACT_WIDTHS = (1 << 8, 1 << 12, _WIDEST)
_NO_BAR = -1e4


class Walks(PathClass):
    """Every self-avoiding path of `shortest` to `longest` nodes, from anywhere or from `starts`.

    A path weighs 1 / (first links x the product of (degree - 1) over its inner nodes). With a path and its reverse
    counted once, those weights add up to at most 1 for each length, and a hub raises the price of its own paths only.
    With `equal`, all paths weigh the same, as in the paper. `graded` scores are continuous, and a strong path is
    expected to have one link that stands out by itself.
    """

    def __init__(self, network: Network, options: PathOptions, graded: bool, equal: bool = False) -> None:
        self.network, self.longest = network, max(min(options.longest, network.size), options.shortest)
        self._fewest, self._exact, self._factor = options.shortest - 1, options.exact or equal, options.effort
        self._starts, self._everywhere = options.start_numbers(network), np.arange(network.size, dtype=np.int32)
        links = max(len(network.keys), 1)
        first_links = int(network.degree[self._starts].sum()) if len(self._starts) else links
        self._costs = np.zeros(network.size) if equal else np.log(np.maximum(network.degree - 1.0, 1))
        self._price = self.log_size() if equal else log(first_links * (self.longest - self._fewest))

        hubs = network.degree > HUB
        # Each node's first slot and its number among the hubs; the last row closes both columns.
        nodes = np.column_stack([network.offsets, [*np.where(hubs, hubs.cumsum() - 1, -1), hubs.sum()]])
        slots, ends = np.stack([network.neighbours, network.slot_links]), np.stack([network.first, network.second])
        self._terrain = Terrain(nodes.astype(np.int32), slots, ends, self._costs)
        self._path, self._size = np.empty(self.longest, np.int32), 0
        self._from_any_link = not graded and not len(self._starts)

        if len(self._starts):
            # The first links are given, however weak, so paths compete with each other and not with a bar.
            width = min(first_links, _WIDEST) + 128
            effort = Effort(_NO_BAR, 0.0, width, first_links + HUB * self.longest * width)
        elif graded:
            # Under the null, at most this many paths of each length are expected above the bar.
            survivors, span = max(16, links // 500), max(self.longest, 12)
            width = 3 * survivors
            effort = Effort(max(log(links / survivors), 0.75), 3 / span, width, 2 * HUB * span * width)
        else:
            # A path whose first part has no evidence of its own is no better than the rest of it. The bar rises at
            # a third of the pace that the longest path needs just to pay its price.
            width = min(links, 2 * _WIDEST) + 256
            effort = Effort(
                0.0, self._price / (3 * max(self.longest, 12)), width, 2 * links + self.longest * (4 * width + 64 * HUB)
            )
        self._effort = self._scaled(effort)

    def _scaled(self, effort: Effort) -> Effort:
        return effort._replace(width=int(effort.width * self._factor) + 1, steps=int(effort.steps * self._factor))

    def evidence(self, scores: Floats, sign: float, tail: Tail) -> float:
        roots = self._starts
        if self._from_any_link:
            roots = np.flatnonzero(self.network.mask(self._terrain.ends[:, sign * scores > 0])).astype(np.int32)
        best, self._size, self.capped = search(
            *self._terrain,
            scores,
            sign,
            tail.table,
            tail.step,
            roots,
            NO_LOOKAHEAD,
            self._fewest,
            *self._effort,
            self._path,
        )
        if self._exact:
            best = self._prove(scores, sign, tail, best if self._size else _NO_BAR)
        if self._size:
            return best - self._price
        usable = scores[self.network.slot_links[self.network.slots(self._starts)]] if len(self._starts) else scores
        return nan if np.isnan(usable).all() else min(max(best, 0.0) - self._price, 0.0)

    def _prove(self, scores: Floats, sign: float, tail: Tail, best: float) -> float:
        """Search again, ever wider, until nothing that was left out could beat the best path."""
        network, roots = self.network, self._starts if len(self._starts) else self._everywhere
        graph = (network.offsets, network.neighbours, network.slot_links)
        ahead = look_ahead(*graph, self._costs, scores, sign, self.longest)
        for width in _EXACT_WIDTHS:
            effort = self._scaled(Effort(best, 0.0, width, len(network.neighbours) + 64 * width))
            best, size, self.capped = search(
                *self._terrain, scores, sign, tail.table, tail.step, roots, ahead, self._fewest, *effort, self._path
            )
            self._size = size or self._size
            if not self.capped:
                break
        return best

    def _last_hops(self, scores: Floats) -> Ints:
        return hops_of(self._path[: self._size])

    def log_size(self) -> float:
        """Counts the walks that never turn straight back."""
        network, rooted = self.network, len(self._starts) > 0
        source = np.concatenate([network.first, network.second])
        target, links = np.roll(source, len(network.keys)), len(network.keys)
        walks = network.mask(self._starts)[source].astype(float) if rooted else np.full(2 * links, 0.5)
        logs, scale = [], 0.0
        for _length in range(1, self.longest):
            if (total := walks.sum()) <= 0:
                break
            scale, walks = scale + log(total), walks / total
            logs.append(scale)
            walks = np.maximum(np.bincount(target, walks, network.size)[source] - np.roll(walks, links), 0)
        return max(float(logsumexp([-inf, *logs[self._fewest - 1 :]])), 0.0)

    def stretches(self, path: Ints) -> list[Stretch]:
        paid = self._costs[path].cumsum().tolist()
        may_start = (np.isin(path, self._starts) | (len(self._starts) == 0)).tolist()
        return [
            Stretch(start, stop, self._price + paid[stop - 1] - paid[start])
            for start in range(len(path))
            for stop in range(start + self._fewest, min(start + self.longest, len(path)))
            if may_start[start] or may_start[stop]
        ]

    def sample(self, nodes: int, count: int, rng: np.random.Generator) -> Ints:
        """Each is a walk from a random start that takes a random unvisited neighbour at each step."""
        network = self.network
        origins = self._starts if len(self._starts) else self._everywhere
        origins, found = origins[network.degree[origins] > 0], np.empty((0, nodes), np.int32)
        for _attempt in range(8 if len(origins) else 0):
            paths = rng.choice(origins, (max(2 * count, 2048), 1))
            for _step in range(nodes - 1):
                steps, waiting = np.full(len(paths), -1, np.int32), np.arange(len(paths))
                for _draw in range(16):
                    ends = paths[waiting, -1]
                    drawn = network.neighbours[network.offsets[ends] + rng.integers(network.degree[ends])]
                    fresh = (paths[waiting] != drawn[:, None]).all(axis=1)
                    steps[waiting[fresh]], waiting = drawn[fresh], waiting[~fresh]
                paths = np.column_stack([paths, steps])[steps >= 0]
            if len(found := np.concatenate([found, paths])) >= count:
                break
        return found[:count]
