"""Whether each cable carries traffic, and whether its silence is unlike it."""

import numpy as np

from topowatch.numerics.arrays import Bools, Floats, Ints
from topowatch.numerics.kernels import inline, kernel

# Rows for each end of a cable.
LEVEL, JITTER, VOTES, LOW_SINCE, BUSY_SINCE, SEEN = range(6)
"""Its usual load, either way, and how far values stray from that; the weight of its low values in a row, and the
tick of the first; and the first tick that its last busy value, and the last that any value, speaks for."""
# Rows for each cable, kept at its first port.
COUNT, QUIET_SINCE, BUSY_RUN, LONGEST_BUSY, LONGEST_IDLE, IDLE_SHARE, OUTAGES, VOTED = range(6, 14)
"""QUIET_SINCE is 0 while it carries traffic. The longest runs are those around idle spells that were no fault."""
STATE, CHANGED, FLAPS, LONGEST_UP = range(14, 18)
"""CHANGED is the tick at which it last went down or came up."""
ROWS = 18
UP, DOWN, RECOVERING, ACCEPTED, BACK = range(5)
"""ACCEPTED is down as the new normal, and BACK is up after that, but not yet reported."""

DEAD = 0.002
"""Of a cable's usual load. Keepalives on a link that routing has given up stay under this."""
STEADY = 12
"""The values for which a cable must have been busy."""
_WITNESS = 0.02
"""An end that usually sees less than this share of the cable's load cannot tell that it is dead."""
_LEVEL_TICKS, _MOST_GROWTH = 16, 8.0
_YOUTH = 200
"""A cable whose load varies by all of itself must be quiet for this many ticks, divided by those it has been seen."""
_UNLIKE, _FORGIVEN = 3, 256
"""A busy run counts as steady if it is this many times the longest between idle spells, and longer than the longest
idle spell or this many ticks."""
_SELDOM, _OFTEN, _OFTEN_OUTAGES = 0.1, 1 / 3, 3
"""Shares of the time spent idle. Above the second, so many outages were no faults but the port's way."""
_IDLE_MEMORY, _MOST_COUNTED, _FADE = 4096, 64, 1 - 1 / 32768
HOLD, FLAP_HOLD = 5, 12
"""Ticks for which a cable must be up before its outage has ended. One that has flapped needs the second, or twice
the longest that it has stayed up."""
_SUSPECT = 8
"""Ticks for which a quiet cable may yet turn out to be down."""
_TRICKLE = 1e-7
"""A cable with less than this share of the busiest one's load carries only keepalives, which come and go."""
FLAP_WINDOW = 48
"""A cable that goes down within this many ticks of coming up is flapping."""


@inline
def _read(state: Floats, end: int, value: float, level: float, tick: int) -> None:
    if value <= DEAD * level:
        if not state[VOTES, end]:
            state[LOW_SINCE, end] = tick
        # A stale counter reads zero for a tick. One reading that covers two is more than that.
        state[VOTES, end] += min(tick - state[SEEN, end], 2)
    else:
        state[VOTES, end], state[BUSY_SINCE, end] = 0, state[SEEN, end] + 1
    state[SEEN, end] = tick


@inline
def _quiet_since(state: Floats, a: int, b: int) -> float:
    """0 unless one end reads low and the other has not been busy since."""
    low_a, low_b = state[VOTES, a] > 0, state[VOTES, b] > 0
    if low_a and low_b:
        return float(max(state[LOW_SINCE, a], state[LOW_SINCE, b]))
    low, other = (a, b) if low_a else (b, a)
    return (
        float(state[LOW_SINCE, low]) if (low_a or low_b) and state[BUSY_SINCE, other] < state[LOW_SINCE, low] else 0.0
    )


@inline
def _learn(state: Floats, end: int, value: float, count: float) -> None:
    level, rate = state[LEVEL, end], max(1 / count, 1 / _LEVEL_TICKS)
    if level > 0:
        state[JITTER, end] += rate * (min(abs(value / level - 1), 2) - state[JITTER, end])
        value = min(value, _MOST_GROWTH * level) if count > STEADY else value
    state[LEVEL, end] = level + rate * (value - level) if level > 0 else value


@inline
def _come_up(state: Floats, a: int, tick: int) -> None:
    """A quiet spell has ended."""
    was = state[STATE, a]
    if was in (DOWN, ACCEPTED):
        state[STATE, a], state[CHANGED, a] = RECOVERING if was == DOWN else BACK, tick
    elif state[VOTED, a] and was == UP:
        state[LONGEST_IDLE, a] = max(state[LONGEST_IDLE, a], tick - state[QUIET_SINCE, a])
        state[LONGEST_BUSY, a], state[BUSY_RUN, a] = max(state[LONGEST_BUSY, a], state[BUSY_RUN, a]), 0
    state[QUIET_SINCE, a] = state[VOTED, a] = 0


@inline
def _needed(state: Floats, a: int, b: int) -> float:
    """The ticks for which this cable must be quiet, in order to be down."""
    share, longest_idle = state[IDLE_SHARE, a], state[LONGEST_IDLE, a]
    if state[COUNT, a] < STEADY or (state[OUTAGES, a] >= _OFTEN_OUTAGES and share > _OFTEN):
        return np.inf
    jitter = state[JITTER, a if state[LEVEL, a] >= state[LEVEL, b] else b]
    young = jitter * jitter * _YOUTH / state[COUNT, a]
    if state[BUSY_RUN, a] >= max(STEADY, min(longest_idle, _FORGIVEN), _UNLIKE * state[LONGEST_BUSY, a]):
        return float(young)
    return float(young + 2 * longest_idle + 1) if share < _SELDOM else np.inf


@inline
def _carry_on(state: Floats, a: int, b: int, rates: Floats, tick: int) -> None:
    """The cable has been seen to carry traffic."""
    if state[QUIET_SINCE, a]:
        _come_up(state, a, tick)
    state[COUNT, a] += 1
    state[BUSY_RUN, a] += 1
    state[LONGEST_IDLE, a] *= _FADE
    state[LONGEST_BUSY, a] *= _FADE
    state[IDLE_SHARE, a] *= 1 - 1 / min(state[COUNT, a] + 1, _IDLE_MEMORY)
    for end in (a, b):
        if state[SEEN, end] == tick:
            _learn(state, end, np.fmax(rates[0, end], rates[1, end]), state[COUNT, a])


@inline
def _stay_quiet(state: Floats, a: int, b: int, fresh: bool, tick: int) -> float:
    """Returns the weight of the evidence that the cable is dead. It takes 2."""
    since, level = state[QUIET_SINCE, a], max(state[LEVEL, a], state[LEVEL, b])
    if fresh and (state[STATE, a] == UP or tick - since < _MOST_COUNTED):
        state[IDLE_SHARE, a] += (1 - state[IDLE_SHARE, a]) / min(state[COUNT, a] + tick - since + 1, _IDLE_MEMORY)
    votes = state[VOTES, a] * (state[LEVEL, a] >= _WITNESS * level)
    votes += state[VOTES, b] * (state[LEVEL, b] >= _WITNESS * level and a != b)
    state[VOTED, a] = votes >= 2
    if state[STATE, a] == RECOVERING and votes >= 2:
        state[LONGEST_UP, a] = max(state[LONGEST_UP, a], since - state[CHANGED, a])
        state[STATE, a], state[CHANGED, a], state[FLAPS, a] = DOWN, tick, state[FLAPS, a] + 1
    return float(votes)


@kernel
def advance(
    rates: Floats,
    routers: Ints,
    cables: Ints,
    tick: int,
    least: float,
    heard: Floats,
    state: Floats,
    ratios: Floats,
    suspect: Bools,
) -> None:
    """Take in the rates before `tick`. Writes how far each cable that is not yet reported is past its bar, and
    whether it is quiet and may yet be. `heard` is the last tick at which each router reported."""
    # A device whose counters have all stood still is stale, and what it says of one port is no evidence.
    live = np.zeros(len(heard), np.bool_)
    for port in range(len(routers)):
        out, into = rates[0, port], rates[1, port]
        live[routers[port]] |= out > 0 or into > 0
        if out == out or into == into:
            heard[routers[port]] = tick
    least = max(least, _TRICKLE * state[LEVEL].max())
    for cable in range(len(cables)):
        a, b = cables[cable, 0], cables[cable, 1] if cables[cable, 1] >= 0 else cables[cable, 0]
        level, fresh = max(state[LEVEL, a], state[LEVEL, b]), False
        for end in (a, b):
            value = np.fmax(rates[0, end], rates[1, end])
            if value == value and live[routers[end]] and state[SEEN, end] < tick:
                _read(state, end, value, level, tick)
                fresh = True
        since, ratios[cable], suspect[cable] = _quiet_since(state, a, b), 0, False
        if since:
            if not state[QUIET_SINCE, a]:
                state[QUIET_SINCE, a] = since
            quiet, votes, needed = (
                tick - state[QUIET_SINCE, a],
                _stay_quiet(state, a, b, fresh, tick),
                _needed(state, a, b),
            )
            if state[STATE, a] == UP and needed < np.inf and level > least:
                ratios[cable], suspect[cable] = min(votes / 1.9, (quiet + 1) / (needed + 0.01)), quiet < _SUSPECT
            continue
        hold = max(FLAP_HOLD, 2 * state[LONGEST_UP, a]) if state[FLAPS, a] else HOLD
        if state[STATE, a] == RECOVERING and tick - state[CHANGED, a] >= hold:
            state[STATE, a] = UP
        if fresh:
            _carry_on(state, a, b, rates, tick)
