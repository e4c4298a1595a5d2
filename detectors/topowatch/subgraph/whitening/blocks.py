"""What every whitening shares: it collects a block of ticks, and hands the same result to several scans."""

from collections.abc import Sequence
from zlib import crc32

import numpy as np

from topowatch.baseline.frame import Frame
from topowatch.baseline.timing import BLOCK
from topowatch.contract.cover import Cover
from topowatch.graph.network import NO_NODES, Network
from topowatch.numerics.arrays import Bools, Floats, Ints, aligned
from topowatch.numerics.kernels import kernel
from topowatch.numerics.quadratic import Law
from topowatch.numerics.saved import Saved, SavedArrays, prefixed
from topowatch.numerics.simd import load, store
from topowatch.numerics.windows.block import Block
from topowatch.numerics.windows.layout import LARGE
from topowatch.subgraph.limits import SUBGRAPH_BLOCK
from topowatch.subgraph.options import SubgraphScan
from topowatch.subgraph.suspects.change import Rewiring
from topowatch.subgraph.suspects.forms import Form

FIRST_LESSONS = 3
"""Blocks that only teach."""
MEMORY = 64
"""In lessons."""
_BITS = np.uint32(1) << np.arange(SUBGRAPH_BLOCK, dtype=np.uint32)


@kernel
def _scale(values: Floats, gains: Floats, out: Floats) -> None:
    for node in range(len(gains)):
        store(out, node * SUBGRAPH_BLOCK, gains[node] * load(values, node * SUBGRAPH_BLOCK, SUBGRAPH_BLOCK))


@kernel
def erase(values: Floats, present: Ints) -> None:
    """Set to 0 what is not present."""
    for node in range(len(present)):
        if present[node] != 0xFFFFFFFF:
            for tick in range(SUBGRAPH_BLOCK):
                values[node, tick] = values[node, tick] if present[node] >> tick & 1 else 0


def unpack(present: Ints) -> Bools:
    return np.asarray(present[:, None] & _BITS != 0)


def pack(ticks: Bools) -> np.uint32:
    return np.uint32(_BITS[ticks].sum())


def covered_nodes(network: Network, cover: Cover, window: int, firm: bool = False) -> Bools:
    """Covered nodes and the ends of covered links, with their neighbours, to which the filter spreads."""
    covered = cover.within(window, firm)
    return network.mask(NO_NODES if covered is None else network.around(np.append(covered[0], covered[1])))


class Whitening:
    """After each full block of x = D H w, `white` holds w and `twice` holds H^-1 w. Here, H and D are the identity."""

    changes: Sequence[Rewiring] = ()
    unsettled: Ints = NO_NODES
    """Nodes around which the whitened signal has just changed its nature, for want of values."""

    def __init__(self, network: Network, options: SubgraphScan, shift: str = "") -> None:
        self._network, self._tick = network, -1
        self.white = self.twice = self._block = Block(network.size, SUBGRAPH_BLOCK)
        self.observed = np.ones(network.size, bool)
        self._gains, self._lessons = np.ones(network.size, np.float32), np.zeros(1)
        # What was learned under one filter is of no use under another.
        identity = shift, options.weighted, [*map(float, options.taps or ())], sorted(map(str, options.sensors))
        self._identity = f"{crc32(repr(identity).encode()):08x}"

    def add(self, frame: Frame, cover: Cover) -> bool:
        """Take in rows, unless another scan already has. Returns whether a new block is ready."""
        if cover.tick != self._tick and self._block.fill(frame.errors(BLOCK).steady, cover.tick):
            self._whiten(cover)
        self._tick = cover.tick
        return cover.tick % SUBGRAPH_BLOCK == 0

    def _whiten(self, cover: Cover) -> None:
        pass

    def _scaled(self) -> Floats:
        signal = aligned(self._block.values.shape)
        _scale(self._block.values, self._gains, signal)
        return signal

    @staticmethod
    def _result(values: Floats, present: Ints) -> Block:
        erase(values, present)
        block = Block(0, SUBGRAPH_BLOCK)
        block.values, block.present = values, present.astype(np.uint32, copy=False)
        return block

    def _start_lesson(self, cover: Cover, present: Ints) -> Ints | None:
        """If this block is to teach, count it, and return which of the `present` values may."""
        every = (4 if self._network.size <= LARGE else 16) * SUBGRAPH_BLOCK
        if self._lessons[0] >= 16 and cover.tick % every:
            return None
        present = present * ~covered_nodes(self._network, cover, SUBGRAPH_BLOCK)
        if not present.any():
            return None
        self._lessons[0] = min(self._lessons[0] + 1, MEMORY)
        return present

    @staticmethod
    def _excess(signal: Floats, twice: Floats, present: Ints) -> Floats:
        """At the most likely D, x_i (R^-1 x)_i is 1 on average at every node. Erases the rest of `signal`."""
        erase(signal, present)
        return np.asarray((np.einsum("nt,nt->n", signal, twice) - np.bitwise_count(present)) / SUBGRAPH_BLOCK)

    def energy_law(self) -> Law:
        """Of the energy in one column of `twice`."""
        return Law.exact(np.ones(1), np.array([float(self._network.size)]))

    def energies(self) -> Floats | float:
        """Each node's mean square in `twice`, for a filter that is known."""
        return 1.0

    def smooths(self) -> bool:
        """Whether a link makes its ends more alike, as with a low-pass filter."""
        return True

    def forms(self) -> Sequence[Form]:
        """The statistic of each of `changes`."""
        return ()

    def _state(self) -> SavedArrays:
        learned = {"lessons": Saved(self._lessons), "gains": Saved(self._gains, "node")}
        return prefixed("block", self._block.state()) | learned

    def with_state(self, slots: SavedArrays) -> SavedArrays:
        """A scan's state, together with this one's."""
        return prefixed(self._identity, slots | prefixed("whitening", self._state()))
