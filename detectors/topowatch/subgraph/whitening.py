"""The stream's graph filter, undone: x = D H w becomes w, and R^-1 x.

The inverse filter G = H^-1 is what is estimated, as a cubic in the shift. That needs no solver, and its
likelihood is concave in the taps.
"""

import numpy as np
from numpy.polynomial.polynomial import polyval, polyvander

from topowatch.arrays import Floats, Ints
from topowatch.kernels import kernel
from topowatch.network import Network
from topowatch.scan import Cover, Errors
from topowatch.state import Slot, Slots, prefixed
from topowatch.subgraph.options import SUBGRAPH_BLOCK
from topowatch.subgraph.shift import Shift, Spectrum
from topowatch.windows.block import Block

_TAPS = 4
_FIRST_LESSONS = 3
"""Blocks that only train the filter."""
_MEMORY = 64
"""In lessons."""


def most_likely_taps(moments: Floats, spectrum: Spectrum, taps: Floats) -> Floats:
    """Minimise taps' M taps / 2 - mean(log G(eigenvalue)) by damped Newton steps from `taps`.

    `moments[k, l]` is the mean per node of (S^k x) . (S^l x).
    """
    basis, weights = polyvander(spectrum.values, len(taps) - 1), spectrum.counts / spectrum.counts.sum()
    # A little white noise bounds the gain where the signal has no energy, as between copies of one node.
    moments = moments + 1e-3 * (basis.T * weights) @ basis + 1e-9 * np.eye(len(taps))
    for _step in range(20):
        scaled = basis / (basis @ taps)[:, None]
        gradient = moments @ taps - weights @ scaled
        step = np.linalg.solve(moments + (scaled.T * weights) @ scaled, gradient)
        taps = taps - step / max(2 * (scaled @ step).max(), 1)
        if gradient @ step < 1e-10:
            break
    return taps


@kernel
def _spoil(offsets: Ints, neighbours: Ints, present: Ints, attendance: Floats, values: Floats, usable: Ints) -> None:
    """Mark a filtered value missing where its node is, or an eighth of the neighbours that are usually present."""
    everything = np.uint32((1 << values.shape[1]) - 1)
    for node in range(len(present)):
        mask, gaps = present[node], np.uint32(0)
        for slot in range(offsets[node], offsets[node + 1]):
            if attendance[neighbours[slot]] > 0.5:
                gaps |= everything & ~present[neighbours[slot]]
        degree = offsets[node + 1] - offsets[node]
        if degree > 8:
            for tick in range(values.shape[1]):
                if gaps >> tick & 1:
                    absent = 0
                    for other in neighbours[offsets[node] : offsets[node + 1]]:
                        absent += attendance[other] > 0.5 and not present[other] >> tick & 1
                    if 8 * absent < degree:
                        gaps &= ~np.uint32(1 << tick)
        usable[node] = mask = mask & ~gaps
        if mask != everything:
            for tick in range(values.shape[1]):
                if not mask >> tick & 1:
                    values[node, tick] = 0


class Whitening:
    """After each full block, `white` holds H^-1 D^-1 x and `twice` holds R^-1 D^-1 x.

    Unless `learned`, the filter is the identity. Several scans may share one whitening.
    """

    def __init__(self, network: Network, learned: bool) -> None:
        self._network, self._learned, self._shift = network, learned, Shift(network)
        self._block = Block(network.size, SUBGRAPH_BLOCK)
        self.white = Block(network.size, SUBGRAPH_BLOCK) if learned else self._block
        self.twice = Block(network.size, SUBGRAPH_BLOCK) if learned else self._block
        self._taps = np.eye(_TAPS)[0]
        self._moments, self._lessons = np.zeros((_TAPS, _TAPS)), np.zeros(1)
        self._gains, self._attendance = np.ones((2, network.size), np.float32)
        self._tick = -1

    def add(self, errors: Errors, cover: Cover) -> bool:
        """Take in rows, unless another scan already has. Returns whether a new block is ready."""
        if cover.tick != self._tick and self._block.fill(errors.steady, cover.tick) and self._learned:
            self._whiten(cover)
        self._tick = cover.tick
        return cover.tick % SUBGRAPH_BLOCK == 0

    def _whiten(self, cover: Cover) -> None:
        network, present, lessons = self._network, self._block.present, self._lessons[0]
        signal = self._block.values * self._gains[:, None]
        white = self._shift.polynomial(self._taps, signal)
        twice = self._shift.polynomial(self._taps, white)
        due = lessons < 16 or cover.tick % (4 * SUBGRAPH_BLOCK) == 0
        if due and present.any() and cover.within(SUBGRAPH_BLOCK) is None:
            self._learn(signal, twice)
        if lessons < _FIRST_LESSONS:
            present = np.zeros_like(present)
        for block, values in ((self.white, white), (self.twice, twice)):
            _spoil(network.offsets, network.neighbours, present, self._attendance, values, block.present)
            block.values = values

    def _learn(self, signal: Floats, twice: Floats) -> None:
        counts = np.bitwise_count(self._block.present)
        self._lessons[0] = lessons = min(self._lessons[0] + 1, _MEMORY)
        self._attendance += (counts / SUBGRAPH_BLOCK - self._attendance) / lessons
        powers = [signal, *(np.empty_like(signal) for _ in range(_TAPS - 1))]
        for power in range(1, _TAPS):
            self._shift.step(powers[power - 1], 0, signal, powers[power])
        flat = np.stack(powers).reshape(_TAPS, -1)
        self._moments += (flat @ flat.T / counts.sum() - self._moments) / min(lessons / 2 + 0.5, _MEMORY)
        self._taps[:] = most_likely_taps(self._moments, self._shift.spectrum, self._taps)
        if lessons > 1:
            # At the most likely D, x_i (R^-1 x)_i is 1 on average at every node.
            excess = (np.einsum("nt,nt->n", signal, twice) - counts) / SUBGRAPH_BLOCK
            excess -= excess.mean()
            self._gains *= np.exp(-np.clip(excess, -1, 2) * 0.7 / (lessons + 2))
            np.clip(self._gains, 0.2, 5, out=self._gains)

    def energy_weights(self) -> Spectrum:
        """Under the null, |R^-1 x|^2 is a sum of chi-squares with these weights."""
        if not self._learned:
            return Spectrum(np.ones(1), np.array([float(self._network.size)]))
        spectrum = self._shift.spectrum
        return Spectrum(polyval(spectrum.values, self._taps) ** 2, spectrum.counts)

    def smooths(self) -> bool:
        """Whether a link makes its ends more alike, as with a low-pass filter."""
        return bool(polyval(0.25, self._taps) >= polyval(-0.75, self._taps))

    def slots(self) -> Slots:
        learned = {"taps": Slot(self._taps), "moments": Slot(self._moments), "lessons": Slot(self._lessons)}
        learned |= {"gains": Slot(self._gains, "node"), "attendance": Slot(self._attendance, "node")}
        return prefixed("block", self._block.slots()) | learned
