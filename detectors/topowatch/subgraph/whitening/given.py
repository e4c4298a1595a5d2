"""Whitening by a filter whose taps are given. With the learned baseline, only each node's unit is estimated."""

from collections.abc import Sequence

import numpy as np
from numpy.polynomial.polynomial import polyval

from topowatch.contract.cover import Cover
from topowatch.graph.lookup import find_nodes
from topowatch.graph.network import Network
from topowatch.numerics.arrays import Floats
from topowatch.numerics.quadratic import Law
from topowatch.subgraph.filters.gaps import fill_gaps
from topowatch.subgraph.filters.model import FilterModel
from topowatch.subgraph.filters.spectrum import extent
from topowatch.subgraph.limits import SUBGRAPH_BLOCK
from topowatch.subgraph.options import SubgraphScan
from topowatch.subgraph.suspects.change import Rewiring
from topowatch.subgraph.suspects.forms import Form, known_form
from topowatch.subgraph.whitening.blocks import FIRST_LESSONS, Whitening, pack, unpack


class GivenWhitening(Whitening):
    def __init__(self, network: Network, options: SubgraphScan, taps: Sequence[float], learned: bool) -> None:
        shift = options.chosen_shift(network)
        super().__init__(network, options, shift.name)
        self._learned = learned
        self._model = model = FilterModel(shift.matrix, taps, find_nodes(network, options.sensors))
        self.observed = network.mask(model.observed)
        self.changes = [Rewiring(shift, suspect) for suspect in options.suspects]
        self._forms = [known_form(change, model, trim=True) for change in self.changes]
        low, high = extent(shift.matrix)
        self._smooths = shift.smooths(*polyval(low + (high - low) * np.array([0.6, 0.1]), np.array(taps, float)))
        self._law = model.energy_law if options.blind else super().energy_law()
        # The learned baseline gives every node unit variance, whatever the model says it has.
        self._units = np.sqrt(model.variances, dtype=np.float32)[:, None] if learned else np.float32(1)

    def _whiten(self, cover: Cover) -> None:
        model, rows = self._model, self._model.observed if self._model.sampled else slice(None)
        present = self._block.present * self.observed
        signal, usable = fill_gaps(model, self._scaled()[rows] * self._units, ~unpack(present[rows]), cover.tick)
        present &= pack(usable)
        results = [signal, white := model.whiten(signal), model.whiten(white)]
        if model.sampled:
            sampled, results = results, list(np.zeros((3, len(present), SUBGRAPH_BLOCK), np.float32))
            for result, part in zip(results, sampled, strict=True):
                result[rows] = part
        if self._learned:
            ready = self._lessons[0] >= FIRST_LESSONS
            if (teaching := self._start_lesson(cover, present)) is not None:
                self._learn(self._excess(results[0], results[2], teaching)[rows])
            present = present * ready
        # A node that is silent may be drained too, which changes the energy around it.
        silent = self._network.around(np.flatnonzero(self.observed & (present == 0)))
        self.white = self._result(results[1], present)
        self.twice = self._result(results[2], present * ~self._network.mask(silent))

    def _learn(self, excess: Floats) -> None:
        """A Newton step on the gains: their common part, and the rest with its Hessian taken to be diagonal."""
        common, curvature = excess.mean(), 1 + self._model.variances * self._model.precisions
        step = np.clip(common, -1, 2) + np.clip((excess - common) / curvature, -0.5, 0.5)
        self._gains[self._model.observed] *= np.exp(-step / (self._lessons[0] + 2))
        np.clip(self._gains, 0.2, 5, out=self._gains)

    def energy_law(self) -> Law:
        return self._law

    def energies(self) -> Floats:
        energies = np.zeros(self._network.size)
        energies[self._model.observed] = self._model.precisions
        return energies

    def smooths(self) -> bool:
        return self._smooths

    def forms(self) -> Sequence[Form]:
        return self._forms
