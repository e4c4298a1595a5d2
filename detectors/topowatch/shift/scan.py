"""The shift detector's tests: single nodes and paths, rises and falls, over 2 to 16 ticks."""

from typing import Literal, NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.special import log_ndtr, ndtri_exp

from topowatch.baseline.frame import Frame
from topowatch.contract.cover import Cover
from topowatch.contract.finding import Claim, Finding, Sighting
from topowatch.contract.scan import Scan, Test
from topowatch.graph.network import Network
from topowatch.numerics.arrays import Floats, Ints
from topowatch.numerics.gaps import median_of
from topowatch.numerics.kernels import kernel
from topowatch.numerics.saved import Saved, SavedArrays, prefixed
from topowatch.numerics.windows.layout import LARGE
from topowatch.search.classes import PathClass
from topowatch.search.routes import Routes
from topowatch.search.tails import normal_tail, tail_at
from topowatch.search.walks import Walks
from topowatch.shift.following import follow, is_return
from topowatch.shift.layout import COARSE, KNEE, LESSON, LONG, WINDOWS
from topowatch.shift.levels import Levels
from topowatch.shift.options import ShiftScan
from topowatch.shift.regions import Seed, describe, set_in
from topowatch.shift.scores import best_triple, link_scores, soften, softened
from topowatch.shift.steadiness import steadiness
from topowatch.traffic.movement import Movement
from topowatch.traffic.stories import retell

Place = Literal["nodes", "triples", "paths"]

_LEAST_MEMORY = 4096
"""A node's largest excursion is remembered for two budgets, and at least for this many ticks."""
_PLACES: tuple[tuple[tuple[Place, int], ...], ...] = (
    (("nodes", 0), ("nodes", 1), ("triples", 1), ("paths", 1)),
    (("nodes", 0), ("nodes", 1), ("triples", 0), ("paths", 1)),
)
"""For each time scale, what is tested over which of the `WINDOWS`."""
_NODES = {"nodes": 1, "triples": 3, "paths": 8}
"""How many nodes the evidence typically comes from."""
_REPEATS, _BRIEF_MEMORY = 2.5, 512
"""A node that has alarmed more often than this learns from its alarms. They fade over a budget, or, where tails are
light and so an alarm is hardly chance, over this many ticks."""
_OVERTAKEN = 2.5
"""A step that is this many times as sharp as an open change, in its place, is a new incident."""
_HALF_ENDS = 0.5
"""What a path's score lacks in variance, since its two ends count half."""


class _Look(NamedTuple):
    """What a test looks at."""

    levels: Levels
    window: int
    """An index into `WINDOWS`."""
    sign: float
    place: Place


@kernel
def _near_evidence(
    scores: Floats,
    largest: Floats,
    tests: Ints,
    offsets: Ints,
    neighbours: Ints,
    table: Floats,
    step: float,
    prices: Floats,
    least: float,
    evidence: Floats,
) -> None:
    """For single nodes and for triples. `tests` has a row for each, with test numbers as `largest` is laid out."""
    for row in range(len(largest)):
        size = largest[row]
        if tests[0, row] >= 0:
            evidence[tests[0, row]] = tail_at(table, step, 1, soften(size)) - prices[0] if size == size else np.nan
        if tests[1, row] >= 0 and size == size:
            size = best_triple(scores[row // 2], 1.0 - 2 * (row % 2), least, offsets, neighbours)[0]
            evidence[tests[1, row]] = 3 * tail_at(table, step, 1, soften(size)) - prices[1]


class LevelScan(Scan):
    name, claim = "levels", Claim.LEVEL
    cadence, reads_errors = 1, False

    def __init__(self, network: Network, options: ShiftScan, learned: bool, budget: float, unit: str) -> None:
        self._network, self._unit, self._learned, self._budget = network, unit, learned, budget
        triples = int(network.degree @ (network.degree - 1)) // 2
        self._prices = np.log([network.size, max(triples, 1)])
        self._least = float(np.float32(max(-ndtri_exp(-self._prices[1] / 3), 1)))
        """Three nodes in a row that score less are no evidence at all."""
        self._signs = options.signs
        routes = options.route_numbers(network)
        self._paths: PathClass = Routes(network, routes, False) if routes else Walks(network, options, graded=True)
        self._path_tail, self._node_tail = normal_tail(self._paths.longest, _HALF_ENDS), normal_tail(2)
        memory = max(2 * budget, _LEAST_MEMORY)
        self._scales = [Levels(network.size, ticks, learned, options.least_change, memory) for ticks in (1, COARSE)]
        self.fine = self._scales[0]
        self._looks = [
            _Look(levels, window, sign, place)
            for levels, places in zip(self._scales, _PLACES, strict=True)
            for place, window in places
            for sign in (1.0, -1.0)
            if {"nodes": True, "triples": triples and not routes, "paths": len(network.keys)}[place]
        ]
        self.tests = [self._test(look) for look in self._looks]
        self._near_tests = [self._numbers(levels, "nodes", "triples") for levels in self._scales]
        self._path_tests = [
            [*filter((-1).__ne__, self._numbers(levels, "paths")[0].tolist())] for levels in self._scales
        ]
        self._links, self._capped = np.empty(len(network.keys), np.float32), np.zeros(1, np.uint8)
        self._alarms = np.zeros((2, network.size))
        """Each node's count of alarms, and the tick as of which that holds."""
        self._clear, self._unseen = np.zeros(network.size, np.float32), np.full(len(self.tests), np.nan)

    def _test(self, look: _Look) -> Test:
        window, stride = WINDOWS[look.window] * look.levels.ticks, look.levels.ticks
        if look.place == "paths":
            # A search costs far more than a maximum, and single nodes show whatever is large at once.
            stride *= 2 if self._network.size <= LARGE else LONG
        name = f"{look.place} {window}{'+' if look.sign > 0 else '-'}"
        return Test(name, window, stride, 1 / len(self._looks), growth=KNEE**2 * _NODES[look.place])

    def _numbers(self, levels: Levels, *places: Place) -> Ints:
        """A row for each place, with the number of the test for each window and sign, or -1."""
        numbers = {look: number for number, look in enumerate(self._looks)}
        kinds = [(window, sign) for window in range(len(WINDOWS)) for sign in (1.0, -1.0)]
        return np.array([[numbers.get(_Look(levels, *kind, place), -1) for kind in kinds] for place in places])

    def _mask(self, cover: Cover, ticks: int, firm: bool) -> Floats:
        """NaN for the nodes that are covered, and 0 for the rest."""
        if not cover.regions or (covered := cover.within(ticks, firm)) is None:
            return self._clear
        mask = self._clear.copy()
        mask[covered[0]] = np.nan
        return mask

    def measure(self, frame: Frame, cover: Cover) -> Floats | None:
        tick, evidence, hidden = frame.tick, self._unseen.copy(), self._mask(cover, 1, firm=True)
        for levels, near_tests, path_tests in zip(self._scales, self._near_tests, self._path_tests, strict=True):
            if tick % levels.ticks:
                break
            levels.advance(frame, hidden)
            graph = self._network.offsets, self._network.neighbours
            _near_evidence(
                levels.scores, levels.largest, near_tests, *graph, *self._node_tail, self._prices, self._least, evidence
            )
            if path_tests and tick % self.tests[path_tests[0]].stride == 0:
                scores, capped = self._link_scores(levels.scores[-1], cover), False
                for test in path_tests:
                    evidence[test] = self._paths.evidence(scores, self._looks[test].sign, self._path_tail)
                    capped |= self._paths.capped
                self._capped[0] = capped
            if tick % (LESSON * levels.ticks) == 0:
                taught = (LESSON + LONG) * levels.ticks
                levels.learn(frame, self._mask(cover, taught, firm=True), self._mask(cover, taught, firm=False))
        return evidence

    @property
    def capped(self) -> bool:
        return bool(self._capped[0])

    def _link_scores(self, scores: Floats, cover: Cover) -> Floats:
        link_scores(scores, self._network.first, self._network.second, self._links)
        if cover.regions and (covered := cover.within(1, firm=True)) and len(covered[1]):
            self._links[self._network.links(covered[1])] = np.nan
        return self._links

    def locate(self, test: int, frame: Frame, cover: Cover) -> Finding | None:
        hidden = self._mask(cover, 1, firm=True)
        look = self._looks[test]
        seed = self._seed(look, look.sign * look.levels.scores[look.window] + hidden, frame, cover)
        return seed and self._describe(seed, look.levels, frame, hidden)

    def _describe(self, seed: Seed, levels: Levels, frame: Frame, hidden: Floats) -> Finding:
        # A change of the other sign is followed too, or else its return would raise an alarm.
        finding = describe(seed, levels, frame, self._network, hidden, self._unit)
        if frame.ports:
            finding = retell(finding, Movement(frame.ports, frame.tick, finding.span), self._unit)
        return replace(finding, wanted=seed.sign in self._signs)

    def _seed(self, look: _Look, scores: Floats, frame: Frame, cover: Cover) -> Seed | None:
        """The best place for a test, with what is left of its evidence once it has been looked at step by step."""
        (levels, window, sign, place), network, caveat = look, self._network, ""
        if place == "paths":
            found = self._paths.best(self._link_scores(scores, cover), 1.0, self._path_tail)
            if not found.nodes:
                return None
            nodes, caveat = np.array(found.nodes), found.caveat
            weights = np.bincount(found.hops.ravel())[nodes] / 2
            price = _surprise(_joint(scores[nodes], weights)) - found.evidence
        elif place == "triples":
            if (middle := best_triple(scores, 1.0, self._least, network.offsets, network.neighbours)[1]) < 0:
                return None
            around = network.around(np.array([middle]))[1:]
            first, second = around[np.argsort(-scores[around], kind="stable")[:2]]
            nodes, weights, price = np.array([first, middle, second]), np.ones(3), self._prices[1]
        elif (scores > 0).any():
            nodes, weights, price = np.array([np.nanargmax(scores)]), np.ones(1), self._prices[0]
        else:
            return None
        share, clear = steadiness(levels, self.fine, frame, window, sign, nodes, weights)
        steady = np.float32(share) * scores[nodes]
        score = _joint(steady, weights)
        surprise = 3 * _surprise(soften(steady.min())) if place == "triples" else _surprise(score)
        return Seed(nodes, scores[nodes], sign, WINDOWS[window] * levels.ticks, score, surprise - price, clear, caveat)

    def suggest(self, test: int, frame: Frame, cover: Cover) -> Finding | None:
        """Nodes that step together are correlated for as long as the step is in a window."""
        finding = self.locate(test, frame, cover)
        return finding if finding and finding.clear else None

    def follow(self, test: int, frame: Frame, finding: Finding, age: int) -> Sighting:
        levels = self.fine
        scores, revised, successor = levels.all_scores(), None, None
        sharpest = finding.nodes[int(np.abs(scores[list(finding.nodes)]).argmax())]
        if age <= finding.blur:
            revised = set_in(finding, scores, sharpest, levels.unusual, self._network)
        elif abs(scores[sharpest]) > _OVERTAKEN * finding.sharpness > 0 and not is_return(finding, sharpest, frame):
            successor = self._successor(sharpest, float(scores[sharpest]), frame)
        sighting = follow(revised or finding, self.tests[test].window, levels, frame)
        return sighting._replace(revised=sighting.revised or revised, successor=successor)

    def _successor(self, node: int, score: float, frame: Frame) -> tuple[int, Finding] | None:
        look = _Look(self.fine, WINDOWS.index(LONG), float(np.sign(score)), "nodes")
        alone = np.float32(abs(score)) * self._network.mask(np.array([node]))
        seed = self._seed(look, alone, frame, Cover((), frame.tick))
        return seed and (self._looks.index(look), self._describe(seed, look.levels, frame, self._clear))

    def patience(self, test: int) -> int:
        return 0

    def resume(self, nodes: Ints, frame: Frame) -> None:
        now = median_of(frame.recent(nodes, LONG + 1))
        for levels in self._scales:
            levels.resume(nodes, now)

    def count_alarm(self, finding: Finding, frame: Frame) -> None:
        if not self._learned:
            return
        nodes = np.array([change.node for change in finding.changes])
        count, then = self._alarms[:, nodes]
        count = 1 + count * np.exp((then - frame.tick) / (self._budget if frame.baseline.wild() else _BRIEF_MEMORY))
        self._alarms[0, nodes], self._alarms[1, nodes] = count, frame.tick
        changes = np.array([change.now - change.before for change in finding.changes])
        for levels in self._scales:
            levels.learn_from_alarm(nodes[count > _REPEATS], changes[count > _REPEATS])

    def relearn(self, nodes: Ints) -> None:
        for levels in self._scales:
            levels.relearn(nodes)

    def state(self) -> SavedArrays:
        state = {"capped": Saved(self._capped), "alarms": Saved(self._alarms, "node")}
        for levels in self._scales:
            state |= prefixed(str(levels.ticks), levels.state())
        return state


def _surprise(score: float) -> float:
    return -float(log_ndtr(-score))


def _joint(scores: Floats, weights: Floats) -> float:
    """Several nodes' scores as one standard normal score."""
    return float(softened(scores) @ weights / np.linalg.norm(weights))
