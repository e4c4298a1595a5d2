"""Which filtered values can be trusted while nodes come and go.

A filter mixes neighbours. What is usual at a node was learned with certain neighbours present and others absent,
so its value counts as missing while a regular neighbour is away, and a neighbour that is usually absent is ignored.
When either lasts, it becomes the usual state.
"""

import numpy as np

from topowatch.graph.network import NO_NODES, Network
from topowatch.numerics.arrays import Bools, Floats, Ints
from topowatch.numerics.kernels import kernel
from topowatch.numerics.saved import Saved, SavedArrays
from topowatch.subgraph.limits import SUBGRAPH_BLOCK

_MEMORY = 512.0
"""In ticks."""
_REGULAR, _IRREGULAR, _ABSENT = 1, 0, -1


@kernel
def _mark_odd(present: Ints, roles: Ints, shares: Floats, ticks: int, odd: Ints) -> None:
    """A node that is coming back is odd for a while, so that the windows around it drain before it counts again."""
    for node in range(len(odd)):
        mask, returning = present[node], (roles[node] == _ABSENT) & (shares[node] > 0.15)
        odd[node] = (~mask if roles[node] == _REGULAR else mask if returning else np.uint32(0)) & ticks


@kernel
def _leave_out(offsets: Ints, neighbours: Ints, present: Ints, odd: Ints, trusted: Ints) -> None:
    """Leave out the ticks at which a neighbour is odd; for a hub, an eighth of its neighbours."""
    # Few nodes are odd, so they tell their neighbours, who then count only if they are hubs.
    for node in range(len(odd)):
        if odd[node]:
            for slot in range(offsets[node], offsets[node + 1]):
                trusted[neighbours[slot]] &= ~odd[node]
    for node in range(len(odd)):
        start, stop = offsets[node], offsets[node + 1]
        if stop - start > 8:
            doubted = present[node] & ~trusted[node]
            for tick in range(SUBGRAPH_BLOCK):
                if doubted >> tick & 1:
                    count = 0
                    for slot in range(start, stop):
                        count += odd[neighbours[slot]] >> tick & 1
                    trusted[node] |= np.uint32(8 * count < stop - start) << tick


@kernel
def _cast(counts: Ints, ticks: int, memory: float, shares: Floats, roles: Ints, moved: Bools) -> None:
    """Follow each node's share of ticks with a value, and the role that this gives it."""
    for node in range(len(counts)):
        now, role = np.float32(counts[node]) / np.float32(ticks), roles[node]
        share = shares[node] + np.float32(ticks / memory) * (now - shares[node])
        moved[node] = left = (role == _REGULAR) & (share < 0.4) | (role == _ABSENT) & (share > 0.4)
        # A node that has gone for good, or is back for good, is expected to stay so.
        shares[node] = share = now if left & ((now == 0) | (now > 0.9)) else share
        roles[node] = _REGULAR if share > 0.6 else _ABSENT if share < 0.05 else _IRREGULAR if left else role


class Attendance:
    def __init__(self, network: Network) -> None:
        self._network, self._ticks = network, np.zeros(1)
        self._shares, self._roles = np.ones(network.size, np.float32), np.full(network.size, _REGULAR, np.int8)

    def _apart(self, present: Ints, odd: Ints) -> Ints:
        trusted = present.copy()
        _leave_out(self._network.offsets, self._network.neighbours, present, odd, trusted)
        return trusted

    def trusted(self, present: Ints) -> tuple[Ints, Ints, Ints]:
        """The values to filter; those to trust after it; and after a second pass, which spreads a lasting outage."""
        odd = np.empty_like(present)
        _mark_odd(present, self._roles, self._shares, int(np.bitwise_or.reduce(present)), odd)
        once = self._apart(heard := present * (self._roles != _ABSENT), odd)
        if not (lasting := np.bitwise_count(odd) >= SUBGRAPH_BLOCK // 2).any():
            return heard, once, once
        return heard, once, self._apart(once, present & ~self._apart(present, odd * lasting))

    def learn(self, present: Ints) -> Ints:
        """Returns the nodes whose absence, or presence, has just stopped being odd."""
        if not (ticks := int(np.bitwise_or.reduce(present)).bit_count()):
            return NO_NODES
        self._ticks[0] = memory = min(float(self._ticks[0]) + ticks, _MEMORY)
        moved = np.empty(len(present), bool)
        _cast(np.bitwise_count(present), ticks, memory, self._shares, self._roles, moved)
        return np.flatnonzero(moved)

    def state(self) -> SavedArrays:
        return {"ticks": Saved(self._ticks), "shares": Saved(self._shares, "node"), "roles": Saved(self._roles, "node")}
