"""Each suspect's statistic, summed over sliding windows."""

from collections.abc import Sequence
from zlib import crc32

import numpy as np
from scipy.special import log_ndtr

from topowatch.baseline.frame import Frame
from topowatch.contract.cover import Cover
from topowatch.contract.finding import Claim, Finding, Sighting, sighting_of
from topowatch.contract.scan import Scan, Test
from topowatch.correlation.pairs import LAG
from topowatch.graph.network import Network
from topowatch.numerics.arrays import Floats, Ints
from topowatch.numerics.saved import Saved, SavedArrays, prefixed
from topowatch.subgraph.limits import SUBGRAPH_BLOCK
from topowatch.subgraph.options import SubgraphScan
from topowatch.subgraph.suspects.change import Rewiring
from topowatch.subgraph.suspects.forms import Form
from topowatch.subgraph.whitening.blocks import Whitening, covered_nodes, unpack

_MEMORY = 2048
_LEAST_HISTORY = 64
_DRIFT_TICKS = 1024
"""The learned scales of nodes wander, which costs as much as a mean known from this many ticks."""
_LEAST_EFFECT = 0.4
"""Equation (5) tests a change of a stated size. With less of its effect, the cause is likelier something nearby."""


class _Track:
    """One suspect's recent blocks, newest first: ticks, and sums of the standardised statistic and of its square."""

    def __init__(self, network: Network, change: Rewiring, blocks: int, learned: bool) -> None:
        self.change, self.near = change, network.around(change.nodes)
        self.blocks = np.zeros((blocks, 3))
        self.usual = np.array([0.0 if learned else np.inf, 0.0, 1.0])
        """The ticks learned from, and the mean and mean square of the standardised statistic."""
        self._learned, suspect = learned, change.suspect
        links = iter(f"{network.nodes[a]} to {network.nodes[b]}" for a, b in change.links.tolist())
        kinds = {"added": suspect.added, "removed": suspect.removed, "reweighted": suspect.reweighted}
        parts = [f"{next(links)} {kind}" for kind, stated in kinds.items() for _ in stated]
        more = f" and {len(parts) - 4} more" if len(parts) > 4 else ""
        self.summary = f"The signal fits suspect {suspect.name!r}: {', '.join(parts[:4])}{more}."

    def add(self, form: Form, white: Floats, marks: Ints, tick: int) -> None:
        white, present = white[form.nodes], unpack(marks[form.nodes])
        usable = form.leverage @ present > 0.5
        if self._learned and len(white) >= 4 and (energy := float(np.vdot(white, white))):
            # Telemetry's variance follows the time of day, and a quiet night must not pass for a change of links.
            white = white * (int(present.sum()) / energy) ** 0.5
        if usable.any() and not present.all():
            # Under the null a missing value is as good as any other draw of white noise.
            white = np.where(present, white, np.random.default_rng([tick, 1]).standard_normal(white.shape, np.float32))
        values = (
            (form.values(white)[usable] - form.law.mean) / (form.law.deviation or 1) if usable.any() else np.empty(0)
        )
        self.blocks[1:] = self.blocks[:-1]
        self.blocks[0] = len(values), values.sum(), values @ values

    def learn(self) -> None:
        if ticks := (block := self.blocks[LAG // SUBGRAPH_BLOCK - 1])[0]:
            history = self.usual[0] + ticks
            self.usual[1:] += (block[1:] - ticks * self.usual[1:]) / history
            self.usual[0] = min(history, _MEMORY)

    def score(self, form: Form, window: int) -> float:
        ticks, total, _ = self.blocks[: window // SUBGRAPH_BLOCK].sum(axis=0).tolist()
        history, mean, square = self.usual.tolist()
        if ticks < window / 3 or history < _LEAST_HISTORY:
            return np.nan
        variance = max(square - mean**2, 1) * (1 + ticks / history + ticks / _DRIFT_TICKS * self._learned)
        return form.law.score(
            ticks * form.law.mean + form.law.deviation * (total - ticks * mean) / variance**0.5, ticks
        )

    def rise(self, form: Form, window: int) -> tuple[int, float]:
        """For how many ticks the statistic has most likely been raised, and by how much a tick."""
        ticks, totals, _ = np.cumsum(self.blocks[: window // SUBGRAPH_BLOCK], axis=0).T
        rises = totals / np.maximum(ticks, 1) - self.usual[1]
        last = int(np.argmax(rises * np.sqrt(ticks)))
        return (last + 1) * SUBGRAPH_BLOCK, float(rises[last]) * form.law.deviation

    def large_enough(self, form: Form, window: int) -> bool:
        stated = form.expected - form.law.mean if self.change.suspect.test == "neyman-pearson" else 0
        return self.rise(form, window)[1] >= _LEAST_EFFECT * stated


class SuspectScan(Scan):
    """A suspect says more than a path or a single link does, so it outranks both."""

    name, claim, share = "suspects", Claim.NAMED_COUPLING, 2.0

    def __init__(self, network: Network, whitening: Whitening, options: SubgraphScan, learned: bool) -> None:
        self._network, self._whitening, self._learned = network, whitening, learned
        windows = sorted(options.windows)
        self.tests = [Test(str(window), window, SUBGRAPH_BLOCK, 1 / len(windows)) for window in windows]
        blocks = max(*windows, LAG) // SUBGRAPH_BLOCK
        self._tracks = [_Track(network, change, blocks, learned) for change in whitening.changes]
        self._forms: Sequence[Form] = ()
        self._scores = np.full((len(windows), len(self._tracks)), np.nan)

    def measure(self, frame: Frame, cover: Cover) -> Floats | None:
        if not self._whitening.add(frame, cover):
            return None
        self.relearn(self._whitening.unsettled)
        self._forms, white = self._whitening.forms(), self._whitening.white
        covered = covered_nodes(self._network, cover, LAG)
        for number, (track, form) in enumerate(zip(self._tracks, self._forms, strict=True)):
            track.add(form, white.values, white.present, cover.tick)
            self._scores[:, number] = [track.score(form, test.window) for test in self.tests]
            if self._learned and not covered[track.change.nodes].any():
                track.learn()
        return np.array([self._best(test, cover)[1] for test in range(len(self.tests))])

    def _best(self, test: int, cover: Cover) -> tuple[int, float]:
        """The suspect with the most evidence, and that evidence."""
        window, scores = self.tests[test].window, self._scores[test].copy()
        covered = covered_nodes(self._network, cover, window, firm=True)
        for number, (track, form) in enumerate(zip(self._tracks, self._forms, strict=True)):
            if covered[track.change.nodes].any():
                scores[number] = np.nan
            elif scores[number] > 0 and not track.large_enough(form, window):
                scores[number] = 0
        best = int(np.fmax(scores, -np.inf).argmax())
        return best, -float(log_ndtr(-scores[best]) + np.log(len(scores)))

    def locate(self, test: int, frame: Frame, cover: Cover) -> Finding | None:
        best, evidence = self._best(test, cover)
        if evidence != evidence:
            return None
        track, form = self._tracks[best], self._forms[best]
        span, rise = track.rise(form, self.tests[test].window)
        usual = form.law.mean + float(track.usual[1]) * form.law.deviation
        return Finding(
            claim=self.claim,
            kind="coupling",
            evidence=evidence,
            score=float(self._scores[test, best]),
            span=span,
            nodes=tuple(dict.fromkeys(track.change.links.ravel().tolist())),
            links=tuple((a, b) for a, b in track.change.links.tolist()),
            observed=usual + rise,
            usual=usual,
            summary=track.summary,
            detail=f"The {track.change.suspect.test} statistic, over {self.tests[test].window} ticks.",
        )

    def follow(self, test: int, frame: Frame, finding: Finding, age: int) -> Sighting:
        found = [number for number, track in enumerate(self._tracks) if track.summary == finding.summary]
        return sighting_of(finding, float(self._scores[test, found[0]]) if found else np.nan)

    def relearn(self, nodes: Ints) -> None:
        if self._learned and len(nodes):
            for track in self._tracks:
                if np.isin(track.near, nodes).any():
                    track.usual[0] = 0

    def state(self) -> SavedArrays:
        slots: SavedArrays = {}
        for track in self._tracks:
            own = {"blocks": Saved(track.blocks), "usual": Saved(track.usual)}
            slots |= prefixed(f"{crc32(repr(track.change.suspect).encode()):08x}", own)
        return self._whitening.with_state(slots)
