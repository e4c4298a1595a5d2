"""What goes in against what comes out: over a router's ports, and between the two ends of a cable."""

import numpy as np

from topowatch.baseline.ports import IN, OUT
from topowatch.numerics.arrays import Bools, Floats, Ints
from topowatch.numerics.kernels import inline, kernel

_LOADED = 0.02
"""With less than this share of its usual load, a router or cable carries too little to judge."""
_MATTERS = 0.001
"""A balance needs every port that has carried this share of the router's traffic."""
_LEVEL_TICKS, _GONE_TICKS = 32, 16

# Rows for the direction in which each port sends.
SENT, RECEIVED, CHANGE, LEVEL, COUNT, OFFSET, PRODUCT, SQUARE, MISFIT = range(9)
"""The last values at both ends, and the last change; the usual load; and the running means of a regression: the
difference between the ends, its product with the change in load, the square of that, and what is left unexplained."""
ROWS = 9
_MEMORY = 256
_NOISE, _SWING, _YOUTH = 1.5, 1.5, 16.0
"""A difference is doubted by so many times the usual misfit, and so many times the share of a change that the
regression usually fails to explain; by more on a young cable."""


@inline
def _towards(level: float, value: float) -> float:
    return level + (min(value, 8 * level) - level) / _LEVEL_TICKS if level else value


@kernel
def of_routers(rates: Floats, routers: Ints, counted: Bools, shares: Floats, totals: Floats, out: Floats) -> None:
    """Each router's share of what comes in that does not go out. `shares` follows each port's part in `totals`."""
    sums, lacking = np.zeros((2, len(out))), np.zeros(len(out), np.bool_)
    for port in range(len(routers)):
        sent, received = rates[OUT, port], rates[IN, port]
        if counted[port] and sent == sent and received == received:
            sums[OUT, routers[port]] += sent
            sums[IN, routers[port]] += received
        else:
            lacking[routers[port]] |= shares[port] > _MATTERS
    for port in range(len(routers)):
        total = sums[OUT, routers[port]] + sums[IN, routers[port]]
        if counted[port] and total > 0:
            share = (rates[OUT, port] + rates[IN, port]) / total
            shares[port] = max(share if share == share else 0, shares[port] * (1 - 1 / _GONE_TICKS))
    for router in range(len(out)):
        total = sums[IN, router]
        usable = total > _LOADED * totals[router] and not lacking[router]
        out[router] = 1 - sums[OUT, router] / total if usable else np.nan
        if total > 0:
            totals[router] = _towards(totals[router], total)


@inline
def _difference(state: Floats, port: int, sent: float, received: float, learns: bool) -> tuple[float, float]:
    """The share of what is sent that is lost, and how far that may be off.

    The two ends are read at different moments, so they differ by a multiple of the load's own change. That multiple
    is learned where it holds still. Where it wanders, the misfit says so.
    """
    before, level, scale = state[SENT, port], state[LEVEL, port], max(sent, state[SENT, port])
    change, other = (sent - before) / scale, abs(received - state[RECEIVED, port]) / scale
    unrest = max(abs(change), abs(state[CHANGE, port]), other)
    state[SENT, port], state[RECEIVED, port], state[LEVEL, port] = sent, received, _towards(level, sent)
    if min(sent, before) <= _LOADED * level or not level:
        state[CHANGE, port] = 1
        return np.nan, 0.0
    lag = min(max(state[PRODUCT, port] / (state[SQUARE, port] + 1e-5), -1), 1)
    off = (sent - received - state[OFFSET, port] * sent) / scale
    left, misfit, count = off - lag * change, np.sqrt(state[MISFIT, port]), state[COUNT, port] + 1
    unexplained = min(misfit / (np.sqrt(state[SQUARE, port]) + 1e-4), 1)
    doubt = max(_NOISE * misfit, _SWING * unexplained * unrest) * (1 + _YOUTH / count)
    state[CHANGE, port] = change
    if learns:
        rate, limit = 1 / min(count, _MEMORY), 3 * misfit + 0.001 + (_YOUTH / count) ** 4
        clipped, near = min(max(left, -limit), limit), min(max(change, -0.25), 0.25)
        state[COUNT, port] = count
        state[OFFSET, port] += rate * clipped
        state[PRODUCT, port] += rate * (near * (lag * near + clipped) - state[PRODUCT, port])
        state[SQUARE, port] += rate * (near * near - state[SQUARE, port])
        state[MISFIT, port] += min(2 * rate, 1) * (clipped * clipped - state[MISFIT, port])
    return left * scale / sent, doubt * scale / sent


@kernel
def of_cables(rates: Floats, peers: Ints, reported: Floats, state: Floats, out: Floats) -> None:
    """For each port, the share of what it sends that its peer does not receive, as far as that is beyond doubt."""
    doubts = np.zeros(len(peers))
    for port in range(len(peers)):
        out[port] = np.nan
        sent, received = np.float64(rates[OUT, port]), np.float64(rates[IN, peers[port]])
        if peers[port] >= 0 and sent == sent and received == received:
            out[port], doubts[port] = _difference(state, port, sent, received, reported[port] == 0)
    for port in range(len(peers)):
        # A device whose readings are mistimed seems to lose one way just what it gains the other.
        peer = peers[port]
        if peer > port and out[port] * out[peer] < 0:
            shared = np.sign(out[port]) * min(abs(out[port]), abs(out[peer]))
            out[port] -= shared
            out[peer] += shared
    for port in range(len(peers)):
        # Doubt keeps a loss from being reported. It must not end one.
        if not reported[port]:
            out[port] -= min(max(out[port], -doubts[port]), doubts[port])
