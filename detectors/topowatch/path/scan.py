"""What the path scans have in common."""

import numpy as np

from topowatch.contract.finding import Claim
from topowatch.contract.scan import Scan
from topowatch.graph.network import Network
from topowatch.numerics.arrays import Ints
from topowatch.numerics.saved import Saved, SavedArrays
from topowatch.numerics.windows.sums import Pairs
from topowatch.path.statistics import path_class
from topowatch.search.options import PathOptions


class PathSearchScan(Scan):
    """A scan that scores links and searches a class of paths."""

    claim = Claim.CORRELATION

    def __init__(self, network: Network, options: PathOptions) -> None:
        self._network, self._signs, self.paths = network, options.signs, path_class(network, options)
        self._pairs = Pairs("links", network.keys, network.first, network.second)
        self._capped = np.zeros(1, np.uint8)

    @property
    def capped(self) -> bool:
        return bool(self._capped[0])

    @capped.setter
    def capped(self, capped: bool) -> None:
        self._capped[0] = capped

    def _touching(self, nodes: Ints) -> Ints:
        """The links of these nodes."""
        return self._network.slot_links[self._network.slots(nodes)]

    def state(self) -> SavedArrays:
        return {"capped": Saved(self._capped)}
