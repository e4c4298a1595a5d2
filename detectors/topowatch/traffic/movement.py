"""How the load of every direction, and of every port that leads out of the network, has changed of late."""

import numpy as np

from topowatch.alarm import Effect
from topowatch.baseline.ports import DISCARDS, IN, OUT, Ports
from topowatch.baseline.timing import RECENT
from topowatch.numerics.arrays import Bools, Floats, Ints
from topowatch.numerics.gaps import median_of

_BEFORE = 10
"""The ticks before the onset that give the load before."""
_PLAIN = 3
"""In standard deviations: a change that is not noise."""
_LEAST_NOISE = 0.003
"""Of the load. No two polls agree better than this."""
_MOST_EFFECTS = 8


def _compare(rows: Floats, span: int) -> tuple[Floats, Floats, Floats]:
    """Levels before the last `span` rows and in them, and the standard deviation of their difference."""
    earlier = rows[: -span - 1]
    before, now = median_of(earlier[-_BEFORE:]), median_of(rows[-max(span - 1, 1) :])
    now = np.where(now == now, now, median_of(rows[-span:]))
    noise = 1.48 * median_of(np.abs(earlier[-2 * _BEFORE :] - before))
    return before, now, np.fmax(noise, _LEAST_NOISE * np.fmax(before, now))


class Movement:
    """The last `span` ticks against those before. The first of them may be only partly changed, and counts least."""

    def __init__(self, ports: Ports, tick: int, span: int) -> None:
        self.cabling = cabling = ports.cabling
        self._ports, rates, span = ports, ports.recent(tick).astype(float), min(span, RECENT - _BEFORE)
        self.before, self.now, self.noise = _compare(cabling.loads(rates[:, OUT], rates[:, IN]), span)
        self.change: Floats = np.nan_to_num(self.now - self.before)
        self.plain: Bools = np.abs(self.change) > _PLAIN * self.noise
        before, now, noise = _compare(rates, span)
        self.port_before, self.port_now = before, now
        """By `OUT` and `IN`, then by port."""
        outside = (cabling.direction < 0) & ~cabling.logical & (np.abs(now - before) > _PLAIN * noise)
        self._edge_change = np.where(outside, now - before, 0)

    def edge_port(self, router: int, way: int, change: float) -> int | None:
        """The router's port out of the network whose `OUT` or `IN` has changed by at least half of this, if any."""
        shares = np.where(self.cabling.router == router, self._edge_change[way] * np.sign(change), 0)
        return int(shares.argmax()) if shares.max() > abs(change) / 2 else None

    def fullest(self, nodes: Ints) -> float:
        """The highest share of its speed at which a port that sends in these directions runs. NaN if unknown."""
        cabling = self.cabling
        ports = np.concatenate([cabling.ports_of(node) for node in nodes])
        peers = np.where(cabling.peer[ports] >= 0, cabling.peer[ports], ports)
        rates = np.fmax(self.port_now[OUT, ports], np.where(peers != ports, self.port_now[IN, peers], np.nan))
        return float(np.fmax.reduce(rates / np.fmin(self._ports.speed[ports], self._ports.speed[peers])))

    def discarding(self, nodes: Ints) -> int | None:
        """The port, among those that send in these directions, that discards most, if any does."""
        ports = np.concatenate([self.cabling.ports_of(node) for node in nodes])
        discards = np.nan_to_num(self._ports.faults[DISCARDS, ports])
        return int(ports[discards.argmax()]) if discards.max() >= 1 else None

    def effects(self, nodes: Ints) -> tuple[Effect, ...]:
        """The largest changes among these directions."""
        nodes = nodes[self.plain[nodes]]
        largest = nodes[np.argsort(-np.abs(self.change[nodes]), kind="stable")[:_MOST_EFFECTS]].tolist()
        return tuple(Effect(self.cabling.directions[it], float(self.before[it]), float(self.now[it])) for it in largest)
