"""Which filtered values can be trusted while nodes come and go.

A filter mixes neighbours. What is usual at a node was learned with certain neighbours present and others absent,
so its value counts as missing at ticks when that is not so. When such a state lasts, it becomes the usual one.
"""

import numpy as np

from topowatch.arrays import Ints
from topowatch.kernels import kernel
from topowatch.network import Network
from topowatch.scan import NO_NODES
from topowatch.state import Slot, Slots
from topowatch.subgraph.options import SUBGRAPH_BLOCK

_MEMORY = 512
"""In ticks."""
_REGULAR, _IRREGULAR, _ABSENT = 1, 0, -1


@kernel
def _spread(offsets: Ints, neighbours: Ints, odd: Ints, out: Ints) -> None:
    """Mark the ticks at which a neighbour is odd; for a hub, an eighth of its neighbours."""
    for node in range(len(odd)):
        marks, start, stop = np.uint32(0), np.uint32(offsets[node]), np.uint32(offsets[node + 1])
        for slot in range(start, stop):
            marks |= odd[np.uint32(neighbours[slot])]
        if stop - start > 8:
            for tick in range(SUBGRAPH_BLOCK):
                if marks >> tick & 1:
                    count = 0
                    for slot in range(start, stop):
                        count += odd[np.uint32(neighbours[slot])] >> tick & 1
                    if 8 * count < stop - start:
                        marks &= ~np.uint32(1 << tick)
        out[node] = marks


class Attendance:
    def __init__(self, network: Network) -> None:
        self._network, self._ticks = network, np.zeros(1)
        self._shares, self._roles = np.ones(network.size, np.float32), np.full(network.size, _REGULAR, np.int8)

    def _around(self, odd: Ints) -> Ints:
        marks = np.empty_like(odd)
        _spread(self._network.offsets, self._network.neighbours, odd, marks)
        return marks

    def trusted(self, present: Ints) -> Ints:
        """The present values whose neighbours are as usual."""
        odd = np.where(self._roles == _REGULAR, ~present, present * (self._roles == _ABSENT))
        return present & ~self._around(odd)

    def learn(self, present: Ints) -> Ints:
        """Returns the nodes whose absence, or presence, has just stopped being odd."""
        if not (ticks := int(np.bitwise_or.reduce(present)).bit_count()):
            return NO_NODES
        self._ticks[0] = min(self._ticks[0] + ticks, _MEMORY)
        shares, roles = self._shares, self._roles
        shares += (np.bitwise_count(present) - ticks * shares) * np.float32(1 / self._ticks[0])
        moved = np.flatnonzero((roles == _REGULAR) & (shares < 0.4) | (roles == _ABSENT) & (shares > 0.3))
        # A node that has gone for good, or is back for good, is expected to stay so.
        roles[moved], now = _IRREGULAR, np.bitwise_count(present[moved]) / ticks
        shares[moved] = np.where((now == 0) | (now > 0.9), now, shares[moved])
        roles[shares > 0.6], roles[shares < 0.05] = _REGULAR, _ABSENT
        return moved

    def slots(self) -> Slots:
        return {"ticks": Slot(self._ticks), "shares": Slot(self._shares, "node"), "roles": Slot(self._roles, "node")}
