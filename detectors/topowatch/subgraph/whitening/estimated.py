"""Whitening by a filter that is estimated from the stream.

What is estimated is the inverse filter G = H^-1, as a cubic in the shift. That needs no solver, and its
likelihood is concave in the coefficients.
"""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from numpy.polynomial.chebyshev import chebval, chebvander

from topowatch.contract.cover import Cover
from topowatch.graph.network import Network
from topowatch.numerics.arrays import Floats, Ints
from topowatch.numerics.quadratic import Law
from topowatch.numerics.saved import Saved, SavedArrays, prefixed
from topowatch.numerics.windows.block import Block
from topowatch.numerics.windows.layout import LARGE
from topowatch.subgraph.filters.gaps import solve
from topowatch.subgraph.filters.series import ChebyshevSeries
from topowatch.subgraph.filters.spectrum import Spectrum, spectrum_of
from topowatch.subgraph.limits import SUBGRAPH_BLOCK
from topowatch.subgraph.options import SubgraphScan
from topowatch.subgraph.suspects.change import Rewiring
from topowatch.subgraph.suspects.forms import Form, low_rank_form
from topowatch.subgraph.whitening.attendance import Attendance
from topowatch.subgraph.whitening.blocks import FIRST_LESSONS, MEMORY, Whitening, erase

_TERMS = 4
_SPECTRA: WeakKeyDictionary[Network, dict[tuple[str, bool], Spectrum]] = WeakKeyDictionary()
"""By shift. A spectrum is most of what a monitor costs to make, and monitors on one network can share it."""


def most_likely_inverse(moments: Floats, basis: Floats, counts: Floats, start: Floats) -> Floats:
    """Minimise g' M g / 2 - mean(log G(eigenvalue)) by damped Newton steps.

    `basis[e, k]` is T_k at eigenvalue e, and `moments[k, l]` is the mean per node of (T_k(S) x) . (T_l(S) x).
    """
    weights, inverse = counts / counts.sum(), start if (basis @ start).min() > 0 else np.eye(len(start))[0]
    # A little white noise bounds the gain where the signal has no energy, as between copies of one node.
    moments = moments + 1e-3 * (basis.T * weights) @ basis + 1e-9 * np.eye(len(start))
    for _step in range(20):
        scaled = basis / (basis @ inverse)[:, None]
        gradient = moments @ inverse - weights @ scaled
        step = np.linalg.solve(moments + (scaled.T * weights) @ scaled, gradient)
        inverse = inverse - step / max(2 * (scaled @ step).max(), 1)
        if gradient @ step < 1e-10:
            break
    return inverse


class EstimatedWhitening(Whitening):
    def __init__(self, network: Network, options: SubgraphScan) -> None:
        self._shift = shift = options.chosen_shift(network)
        super().__init__(network, options, shift.name)
        self._series, self._attendance = ChebyshevSeries(shift.matrix, shift.bounds), Attendance(network)
        spectra, kind = _SPECTRA.setdefault(network, {}), (shift.name, options.weighted)
        values, self._counts = spectra[kind] = spectra.get(kind) or spectrum_of(self._series.matrix)
        self._basis = chebvander(values, _TERMS - 1)
        self._inverse, self._moments = np.eye(_TERMS)[0], np.zeros((_TERMS, _TERMS))
        self._bounds = np.array(shift.bounds)
        """The interval that the coefficients refer to. A restore may bring another topology's."""
        # On a large graph the model's error dwarfs the blind test's sampling error, so half of the blocks will do.
        self._twice_every = SUBGRAPH_BLOCK * (1 if network.size <= LARGE else 2)
        self._blind, self._nothing = options.blind, Block(network.size, SUBGRAPH_BLOCK)
        self.changes = [Rewiring(shift, suspect) for suspect in options.suspects]
        self._formed = np.array([1.0, 0.1, 0, 0])
        """The inverse that the suspects' forms are built on. Whichever it is, their laws hold for white noise."""
        self._forms: tuple[bytes, list[Form]] = (b"", [])

    def _whiten(self, cover: Cover) -> None:
        if tuple(self._bounds) != self._shift.bounds:
            self._rebase()
        heard, trusted, trusted_twice = self._attendance.trusted(self._block.present)
        self.unsettled = self._attendance.learn(self._block.present)
        ready = self._lessons[0] >= FIRST_LESSONS
        teaching, signal = self._start_lesson(cover, trusted), self._scaled()
        erase(signal, heard)
        white = self._series.apply(self._inverse, signal)
        self.twice = self._nothing
        if teaching is not None or (self._blind and cover.tick % self._twice_every == 0):
            # In units of the model's mean energy, or else each better estimate would look like a change.
            unit = (self.energy_law().mean / self._network.size) ** 0.5
            twice = self._series.apply(self._inverse / unit, white)
            if teaching is not None:
                self._learn(signal, twice * unit, teaching)
            self.twice = self._result(twice, trusted_twice * ready)
        self.white = self._result(white, trusted * ready)

    def _learn(self, signal: Floats, twice: Floats, present: Ints) -> None:
        terms, lessons = self._series.terms(_TERMS, signal), self._lessons[0]
        for term in terms:
            erase(term, present)
        moments = np.array([[np.vdot(a, b) for b in terms] for a in terms]) / np.bitwise_count(present).sum(dtype=float)
        self._moments += (moments - self._moments) / min(lessons / 2 + 0.5, MEMORY)
        self._inverse[:] = most_likely_inverse(self._moments, self._basis, self._counts, self._inverse)
        if np.linalg.norm((self._inverse - self._formed)[1:]) > 0.1 * np.linalg.norm(self._formed[1:]) + 0.01:
            self._formed[:] = self._inverse
        if lessons > 1:
            excess = self._excess(signal, twice, present)
            excess -= excess.mean() * (present != 0)
            self._gains *= np.exp(-np.clip(excess, -1, 2) * 0.7 / (lessons + 2))
            np.clip(self._gains, 0.2, 5, out=self._gains)

    def _rebase(self) -> None:
        """Keep the learned filter the same function of the shift, on this topology's interval."""
        turn = np.zeros((_TERMS, _TERMS))
        for term in range(_TERMS):
            turn[: term + 1, term] = Chebyshev.basis(term, self._bounds).convert(self._shift.bounds).coef
        back = np.linalg.inv(turn)
        self._inverse[:], self._formed[:] = turn @ self._inverse, turn @ self._formed
        self._moments[:], self._bounds[:] = back.T @ self._moments @ back, self._shift.bounds

    def energy_law(self) -> Law:
        return Law.exact((self._basis @ self._inverse) ** 2, self._counts)

    def smooths(self) -> bool:
        return self._shift.smooths(*chebval(np.array([-0.75, 0.25]), self._inverse))

    def forms(self) -> Sequence[Form]:
        if self._forms[0] != self._formed.tobytes():
            taps = Chebyshev(self._formed, self._shift.bounds).convert(kind=Polynomial).coef.astype(float)

            def undo(columns: Floats) -> Floats:
                return solve(lambda it: self._series.apply(self._formed, it), columns, np.ones(1), 1e-10)[0]

            forms = [low_rank_form(change, self._shift.matrix, taps, undo, True, True) for change in self.changes]
            self._forms = self._formed.tobytes(), forms
        return self._forms[1]

    def _state(self) -> SavedArrays:
        arrays = {"inverse": self._inverse, "moments": self._moments, "bounds": self._bounds, "formed": self._formed}
        own = {name: Saved(array) for name, array in arrays.items()}
        return super()._state() | own | prefixed("attendance", self._attendance.state())
