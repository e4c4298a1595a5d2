"""Remark 1: the K nodes at which a suspect shows best, by the J-divergence between the two hypotheses."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh
from scipy.special import ndtr

from topowatch.numerics.arrays import Floats, Ints
from topowatch.numerics.quadratic import Law
from topowatch.subgraph.filters.operator import polynomial, unit_columns
from topowatch.subgraph.hypothesis import Suspect
from topowatch.subgraph.limits import DENSE_UP_TO, MOST_CHOSEN
from topowatch.subgraph.quadratic_test import GraphFilter
from topowatch.subgraph.suspects.change import Rewiring

_LONGEST = 1 << 24


@dataclass(frozen=True, slots=True, eq=False)
class SensorChoice:
    """Some nodes, and what equation (5) can do on them alone."""

    nodes: tuple[Hashable, ...]
    ratios: Floats
    """The eigenvalues of R0^-1 R1 on these nodes."""

    @property
    def divergence(self) -> float:
        """The paper's D(z) less K, which is what D(z) comes to when nothing has changed."""
        return float(((self.ratios - 1) ** 2 / self.ratios).sum() / 2)

    def power(self, snapshots: int, false_alarm: float) -> float:
        """The chance of detection from this many snapshots."""
        if self.divergence < 1e-18:
            return false_alarm
        threshold = Law.exact(1 - 1 / self.ratios).threshold(false_alarm, snapshots)
        return float(ndtr(-Law.exact(self.ratios - 1).score(threshold, snapshots)))

    def snapshots_for(self, power: float, false_alarm: float) -> int | None:
        """The fewest snapshots that give this chance of detection, unless that is many millions."""
        low, high = 0, _LONGEST
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if self.power(middle, false_alarm) >= power else (middle, high)
        return high if high < _LONGEST else None


def _candidates(usual: GraphFilter, change: Rewiring) -> Ints:
    """The nodes nearest to the change, as many as fit dense matrices."""
    network = usual.shift.network
    if network.size <= DENSE_UP_TO:
        return np.arange(network.size)
    nearness = network.mask(change.nodes).astype(float)
    scale = 1 / np.sqrt(np.maximum(usual.shift.adjacency.sum(axis=1), 1e-300))
    for _hop in range(12):
        nearness += 0.3 * scale * (usual.shift.adjacency @ (scale * nearness))
    nearness[change.nodes] = np.inf
    return np.argsort(-nearness, kind="stable")[:DENSE_UP_TO]


def _extensions(covariances: Floats, chosen: Sequence[int]) -> Floats:
    """The divergence of the chosen nodes together with each other one, from the regression of that one on them."""
    rows = covariances[:, list(chosen)]
    blocks, variances = rows[:, :, list(chosen)], covariances.diagonal(axis1=1, axis2=2)
    inverses = np.linalg.inv(blocks)
    slopes = inverses @ rows
    own = variances - (slopes * rows).sum(axis=1)
    other = variances[::-1] + (slopes * (blocks[::-1] @ slopes - 2 * rows[::-1])).sum(axis=1)
    own[:, list(chosen)] = 1
    divergences: Floats = ((inverses * blocks[::-1]).sum() + (other / own).sum(axis=0)) / 2 - len(chosen) - 1
    divergences[list(chosen)] = -np.inf
    return divergences


def _exchange(covariances: Floats, chosen: tuple[int, ...]) -> tuple[int, ...]:
    """Replace each node in turn by the best one for its place."""
    for _place in chosen:
        chosen = (*chosen[1:], int(_extensions(covariances, chosen[1:]).argmax()))
    return chosen


def _best_sets(covariances: Floats, most: int) -> list[tuple[int, ...]]:
    """A beam search. Two nodes can tell much that neither tells alone, so the first level keeps every node."""
    beam: list[tuple[int, ...]] = [()]
    best, size = [], covariances.shape[1]
    for count in range(1, most + 1):
        values = np.array([_extensions(covariances, chosen) for chosen in beam])
        width, grown = size if count == 1 else max(min(64, 600 // count), 4), dict[frozenset[int], tuple[int, ...]]()
        for place in np.argsort(-values, axis=None, kind="stable")[: len(beam) * (size - count + 1)].tolist():
            chosen = (*beam[place // size], place % size)
            grown.setdefault(frozenset(chosen), chosen)
            if len(grown) == width:
                break
        beam = list(grown.values())
        beam[0] = _exchange(covariances, beam[0])
        best.append(beam[0])
    return best


def choose_sensors(usual: GraphFilter, suspect: Suspect, most: int) -> tuple[list[SensorChoice], SensorChoice]:
    """The best 1, 2, ... `most` nodes, and all candidates together: on a large graph, those near the suspect."""
    if not 1 <= most <= MOST_CHOSEN:
        raise ValueError(f"the number of sensors must be from 1 to {MOST_CHOSEN}, not {most}")
    change, network = usual.change(suspect), usual.shift.network
    candidates = _candidates(usual, change)
    before = usual.model.columns(candidates)
    after = polynomial(change.matrix, suspect.taps or usual.model.taps, unit_columns(network.size, candidates))
    covariances = np.array([(columns.T @ columns).toarray() for columns in (before, after)])

    def choice(chosen: Sequence[int]) -> SensorChoice:
        null, changed = covariances[:, list(chosen)][:, :, list(chosen)]
        nodes = tuple(network.nodes[node] for node in sorted(candidates[list(chosen)]))
        return SensorChoice(nodes, np.maximum(eigh(changed, null, eigvals_only=True), 1e-14))

    sets = _best_sets(covariances, min(most, len(candidates)))
    return [choice(chosen) for chosen in sets], choice(range(len(candidates)))
